package bootstrap

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"net/netip"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"github.com/routerd-iso/routerd-iso/bootstrap/blockdev"
	"github.com/routerd-iso/routerd-iso/bootstrap/cloudconfig"
	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/imageinfo"
	"github.com/routerd-iso/routerd-iso/bootstrap/network"
	"github.com/routerd-iso/routerd-iso/bootstrap/systemd"
	"github.com/routerd-iso/routerd-iso/internal/code"
)

// Paths on a node.
const (
	runDir = "/run/routerd-bootstrap"
	// startedFile keeps the sequence from running twice in one boot.
	startedFile = runDir + "/started"
	// handedOverFile is the condition on which routerd.service starts.
	handedOverFile = runDir + "/handed-over"
	mountDir       = runDir + "/disks"
	nodeEnvFile    = "/run/routerd/node.env"
	stateDir       = "/var/lib/routerd"
	configDir      = "/usr/local/etc/routerd"
	sshDir         = "/etc/ssh"
	routerdProgram = "/usr/local/sbin/routerd"
)

// Host is the machine that the sequence acts on. Files are found under Root,
// and all else goes through a function, so a test can stand a folder in for it.
type Host struct {
	Root    string
	Log     *log.Logger
	Run     systemd.Runner
	Failing func(ctx context.Context, unit string) bool
	// RunCommand runs what the user-data asks for.
	RunCommand  cloudconfig.Runner
	Notify      func(message string)
	SetHostname func(name string) error
	SetClock    func(time.Time) error
	// Mount mounts the state disk for writing.
	Mount     func(device blockdev.Device, dir string) error
	Unmount   func(dir string) error
	Addresses func() map[netip.Addr]string
	Limits    Limits
}

// Limits bounds every wait of the sequence.
type Limits struct {
	Settle blockdev.Limits
	// Address is the wait for a first address, when there is something to fetch.
	Address time.Duration
	// Seed, if set, replaces a remote seed's own patience.
	Seed time.Duration
	// SSHDelay is how long sshd and the consoles wait for a remote seed.
	SSHDelay time.Duration
	// Fetch is how long a failing request is retried.
	Fetch    time.Duration
	Networkd time.Duration
	// Scripts is how long the report waits for the operator's part, and
	// Packages is added to it if there are any to install.
	Scripts, Packages time.Duration
	// Announce is how long the sequence waits to be heard by Azure or by
	// report_url, and Insist is how long it goes on trying in the background.
	Announce, Insist time.Duration
	// Watch is how long after its start routerd is checked on.
	Watch time.Duration
	// Retry is the first pause between attempts in the background.
	Retry time.Duration
}

// ThisMachine returns the Host on which this process runs.
func ThisMachine() *Host {
	return &Host{
		Root:        "/",
		Log:         log.New(os.Stderr, "", 0),
		Run:         systemd.Run,
		Failing:     systemd.Failing,
		RunCommand:  cloudconfig.Exec,
		Notify:      systemd.Notifier(),
		SetHostname: func(name string) error { return unix.Sethostname([]byte(name)) },
		SetClock:    func(t time.Time) error { return unix.Settimeofday(&unix.Timeval{Sec: t.Unix()}) },
		Mount:       blockdev.Device.MountWritable,
		Unmount:     func(dir string) error { return unix.Unmount(dir, unix.MNT_DETACH) },
		Addresses:   network.Addresses,
		Limits:      nodeLimits(),
	}
}

func nodeLimits() Limits {
	return Limits{
		Settle:  blockdev.Limits{Udev: 45 * time.Second, Storage: 10 * time.Second},
		Address: 30 * time.Second, SSHDelay: 20 * time.Second, Fetch: 20 * time.Second, Networkd: 30 * time.Second,
		Scripts: time.Minute, Packages: 5 * time.Minute,
		Announce: 15 * time.Second, Insist: 20 * time.Minute, Watch: 10 * time.Second, Retry: 5 * time.Second,
	}
}

func (h *Host) path(name string) string { return filepath.Join(h.Root, name) }

// write replaces a file in one step, as others may be reading it.
func (h *Host) write(name string, data []byte) error {
	path := h.path(name)
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	if err := os.WriteFile(path+".new", data, 0o644); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}

// Image returns the settings of the image that the machine runs, and an error
// on a machine that is not one of these images.
func (h *Host) Image() (imageinfo.Info, error) {
	data, err := os.ReadFile(h.path(imageinfo.NodeInfo))
	if errors.Is(err, fs.ErrNotExist) {
		return imageinfo.Info{}, fmt.Errorf("this machine was not booted from a routerd-iso image: it has no %s", imageinfo.NodeInfo)
	} else if err != nil {
		return imageinfo.Info{}, err
	}
	return imageinfo.Parse(data)
}

func begin(host *Host) (*node, error) {
	image, err := host.Image()
	if err != nil {
		return nil, err
	}
	if _, err := os.Stat(host.path(startedFile)); err == nil {
		return nil, errors.New("the bootstrap has already run; reboot to run it again")
	}
	if err := host.write(startedFile, nil); err != nil {
		return nil, err
	}
	n := &node{Host: host, image: image, ledger: newLedger(host), profiles: network.Own(host.Root, host.Run, host.Limits.Networkd)}
	n.reporter = &reporter{ledger: n.ledger, limits: host.Limits, background: &n.background}
	n.floorClock()
	return n, nil
}

// floorClock moves a clock without a battery up to where certificates have a chance of being valid.
func (n *node) floorClock() {
	if time.Now().Before(n.image.Built) {
		n.ledger.note("clock", failure("set the clock", n.SetClock(n.image.Built))...)
		n.Log.Printf("the clock was behind the image's build time, %s", n.image.Built.Format(time.RFC3339))
	}
}

// failure is the problem of an action that failed, or none if err is nil.
func failure(action string, err error) diag.List {
	if err == nil {
		return nil
	}
	problem := diag.Errorf(code.StepFailed, "cannot %s: %v", action, err)
	errors.As(err, &problem)
	return diag.List{problem}
}
