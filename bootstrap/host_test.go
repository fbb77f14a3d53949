package bootstrap

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"log"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/routerd-iso/routerd-iso/bootstrap/blockdev"
	"github.com/routerd-iso/routerd-iso/bootstrap/cloudconfig"
	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/imageinfo"
	"github.com/routerd-iso/routerd-iso/bootstrap/slot"
	"github.com/routerd-iso/routerd-iso/bootstrap/status"
	"github.com/routerd-iso/routerd-iso/bootstrap/testenv"
)

const (
	routerYAML = "apiVersion: routerd.net/v1alpha1\nkind: Router\nmetadata: {name: test}\nspec: {resources: []}\n"
	firstMAC   = "52:54:00:00:00:01"
)

type files = map[string]string

// machine is a Host made of a folder, which records what is done to it.
type machine struct {
	*Host
	t *testing.T
	// refuse makes the programs whose command line starts with it fail.
	refuse string
	sim    *simRouterd

	mu     sync.Mutex
	events []string
	log    bytes.Buffer
}

func newMachine(t *testing.T) *machine {
	t.Helper()
	t.Parallel()
	return anotherMachine(t)
}

func anotherMachine(t *testing.T) *machine {
	t.Helper()
	m := &machine{t: t}
	m.sim = &simRouterd{machine: m}
	m.Host = &Host{
		Root: t.TempDir(), Log: log.New(m, "", 0), Run: m.run,
		RunCommand:  func(context.Context, cloudconfig.Command) error { m.record("user command"); return nil },
		Failing:     m.sim.failing,
		Notify:      m.record,
		SetHostname: func(name string) error { m.record("hostname " + name); return nil },
		SetClock:    func(to time.Time) error { m.record("clock " + to.Format(time.DateOnly)); return nil },
		Mount:       func(_ blockdev.Device, dir string) error { return os.MkdirAll(dir, 0o755) },
		Unmount:     os.Remove,
		Addresses:   addresses("192.0.2.7", "ens3"),
		Limits: Limits{
			Address: time.Minute, Seed: time.Minute, SSHDelay: time.Minute, Fetch: -1, Networkd: time.Minute,
			Scripts: time.Minute, Announce: time.Minute, Insist: time.Minute, Retry: 5 * time.Millisecond,
			Confirm: time.Minute, Poll: time.Millisecond,
		},
		router: m.sim, dial: m.sim.dial,
	}
	m.put(files{
		imageinfo.NodeInfo:                     `{"format": 1, "login_user": "root", "has_routerd": true}`,
		routerdProgram:                         "#!/bin/sh\n! grep -q RejectMe \"$3\"\n",
		"/etc/passwd":                          fmt.Sprintf("root:x:%d:%d::/root:/bin/sh\n", os.Getuid(), os.Getgid()),
		"/etc/group":                           fmt.Sprintf("root:x:%d:\n", os.Getgid()),
		"/etc/systemd/network/80-dhcp.network": "[Network]\nDHCP=ipv4\n",
		"/root/.profile":                       "",
		"/run/systemd/netif/state":             "",
		"/run/dbus/system_bus_socket":          "",
		"/sys/class/tty/console/active":        "tty0 ttyS0\n",
		"/dev/tty0":                            "",
		"/dev/ttyS0":                           "",
	})
	m.addNIC("ens3", firstMAC)
	return m
}

// addresses takes an address and its link's name, and so on.
func addresses(pairs ...string) func() map[netip.Addr]string {
	links := map[netip.Addr]string{}
	for pair := range slices.Chunk(pairs, 2) {
		links[netip.MustParseAddr(pair[0])] = pair[1]
	}
	return func() map[netip.Addr]string { return links }
}

// Write takes the log.
func (m *machine) Write(line []byte) (int, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.log.Write(line)
}

func (m *machine) run(_ context.Context, program string, args ...string) error {
	line := program + " " + strings.Join(args, " ")
	if m.refuse != "" && strings.HasPrefix(line, m.refuse) {
		return errors.New("refused")
	}
	switch line {
	case "systemctl start routerd.service":
		m.sim.take(m.read(configDir+"/router.yaml"), true)
		line = fmt.Sprint("start routerd beside ", m.profiles())
	case stopped:
		m.sim.take("", true)
	}
	m.record(line)
	return nil
}

func (m *machine) record(event string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.events = append(m.events, event)
}

func (m *machine) history() []string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.events)
}

// wantOrder checks that these events happened, in this order.
func (m *machine) wantOrder(events ...string) {
	m.t.Helper()
	rest := m.history()
	for _, event := range events {
		i := slices.Index(rest, event)
		if i < 0 {
			m.t.Fatalf("want %q in the order %q, got %q", event, events, m.history())
		}
		rest = rest[i+1:]
	}
}

