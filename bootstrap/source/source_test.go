package source

import (
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/routerd-iso/routerd-iso/bootstrap/fetch"
)

type files map[string]string

func (f files) fs() fs.FS {
	fsys := fstest.MapFS{}
	for name, text := range f {
		fsys[name] = &fstest.MapFile{Data: []byte(text)}
	}
	return fsys
}

func volumes(disks ...files) []Volume {
	var all []Volume
	for i, disk := range disks {
		all = append(all, Volume{fmt.Sprint("sr", i), disk.fs()})
	}
	return all
}

// describe lists what a seed has.
func describe(s *Seed) string {
	words := []string{string(s.Provider)}
	for _, field := range [][2]string{
		{"id", s.Meta.InstanceID}, {"name", s.Meta.Hostname}, {"user", string(s.UserData)}, {"vendor", string(s.VendorData)}, {"net", string(s.Network)},
	} {
		if field[1] != "" {
			words = append(words, field[0]+"="+field[1])
		}
	}
	for _, problem := range s.Problems {
		words = append(words, problem.Code)
	}
	return strings.Join(words, " ")
}

func TestFind(t *testing.T) {
	seed := func(text string) files { return files{"user-data": text, "meta-data": "{}"} }
	drive := files{
		"openstack/latest/user_data": "u", "openstack/latest/vendor_data.json": `"v"`, "openstack/content/0000": "n",
		"openstack/latest/meta_data.json": `{"uuid": "i", "hostname": "h.example", "network_config": {"content_path": "/../content/0000"}}`,
	}
	aws := files{"sys_vendor": "Amazon EC2\n"}.fs()
	for name, c := range map[string]struct {
		places Places
		want   string
	}{
		"nothing": {Places{}, "none"},
		"all four files": {
			Places{NoCloud: volumes(files{"user-data": "u", "meta-data": "instance-id: i", "vendor-data": "v", "network-config": "n"})},
			"nocloud id=i user=u vendor=v net=n",
		},
		"no meta-data":            {Places{NoCloud: volumes(files{"user-data": "u"})}, "nocloud user=u meta_data_missing"},
		"empty meta-data":         {Places{NoCloud: volumes(files{"user-data": "u", "meta-data": ""})}, "nocloud user=u"},
		"userdata":                {Places{NoCloud: volumes(files{"userdata": "u", "openstack/latest/user_data": "x", "meta-data": ""})}, "nocloud user=u"},
		"OpenStack's paths":       {Places{NoCloud: volumes(drive)}, "nocloud id=i name=h user=u seed_file_ignored"},
		"an empty disk":           {Places{NoCloud: volumes(files{"readme": ""})}, "none seed_empty"},
		"a folder for a file":     {Places{NoCloud: volumes(files{"user-data/x": "", "meta-data": "local-hostname: h"})}, "nocloud name=h disk_unreadable"},
		"two disks":               {Places{NoCloud: volumes(seed("first"), seed("second"))}, "nocloud user=second seed_ignored"},
		"two, one of no use":      {Places{NoCloud: volumes(seed("first"), files{})}, "nocloud user=first seed_empty"},
		"config drive":            {Places{ConfigDrives: volumes(drive)}, "configdrive id=i name=h user=u vendor=v net=n"},
		"vendor settings as JSON": {Places{ConfigDrives: volumes(files{openStackDir + "meta_data.json": "{}", openStackDir + "vendor_data.json": `{"runcmd": []}`})}, "configdrive seed_file_ignored"},
		"only a near name":        {Places{NoCloud: volumes(files{"user-data.yml": "u"})}, "none seed_empty seed_file_ignored"},
		"disk over embedded":      {Places{NoCloud: volumes(seed("disk")), Embedded: seed("slot").fs()}, "nocloud user=disk seed_ignored"},
		"disk over cloud":         {Places{NoCloud: volumes(seed("disk")), Platform: Platform{DMI: aws}}, "nocloud user=disk seed_ignored"},
		"URL over cloud":          {Places{Platform: Platform{aws, "ds=nocloud;s=http://127.0.0.1:1/"}}, "nocloud seed_ignored remote"},
		"disk chosen over cloud":  {Places{NoCloud: volumes(seed("disk")), Platform: Platform{aws, "routerd.provider=nocloud"}}, "nocloud user=disk"},
		"cloud":                   {Places{Platform: Platform{DMI: aws}}, "aws remote"},
		"a named cloud":           {Places{NoCloud: volumes(seed("disk")), Platform: Platform{Cmdline: "routerd.provider=oci"}}, "oci remote"},
		"no provider":             {Places{NoCloud: volumes(seed("disk")), Platform: Platform{aws, "routerd.provider=none"}}, "none"},
		"a misspelt provider":     {Places{Platform: Platform{aws, "routerd.provider=gcp"}}, "none provider_unknown"},
		"an address alone":        {Places{Platform: Platform{Cmdline: "routerd.metadata_url=http://127.0.0.1:1"}}, "none"},
		"cut at the semicolon":    {Places{NoCloud: volumes(seed("disk")), Platform: Platform{Cmdline: "ds=nocloud"}}, "nocloud user=disk"},
		"a folder, no slash":      {Places{Root: files{"a/b/user-data": "u", "a/b/meta-data": ""}.fs(), Platform: Platform{Cmdline: "ds=nocloud;s=/a/b"}}, "nocloud user=u"},
		"ftp":                     {Places{Platform: Platform{Cmdline: "ds=nocloud;s=ftp://127.0.0.1/"}}, "nocloud seed_url_invalid"},
		"quoted by GRUB":          {Places{Platform: Platform{Cmdline: `ro "ds=nocloud;h=a;i=b" quiet`}}, "nocloud id=b name=a"},
		"serial over arguments":   {Places{Platform: Platform{files{"product_serial": "ds=nocloud;h=a"}.fs(), `ds=nocloud-net\;h=b\;i=c`}}, "nocloud id=c name=a"},
	} {
		found, remote := Find(c.places)
		got := describe(found)
		if remote != nil {
			got += " remote"
		}
		if got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestSeedURL(t *testing.T) {
	served := files{"/s/meta-data": "local-hostname: web\ninstance-id: web", "/s/user-data": "web", "/q?f=user-data": "query", "/A1/user-data.txt": "serial"}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if text, ok := served[r.URL.RequestURI()]; ok {
			fmt.Fprint(w, text)
		} else if r.URL.Path == "/s/vendor-data" {
			w.WriteHeader(http.StatusForbidden) // Object storage says so of what it does not have.
		} else {
			w.WriteHeader(http.StatusNotFound)
		}
	}))
	defer server.Close()
	for path, want := range map[string]string{
		"/s":          "nocloud id=disk name=web user=web net=n",
		"/s/;h=given": "nocloud id=disk name=given user=web net=n",
		"/q?f=":       "nocloud id=disk user=query net=n",
		"/__dmi.baseboard-serial-number__/%s.txt": "nocloud id=disk user=serial net=n",
		"/absent?token=secret":                    "cannot read the seed at " + server.URL + "/absent: it has neither user-data nor meta-data [metadata_unavailable]",
	} {
		_, remote := Find(Places{
			Platform: Platform{files{"board_serial": "A1\n"}.fs(), "ds=nocloud;s=" + server.URL + path},
			NoCloud:  volumes(files{"meta-data": "instance-id: disk", "user-data": "disk", "network-config": "n"}),
			Client:   &fetch.Client{Patience: -1},
		})
		seed, err := remote.Read(t.Context())
		got := fmt.Sprint(err)
		if err == nil {
			got = describe(seed)
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", path, got, want)
		}
	}
}

