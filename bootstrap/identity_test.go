package bootstrap

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/routerd-iso/routerd-iso/bootstrap/cloudconfig"
	"github.com/routerd-iso/routerd-iso/bootstrap/status"
)

// withState returns a machine that has this state disk and, unless it is nil, this seed.
func withState(t *testing.T, disk string, seed files) *machine {
	t.Helper()
	m := anotherMachine(t)
	m.put(files{"/proc/cmdline": "routerd.console=autologin"})
	if m.attachState("vdc", disk); seed != nil {
		m.embed(seed)
	}
	return m
}

func (m *machine) consoleIsOpen() bool {
	return strings.Contains(m.read(runDir+"/getty.env"), "--autologin root")
}

func TestAutologin(t *testing.T) {
	t.Parallel()
	const on, broken = "routerd.console=autologin", "password: $6$salt$hash\nruncmd: [\n"
	for _, c := range []struct {
		cmdline, userData string
		hasKey            bool
		open, warned      bool
	}{
		{cmdline: on, open: true},
		{cmdline: on, userData: "password: $6$salt$hash\n"},
		{cmdline: on, userData: "disable_root: true\n"},
		{cmdline: on + " routerd.console=locked"},
		{cmdline: "quiet"},
		{cmdline: on, userData: broken, hasKey: true},
		{cmdline: on, userData: "disable_root: ture\n", hasKey: true},
		{cmdline: on, userData: "chpasswd: {users: [{name: root, password: plain}]}\n", hasKey: true},
		{cmdline: on, userData: "runcmd: [\n", hasKey: true, open: true},
		{cmdline: on, userData: broken, open: true, warned: true},
		{cmdline: "quiet", userData: broken},
	} {
		m := anotherMachine(t)
		m.put(files{"/proc/cmdline": c.cmdline + "\n"})
		seed := files{"user-data": named + c.userData}
		if c.hasKey {
			seed["meta-data"] = "public-keys: [" + publicKey(1) + "]\n"
		}
		m.embed(seed)
		if s := m.boot(); m.consoleIsOpen() != c.open || s.Problems.Has("console_open") != c.warned {
			t.Errorf("%+v: the console is open: %v\n%s", c, m.consoleIsOpen(), s.Text())
		}
	}
}

func TestLostHostnameTellsOwnerFromClone(t *testing.T) {
	t.Parallel()
	const unparseable, badName = "#cloud-config\n[", "#cloud-config\nhostname: rt07!\ntimezone: UTC\n"
	for _, c := range []struct{ providedBefore, provided, userData, want string }{
		{"ip-10-0-0-5", "ip-10-0-0-5", unparseable, "rt07"},
		{"ip-10-0-0-5", "ip-10-0-0-5", badName, "rt07"},
		{"", "ip-10-0-0-5", badName, "rt07"},
		{"ip-10-0-0-5", "ip-10-0-0-6", unparseable, "ip-10-0-0-6"},
		{"ip-10-0-0-5", "ip-10-0-0-6", badName, "ip-10-0-0-6"},
		{"", "rt08", unparseable, "rt08"},
	} {
		disk := t.TempDir()
		before := withState(t, disk, files{"meta-data": "local-hostname: " + c.providedBefore, "user-data": named + withKey}).boot()
		// The first such boot must not spoil the record for the second.
		for range 2 {
			s := withState(t, disk, files{"meta-data": "local-hostname: " + c.provided, "user-data": c.userData}).boot()
			if owner := c.want == "rt07"; s.Hostname != c.want || slices.Equal(s.HostKeys, before.HostKeys) != owner || len(s.SSHKeys) > 0 != owner {
				t.Errorf("%+v:\n%s", c, s.Text())
			}
		}
	}
}

func TestKeptKeysOpenOnlyTheAccountThatTheyDid(t *testing.T) {
	t.Parallel()
	disk := t.TempDir()
	for _, c := range []struct {
		seed files
		want string
	}{
		{files{"user-data": named + withKey + "user: {name: ops, sudo: false}\ndisable_root: true\n"}, "ops"},
		{nil, "ops"},
		{files{"user-data": "#cloud-config\n[", "meta-data": "public-keys: [" + publicKey(1) + "]"}, "ops"},
		{files{"user-data": named + withKey}, "root"},
		{nil, "root"},
		{files{"user-data": named + withKey + "disable_root: true\n"}, ""},
		{files{"user-data": named + withKey + "disable_root: ture\n"}, ""},
		{nil, ""},
	} {
		m := withState(t, disk, c.seed)
		m.RunCommand = func(context.Context, cloudconfig.Command) error { // useradd
			ops := fmt.Sprintf("ops:x:%d:%d::/home/ops:/bin/sh\n", os.Getuid(), os.Getgid())
			m.put(files{"/etc/passwd": m.read("/etc/passwd") + ops, "/home/ops/.profile": ""})
			return nil
		}
		s := m.boot()
		opened := ""
		for _, home := range []string{"/root", "/home/ops"} {
			if m.read(home+"/.ssh/authorized_keys") != "" {
				opened += filepath.Base(home)
			}
		}
		if opened != c.want || (len(s.SSHKeys) == 0) != (c.want == "") || m.read("/etc/sudoers.d/90-routerd-ops") != "" {
			t.Errorf("with %q the key opens %q, want %q without sudo:\n%s", c.seed, opened, c.want, s.Text())
		}
	}
}

