package source_test

import (
	"testing"

	"io/fs"
	"testing/fstest"

	"github.com/routerd-iso/routerd-iso/bootstrap/source"
)

// Find only says where a remote seed is, so nothing is dialled.
func FuzzFind(f *testing.F) {
	f.Add(`ds=nocloud\;s=http://a.example/__dmi.system-uuid__/%s;h=a "x=y z"`, []byte("local-hostname: a\nseedfrom: file:///a/\n"), false)
	f.Add("", []byte(`{"hostname":"a.b","uuid":"1","public_keys":{"a":"ssh-ed25519 AAAA"}}`), true)
	f.Fuzz(func(t *testing.T, cmdline string, meta []byte, configDrive bool) {
		var files fs.FS = fstest.MapFS{"user-data": {}, "meta-data": {Data: meta}, "openstack/latest/meta_data.json": {Data: meta}}
		places := source.Places{Platform: source.Platform{Cmdline: cmdline, DMI: fstest.MapFS{}}, NoCloud: []source.Volume{{Name: "a", Files: files}}}
		if configDrive {
			places.NoCloud, places.ConfigDrives = nil, places.NoCloud
		}
		if seed, _ := source.Find(places); seed == nil || seed.Provider == "" {
			t.Errorf("got %+v", seed)
		}
	})
}
