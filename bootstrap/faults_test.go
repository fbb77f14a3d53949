package bootstrap

import (
	"fmt"
	"io/fs"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/routerd-iso/routerd-iso/bootstrap/blockdev"
	"github.com/routerd-iso/routerd-iso/bootstrap/bundle"
	"github.com/routerd-iso/routerd-iso/bootstrap/imageinfo"
	"github.com/routerd-iso/routerd-iso/bootstrap/source/sourcetest"
	"github.com/routerd-iso/routerd-iso/bootstrap/status"
	"github.com/routerd-iso/routerd-iso/internal/medium"
)

func isOK(s status.Status) bool { return s.Result == status.OK && s.Finished && !s.Retrying }

// outage is a server that is down until up is set.
type outage struct {
	up   atomic.Bool
	next http.Handler
	// prefix limits the outage to some paths.
	prefix string
}

func (o *outage) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if !o.up.Load() && strings.HasPrefix(r.URL.Path, o.prefix) {
		w.WriteHeader(http.StatusServiceUnavailable)
		return
	}
	o.next.ServeHTTP(w, r)
}

// runOn puts the machine in a fake cloud, reached through handler.
func (m *machine) runOn(cloud *sourcetest.Cloud, handler http.Handler) {
	m.put(files{"/proc/cmdline": "routerd.console=autologin routerd.metadata_url=" + serve(m.t, handler.ServeHTTP)})
	for field, value := range cloud.DMI {
		m.put(files{"/sys/class/dmi/id/" + field: value + "\n"})
	}
}

func TestLateConfigServer(t *testing.T) {
	t.Parallel()
	for code, answer := range map[string]http.HandlerFunc{
		"fetch_failed":   func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) },
		"config_invalid": func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "maintenance: true\n") },
	} {
		t.Run(code, func(t *testing.T) {
			m := newMachine(t)
			var up atomic.Bool
			m.Limits.Address = time.Millisecond
			m.Addresses = func() map[netip.Addr]string {
				if !up.Load() {
					return nil
				}
				return addresses("192.0.2.7", "ens3")()
			}
			m.Limits.Confirm = 0
			m.embed(files{"user-data": named + "routerd:\n  config_url: " + serve(t, func(w http.ResponseWriter, r *http.Request) {
				if up.Load() {
					fmt.Fprint(w, routerYAML)
				} else {
					answer(w, r)
				}
			})})
			s := m.boot()
			wantVerdict(t, s, "result=degraded hostname=rt07 provider=nocloud config=default problems=unreachable,"+code, "no_address")
			if !s.Retrying || !strings.Contains(m.read("/dev/ttyS0"), `reason="no link has an address`) {
				t.Errorf("retrying is %v, and the console has %q", s.Retrying, m.read("/dev/ttyS0"))
			}

			up.Store(true)
			wantVerdict(t, m.awaitStatus(isOK), "result=ok hostname=rt07 provider=nocloud config=url")
			m.await(func() bool { return strings.Contains(m.read("/dev/ttyS0"), "result=ok") })
			m.wantOrder(startedDefault, stopped, started)
			if m.read(configDir+"/router.yaml") != routerYAML {
				t.Error("the late config is not installed")
			}
		})
	}
}

func TestStateOutlivesTheSeed(t *testing.T) {
	first, disk := newMachine(t), t.TempDir()
	first.attachState("vdc", disk)
	first.embed(files{"user-data": named + "ssh_authorized_keys: [" + publicKey(1) + "]\nrouterd: {config_url: " + serveConfig(t) + "}\n"})
	before := first.boot()

	detached := anotherMachine(t)
	detached.attachState("vdc", disk)
	after := detached.boot()
	wantVerdict(t, after, "result=ok hostname=rt07 provider=none config=cache", "identity_from_state")
	if !slices.Equal(after.HostKeys, before.HostKeys) || !slices.Equal(after.SSHKeys, before.SSHKeys) || detached.read(configDir+"/router.yaml") != routerYAML {
		t.Errorf("before:\n%safter:\n%s", before.Text(), after.Text())
	}
}