func TestNodeThatKeepsNoKeyIsNotLockedOut(t *testing.T) {
	t.Parallel()
	disk := t.TempDir()
	first := withState(t, disk, files{"user-data": named + "disable_root: true\nusers: [default, {name: root2, " + strings.TrimSpace(withKey) + "}]\n"})
	first.put(files{"/etc/passwd": first.read("/etc/passwd") + strings.Replace(first.read("/etc/passwd"), "root:", "root2:", 1)})
	wantVerdict(t, first.boot(), "result=ok hostname=rt07 provider=nocloud config=default", "keys_not_kept")

	detached := withState(t, disk, nil)
	wantVerdict(t, detached.boot(), "result=ok hostname=rt07 provider=none config=default", "login_disabled", "console_open", "identity_from_state")
	if first.consoleIsOpen() || !detached.consoleIsOpen() {
		t.Errorf("the console is open with the seed: %v, and without: %v", first.consoleIsOpen(), detached.consoleIsOpen())
	}
}

func TestCloneThatCannotClaimItsDiskRunsWithoutIt(t *testing.T) {
	t.Parallel()
	disk := t.TempDir()
	withState(t, disk, files{"user-data": named}).boot()
	// Like a full disk, this leaves no way to make the folder for the original's files.
	putFiles(t, disk, files{"routerd.db": "leases", "set-aside": ""})

	clone := withState(t, disk, files{"user-data": "#cloud-config\nhostname: rt08\n"})
	clone.Unmount = func(dir string) error { clone.record("unmount"); return os.Remove(dir) }
	if s := clone.boot(); s.Result != status.Degraded || !s.Problems.Has("state_write_failed") || clone.read(stateDir+"/routerd.db") != "" {
		t.Errorf("routerd finds %q:\n%s", clone.read(stateDir+"/routerd.db"), s.Text())
	}
	clone.wantOrder("mount vdc", "unmount", startedDefault)
}

func TestSecondStateDiskIsNamed(t *testing.T) {
	t.Parallel()
	m := withState(t, t.TempDir(), files{"user-data": named})
	m.attachState("vdd", t.TempDir())
	wantVerdict(t, m.boot(), "result=ok hostname=rt07 provider=nocloud config=default", "state_disk_ignored")
	m.wantOrder("mount vdc")
}

func TestRescueKeepsRootDisabled(t *testing.T) {
	m := newMachine(t)
	putFiles(t, m.path(stateDir), files{"authorized_keys": publicKey(1), "identity.json": `{"login": {"disable_root": true}}`})
	if err := Rescue(t.Context(), m.Host); err != nil || m.read("/root/.ssh/authorized_keys") != "" {
		t.Errorf("root has the keys %q: %v", m.read("/root/.ssh/authorized_keys"), err)
	}
}

func TestEachSettingIsJudgedByItself(t *testing.T) {
	t.Parallel()
	pointer := "routerd:\n  config_url: " + serveConfig(t) + "\n"
	for userData, want := range map[string]struct{ key, uplink bool }{
		"timezone: [a]\nssh_authorized_keys: []\n" + pointer:               {},
		"timezone: [a]\n" + pointer:                                        {},
		"ssh_authorized_keys: [cut]\n" + pointer:                           {key: true},
		"ssh_authorized_keys: []\n" + pointer + "  keep_uplink_dhcp: ture": {uplink: true},
		"[": {key: true, uplink: true},
	} {
		disk := t.TempDir()
		withState(t, disk, files{"user-data": named + withKey + pointer + "  keep_uplink_dhcp: true\n"}).boot()
		m := withState(t, disk, files{"user-data": named + userData})
		if s := m.boot(); len(s.SSHKeys) > 0 != want.key || len(m.profiles()) > 0 != want.uplink || !s.Problems.Has("user_data_invalid") {
			t.Errorf("with %q want %+v, got the profiles %v and:\n%s", userData, want, m.profiles(), s.Text())
		}
	}
}

func TestCloneIsToldByItsDomainToo(t *testing.T) {
	t.Parallel()
	disk := t.TempDir()
	boot := func(name string) status.Status {
		return withState(t, disk, files{"user-data": "#cloud-config\nhostname: gw\nfqdn: " + name + "\n"}).boot()
	}
	tokyo := boot("gw.tokyo.example")
	if osaka := boot("gw.osaka.example"); !osaka.Problems.Has("state_cloned") || osaka.HostKeys[0] == tokyo.HostKeys[0] {
		t.Errorf("another site's gw took the disk over:\n%s", osaka.Text())
	}
	if again := boot("gw.tokyo.example"); !slices.Equal(again.HostKeys, tokyo.HostKeys) {
		t.Errorf("the first did not get its keys back:\n%s", again.Text())
	}
	if short := withState(t, disk, files{"user-data": "#cloud-config\nhostname: gw\n"}).boot(); !slices.Equal(short.HostKeys, tokyo.HostKeys) {
		t.Errorf("a seed without a domain made it a clone:\n%s", short.Text())
	}
}