func (m *machine) put(content files) {
	m.t.Helper()
	putFiles(m.t, m.Root, content)
}

func putFiles(t *testing.T, root string, content files) {
	t.Helper()
	for name, text := range content {
		path := filepath.Join(root, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o755)); err != nil {
			t.Fatal(err)
		}
	}
}

// read returns "" for a file that is not there.
func (m *machine) read(name string) string {
	data, _ := os.ReadFile(m.path(name))
	return string(data)
}

func (m *machine) profiles() []string {
	entries, _ := os.ReadDir(m.path("/etc/systemd/network"))
	var names []string
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

func (m *machine) addNIC(name, mac string) {
	dir := "/sys/class/net/" + name
	m.put(files{dir + "/type": "1\n", dir + "/address": mac + "\n", dir + "/device/vendor": ""})
}

// embed gives the machine a seed in the way that customize does.
func (m *machine) embed(seed files) {
	m.t.Helper()
	content := map[string][]byte{"meta-data": nil}
	for name, text := range seed {
		content[name] = []byte(text)
	}
	data, err := slot.Encode(content, nil)
	if err != nil {
		m.t.Fatal(err)
	}
	m.put(files{imageinfo.NodeMedium + "/" + imageinfo.MediumSlot: string(data)})
}

// attachISO adds a block device, and returns its path.
func (m *machine) attachISO(device, label string, content files) string {
	m.t.Helper()
	dir := m.t.TempDir()
	putFiles(m.t, dir, content)
	return m.attach(device, "genisoimage", "-quiet", "-R", "-no-pad", "-V", label, "-o", m.path("/dev/"+device), dir)
}

// attachState adds a state disk whose files are those of dir.
func (m *machine) attachState(device, dir string) {
	m.t.Helper()
	m.attach(device, "mke2fs", "-q", "-t", "ext4", "-L", "ROUTERD_STATE", m.path("/dev/"+device), "1M")
	m.Mount = func(d blockdev.Device, at string) error {
		m.record("mount " + filepath.Base(d.Path))
		return errors.Join(os.MkdirAll(filepath.Dir(at), 0o755), os.Symlink(dir, at))
	}
}

func (m *machine) attach(device, program string, args ...string) string {
	m.t.Helper()
	m.put(files{"/sys/class/block/" + device + "/size": "2048\n"})
	if out, err := exec.CommandContext(m.t.Context(), testenv.Program(m.t, program), args...).CombinedOutput(); err != nil {
		m.t.Fatalf("%s: %v\n%s", program, err, out)
	}
	return m.path("/dev/" + device)
}

// boot starts the sequence, and returns its first finished status. It runs on until the test ends.
func (m *machine) boot() status.Status {
	m.t.Helper()
	m.start()
	return m.awaitStatus(func(s status.Status) bool { return s.Finished })
}

func (m *machine) start() {
	done := make(chan error, 1)
	go func() { done <- Run(m.t.Context(), m.Host) }()
	m.t.Cleanup(func() {
		if err := <-done; err != nil {
			m.t.Error(err)
		}
		if m.t.Failed() {
			m.t.Logf("log:\n%s", &m.log)
		}
	})
}

func (m *machine) await(done func() bool) {
	m.t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !done(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			m.t.Fatalf("still waiting, after %q and with the status %s", m.history(), m.read(status.Path))
		}
	}
}

func (m *machine) awaitStatus(wanted func(status.Status) bool) (s status.Status) {
	m.t.Helper()
	m.await(func() bool {
		s, _ = status.Read(m.path(status.Path))
		return wanted(s)
	})
	return s
}

// wantVerdict checks a status against its summary, and the codes of its warnings.
func wantVerdict(t *testing.T, s status.Status, summary string, warnings ...string) {
	t.Helper()
	var got []string
	for _, problem := range s.Problems {
		if problem.Severity != diag.Error {
			got = append(got, problem.Code)
		}
	}
	if s.Summary() != summary || !slices.Equal(got, warnings) {
		t.Errorf("want %s with the warnings %v, got %s\n%s", summary, warnings, s.Summary(), s.Text())
	}
}

func codes(s status.Status) string {
	var all []string
	for _, problem := range s.Problems {
		all = append(all, problem.Code)
	}
	return strings.Join(all, " ")
}

func publicKey(seed byte) string {
	key, _ := ssh.NewPublicKey(ed25519.NewKeyFromSeed(bytes.Repeat([]byte{seed}, ed25519.SeedSize)).Public())
	return strings.TrimSpace(string(ssh.MarshalAuthorizedKey(key)))
}
