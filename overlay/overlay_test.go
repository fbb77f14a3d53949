package overlay

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/routerd-iso/routerd-iso/bootstrap/testenv"
	"github.com/routerd-iso/routerd-iso/builder/distro"
	"github.com/routerd-iso/routerd-iso/builder/layer"
)

func assemble(t *testing.T, o Options) (map[string]string, error) {
	t.Helper()
	base := layer.Index{"lib": {Link: "usr/lib"}, "usr": {Mode: 0o755}, "usr/lib": {Mode: 0o755}, "usr/local": {Mode: 0o2775, GID: 50}, "root": {Mode: 0o700}}
	maps.Copy(base, o.Base)
	o.Base, o.Bootstrap = base, "overlay.go"
	tree, err := Tree(o)
	if err != nil {
		return nil, err
	}
	dump := map[string]string{}
	for _, f := range tree.Files() {
		dump[f.Path] = strings.TrimSpace(fmt.Sprintf("%o %s%s", f.Mode, f.Link, f.Data))
	}
	return dump, nil
}

// check wants each path to start as given, or to be absent if that is empty.
func check(t *testing.T, o Options, want map[string]string) {
	t.Helper()
	got, err := assemble(t, o)
	testenv.Must(t, err)
	for name, prefix := range want {
		if !strings.HasPrefix(got[name], prefix) || (prefix == "") != (got[name] == "") {
			t.Errorf("%s: got %.80q, want %q", name, got[name], prefix)
		}
	}
}

func TestUnitsFollowThePayload(t *testing.T) {
	const own, link = unitDir + routerd, unitDir + "multi-user.target.wants/" + routerd
	payload := layer.Index{"usr": {Mode: 0o755}, "usr/local": {Mode: 0o755}}
	check(t, Options{}, map[string]string{
		own: "", link: "",
		unitDir + "multi-user.target.wants/routerd-bootstrap.service": "777 /etc", systemdDir + "network/80-dhcp.network": "644",
	})
	check(t, Options{Payload: payload}, map[string]string{own: "644", link: "777 /" + own, "usr/local": "2775"})
	check(t, Options{Payload: payload, PayloadUnits: []string{routerd, "routerd-bgp.service"}}, map[string]string{
		own: "", link: "777 /" + own, unitDir + "multi-user.target.wants/routerd-bgp.service": "",
	})
}

func TestAUsersUdevRuleMeetsEveryDevice(t *testing.T) {
	const few = unitDir + "systemd-udev-trigger.service.d/50-routerd-live.conf"
	dir := t.TempDir()
	testenv.WriteFiles(t, dir, map[string]string{"etc/udev/rules.d/90-leds.rules": "SUBSYSTEM==\"leds\"\n"})
	check(t, Options{}, map[string]string{few: "644"})
	check(t, Options{Dirs: []string{dir}}, map[string]string{few: ""})
}

func TestRouterdIsJoinedToWhatTheImageHas(t *testing.T) {
	const swanctl, timesyncd, frr = "usr/local/sbin/swanctl", unitDir + "systemd-timesyncd.service", "etc/frr/daemons"
	base := layer.Index{"etc": {Mode: 0o755}, "etc/chrony": {Mode: 0o755}, "etc/swanctl": {Mode: 0o755}}
	none := map[string]string{swanctl: "", timesyncd: "", frr: ""}
	check(t, Options{Payload: layer.Index{}}, none)
	check(t, Options{Base: base, Features: []string{"bfd"}}, none)
	check(t, Options{Base: base, Features: []string{"bfd"}, Payload: layer.Index{}}, map[string]string{
		swanctl: "755", timesyncd: "644", frr: "644", unitDir + "multi-user.target.wants/systemd-timesyncd.service": "",
	})
}

func TestScriptsPassShellcheck(t *testing.T) {
	scripts, _ := filepath.Glob("with/*/usr/local/*/*/*")
	scripts = slices.DeleteFunc(append(scripts, "with/strongswan/usr/local/sbin/swanctl", "with/old-nft/usr/local/sbin/nft"), func(name string) bool { return filepath.Ext(name) == ".jq" })
	if out, err := exec.CommandContext(t.Context(), testenv.Program(t, "shellcheck"), scripts...).CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, out)
	}
}

func TestUsersFolders(t *testing.T) {
	first := testenv.WriteFiles(t, t.TempDir(), map[string]string{
		"lib/tool": "#!/bin/sh", "root/.profile": "", "etc/motd": "#!", "etc/fstab": "", "etc/secret": "", ".git/HEAD": "", unitDir + "tmp.mount": "",
	})
	second := testenv.WriteFiles(t, t.TempDir(), map[string]string{"etc/motd": ""})
	testenv.Must(t, os.Chmod(first+"/etc/secret", 0o600))
	testenv.Must(t, os.Chmod(second+"/etc/motd", 0o664))
	const fstab = systemdDir + "system-generators/systemd-fstab-generator"
	check(t, Options{}, map[string]string{fstab: "777 /dev/null", unitDir + "tmp.mount": "777 /dev/null"})
	check(t, Options{Dirs: []string{first, second}}, map[string]string{
		"lib": "", "usr/lib/tool": "755", "root": "700", "etc/motd": "644", "etc/secret": "600", ".git": "", fstab: "", unitDir + "tmp.mount": "644",
	})
	testenv.Must(t, syscall.Mkfifo(second+"/pipe", 0o600))
	_, err := assemble(t, Options{Dirs: []string{second}})
	testenv.WantError(t, err, second, "pipe is not a file, folder or symbolic link")
}

func TestFixedModesDoNotDependOnTheUmask(t *testing.T) {
	for _, umask := range []os.FileMode{0o002, 0o022, 0o027, 0o077} {
		dir := testenv.WriteFiles(t, t.TempDir(), map[string]string{"opt/tool": "", "opt/keys/a": "", "opt/keys.txt": ""})
		for name, mode := range map[string]os.FileMode{"opt": 0o777, "opt/tool": 0o777, "opt/keys": 0o777, "opt/keys/a": 0o666, "opt/keys.txt": 0o666} {
			testenv.Must(t, os.Chmod(filepath.Join(dir, name), mode&^umask))
		}
		check(t, Options{Dirs: []string{dir}, FixedModes: true, PrivatePaths: []string{"/opt/keys/"}}, map[string]string{
			"opt": "755", "opt/tool": "755", "opt/keys": "700", "opt/keys/a": "600", "opt/keys.txt": "644",
		})
		_, err := assemble(t, Options{Dirs: []string{dir}, FixedModes: true, PrivatePaths: []string{"opt/kyes"}})
		testenv.WantError(t, err, `"opt/kyes" private: no overlay has it`)
	}
}

func TestNodeHasAptSources(t *testing.T) {
	noble, _ := distro.Find("", "", "")
	check(t, Options{Target: noble, Mirrors: noble.Public}, map[string]string{
		"etc/apt/sources.list.d/ubuntu.sources": "644 Types: deb\nURIs: http://archive.ubuntu.com/ubuntu\nSuites: noble\nComponents: main universe\nSigned-By: /usr/share/keyrings/ubuntu-archive-keyring.gpg",
	})
}