func TestHabitsOutliveTheSeedButNotItsChange(t *testing.T) {
	t.Parallel()
	disk, pointer := t.TempDir(), "routerd:\n  config_url: "+serveConfig(t)+"\n"
	for _, c := range []struct {
		userData string
		want     bool
	}{
		{named + pointer + "  keep_uplink_dhcp: true\npassword: $6$salt$hash\n" + withKey, true},
		{"", true},
		{"#cloud-config\n[", true},
		{named + pointer, false},
		{"", false},
	} {
		m := anotherMachine(t)
		m.attachState("vdc", disk)
		if m.put(files{"/proc/cmdline": "routerd.console=autologin"}); c.userData != "" {
			m.embed(files{"user-data": c.userData})
		}
		m.boot()
		if uplink, locked := slices.Contains(m.profiles(), "80-routerd-keep-ens3.network"), m.read(runDir+"/getty.env") == ""; uplink != c.want || locked != c.want {
			t.Errorf("with %q the uplink is kept: %v, and the console locked: %v", c.userData, uplink, locked)
		}
	}
}

// A clone of a cloud VM boots while the metadata service is down. It runs as the
// original, which is all that it can know, until it hears its own name.
func TestLateMetadataRevealsAClone(t *testing.T) {
	original, disk := newMachine(t), t.TempDir()
	original.attachState("vdc", disk)
	original.embed(files{"user-data": named + "ssh_authorized_keys: [" + publicKey(1) + "]\nrouterd: {config_url: " + serveConfig(t) + "}\n"})
	inherited := original.boot().HostKeys

	m := anotherMachine(t)
	m.Limits.Seed, m.Limits.SSHDelay = 300*time.Millisecond, time.Millisecond
	m.attachState("vdc", disk)
	cloud := sourcetest.AWS(sourcetest.Instance{Hostname: "clone.internal", Keys: []string{publicKey(2)}, UserData: "#!/bin/sh\n"})
	service := &outage{next: cloud}
	m.runOn(cloud, service)
	wantVerdict(t, m.boot(), "result=degraded hostname=rt07 provider=aws config=cache problems=metadata_unavailable", "identity_from_state")
	m.wantOrder("hostname rt07", "READY=1", started)
	if keys := m.read("/root/.ssh/authorized_keys"); keys != publicKey(1)+"\n" {
		t.Errorf("during the outage the keys are %q", keys)
	}

	service.up.Store(true)
	m.await(func() bool { return strings.Contains(m.read("/dev/ttyS0"), "result=ok") })
	s := m.awaitStatus(isOK)
	wantVerdict(t, s, "result=ok hostname=clone provider=aws config=default", "state_cloned")
	m.wantOrder("systemctl stop routerd.service", "hostname clone", "systemctl --no-block reload-or-restart ssh.service", startedDefault, "user command")
	if keys := m.read("/root/.ssh/authorized_keys"); keys != publicKey(2)+"\n" || s.HostKeys[0] == inherited[0] {
		t.Errorf("the clone has the keys %q and the host keys %v", keys, s.HostKeys)
	}
}

func TestSSHStartsBeforeSlowMetadata(t *testing.T) {
	m := newMachine(t)
	m.Limits.SSHDelay = time.Millisecond
	cloud := sourcetest.OCI(sourcetest.Instance{Hostname: "rt07"})
	service := &outage{next: cloud}
	m.runOn(cloud, service)
	m.start()
	m.await(func() bool { return slices.Contains(m.history(), "READY=1") })
	key := m.read(sshDir + "/ssh_host_ed25519_key.pub")
	if m.read(runDir+"/getty.env") != "" {
		t.Error("the console logs in before it is known whether there is a password")
	}

	service.up.Store(true)
	wantVerdict(t, m.awaitStatus(isOK), "result=ok hostname=rt07 provider=oci config=default")
	m.wantOrder("systemctl --no-block try-restart getty@*.service serial-getty@*.service")
	if key == "" || key != m.read(sshDir+"/ssh_host_ed25519_key.pub") {
		t.Error("the host key changed under the clients")
	}
}

func TestAzureHearsReadyLateAndDespiteBadUserData(t *testing.T) {
	m := newMachine(t)
	cloud := sourcetest.Azure(sourcetest.Instance{Hostname: "rt07", UserData: "hostname: no-header\n"})
	wire := &outage{next: cloud, prefix: "/machine"}
	m.runOn(cloud, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		m.record(r.URL.Path)
		wire.ServeHTTP(w, r)
	}))
	wantVerdict(t, m.boot(), "result=degraded hostname=rt07 provider=azure config=default problems=user_data_invalid", "azure_ready_pending")
	m.wantOrder("/machine", "networkctl reload", startedDefault)

	wire.up.Store(true)
	m.awaitStatus(func(s status.Status) bool { return !s.Problems.Has("azure_ready_pending") })
	if !cloud.Ready() {
		t.Error("Azure has not heard")
	}
}

