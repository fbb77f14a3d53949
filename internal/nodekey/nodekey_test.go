package nodekey_test

import (
	"bytes"
	"crypto/ed25519"
	"encoding/pem"
	"testing"
	"testing/fstest"

	"golang.org/x/crypto/ssh"

	"github.com/routerd-iso/routerd-iso/bootstrap/testenv"
	"github.com/routerd-iso/routerd-iso/internal/nodekey"
)

func TestFromDisk(t *testing.T) {
	block, err := ssh.MarshalPrivateKey(ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)), "")
	testenv.Must(t, err)
	key := pem.EncodeToMemory(block)
	disk := fstest.MapFS{
		"routerd/hosts/rt1/ssh_host_ed25519_key": {Data: append([]byte("\ufeff"), bytes.ReplaceAll(key, []byte("\n"), []byte("\r\n"))...)},
		"routerd/hosts/rt3/ssh_host_ed25519_key": {Data: key[:100]},
	}
	if got, err := nodekey.FromDisk(disk, "RT1.example.net"); err != nil || !bytes.Equal(got, key) {
		t.Errorf("rt1 got %q, %v", got, err)
	}
	if got, err := nodekey.FromDisk(disk, "rt2"); err != nil || got != nil {
		t.Errorf("rt2 got %q, %v", got, err)
	}
	_, err = nodekey.FromDisk(disk, "rt3")
	testenv.WantError(t, err, "host_key_invalid", "not an SSH private key")
}