func TestCloudIsNeverGuessed(t *testing.T) {
	for _, c := range []struct {
		dmi  files
		want Provider
	}{
		{files{"sys_vendor": "Amazon EC2", "product_uuid": "00000000-0000-0000-0000-000000000000"}, AWS},
		{files{"sys_vendor": "Xen", "bios_version": "4.2.amazon"}, AWS},
		{files{"chassis_asset_tag": "7783-7084-3265-9085-8269-3286-77\n"}, Azure},
		{files{"chassis_asset_tag": "OracleCloud.com", "sys_vendor": "QEMU"}, OCI},
		{files{"sys_vendor": "QEMU", "product_uuid": "545f25ec-0000-4000-8000-000000000000"}, None},
		{files{"sys_vendor": "Hetzner", "product_uuid": "a83f26ec-0000-4000-8000-000000000000"}, None},
		{files{"sys_vendor": "Xen", "product_uuid": "ec2e1916-0000-4000-8000-000000000000"}, None},
		{files{"sys_vendor": "Microsoft Corporation", "product_name": "Virtual Machine"}, None},
	} {
		if seed, remote := Find(Places{Platform: Platform{DMI: c.dmi.fs()}}); seed.Provider != c.want || (remote == nil) != (c.want == None) {
			t.Errorf("%v: got %s, want %s", c.dmi, seed.Provider, c.want)
		}
	}
}