func TestTruncatedSeed(t *testing.T) {
	m := newMachine(t)
	path := m.attachISO("sr0", "cidata", files{"meta-data": "local-hostname: rt07\n", "user-data": named + strings.Repeat("# filler\n", 1000)})
	if err := os.Truncate(path, int64(len(m.read("/dev/sr0"))-6000)); err != nil {
		t.Fatal(err)
	}
	if s := m.boot(); s.Result != status.Degraded || !s.Problems.Has("disk_unreadable") || !strings.Contains(s.Line(), "truncated") {
		t.Errorf("got:\n%s", s.Text())
	}
	m.wantOrder("READY=1", startedDefault)
}

func TestUnusableStateDisk(t *testing.T) {
	t.Parallel()
	for code, cause := range map[string]error{"state_read_only": syscall.EROFS, "state_corrupt": syscall.EUCLEAN} {
		m := anotherMachine(t)
		m.attachState("vdc", "")
		m.Mount = func(blockdev.Device, string) error { return cause }
		if s := m.boot(); s.Result != status.Degraded || !s.Problems.Has(code) {
			t.Errorf("want %s, got:\n%s", code, s.Text())
		}
		m.wantOrder("READY=1", startedDefault)
	}
}

func TestAttachedStateDiskBeatsTheImagesOwn(t *testing.T) {
	m := newMachine(t)
	m.attachState("vda", t.TempDir())
	m.attachState("vdb", t.TempDir())
	m.put(files{medium.PlaceFile: `{"kind": "disc", "device": "vda"}`})
	m.boot()
	m.wantOrder("mount vdb")
}

func TestNothingRepeatsADocument(t *testing.T) {
	m := newMachine(t)
	const marker = "MARKER7f3a"
	m.Limits.Announce = time.Second
	url := strings.Replace(serve(t, func(w http.ResponseWriter, r *http.Request) {
		http.Error(w, r.URL.String(), http.StatusForbidden)
	}), "//", "//ops:"+marker+"@", 1)
	m.embed(files{
		"user-data": named + "# " + marker + "\nssh_authorized_keys: [" + marker + "]\ntimezone: ../" + marker + "\n" +
			"routerd:\n  transport_secret_ref: vault://v/x?token=" + marker + "\n  config_url: " + url + "/c?sig=" + marker + "\n  report_url: " + url + "/r?token=" + marker + "\n",
		"vendor-data":    "#cloud-config\npassword: [" + marker + "\n",
		"network-config": "version: 1\nconfig: " + marker + "\n",
	})
	if s := m.boot(); !s.Problems.Has("fetch_failed") || !s.Problems.Has("report_failed") || !s.Problems.Has("user_data_invalid") {
		t.Fatalf("the faults went unnoticed:\n%s", s.Text())
	}
	m.mu.Lock()
	said := m.log.String() + strings.Join(m.events, "\n")
	m.mu.Unlock()
	_ = filepath.WalkDir(m.Root, func(path string, _ fs.DirEntry, _ error) error {
		if data, _ := os.ReadFile(path); !strings.HasSuffix(path, imageinfo.MediumSlot) && !strings.HasSuffix(path, nodeEnvFile) && !strings.HasSuffix(path, factsFile) {
			said += string(data)
		}
		return nil
	})
	if info, err := os.Stat(m.path(factsFile)); err != nil || info.Mode() != 0o600 {
		t.Errorf("the facts are not for root alone: %v, %v", info, err)
	}
	for line := range strings.Lines(said) {
		if strings.Contains(line, marker) {
			t.Errorf("leaked: %s", line)
		}
	}
}

func TestPinnedCacheThatFailsItsCheckIsNotFinal(t *testing.T) {
	first, disk := newMachine(t), t.TempDir()
	seed := files{"user-data": named + "routerd: {config_url: " + serveConfig(t) + ", config_sha256: " + bundle.Digest([]byte(routerYAML)) + "}\n"}
	first.attachState("vdc", disk)
	first.embed(seed)
	first.boot()

	// The first check is of the cache, the second of the URL, and the third of the cache again.
	for failures, warnings := range map[int][]string{1: {"config_invalid"}, 3: nil} {
		m := anotherMachine(t)
		m.attachState("vdc", disk)
		m.embed(seed)
		m.put(files{routerdProgram: fmt.Sprintf("#!/bin/sh\necho >>$0.runs\n[ $(wc -l <$0.runs) -gt %d ]\n", failures)})
		m.start()
		source := map[int]string{1: "url", 3: "cache"}[failures]
		wantVerdict(t, m.awaitStatus(isOK), "result=ok hostname=rt07 provider=nocloud config="+source, warnings...)
	}
}
