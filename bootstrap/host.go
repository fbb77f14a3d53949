package bootstrap

import (
	"context"
	"crypto/tls"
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
	"github.com/routerd-iso/routerd-iso/bootstrap/internal/grow"
	"github.com/routerd-iso/routerd-iso/bootstrap/internal/service"
	"github.com/routerd-iso/routerd-iso/bootstrap/network"
	"github.com/routerd-iso/routerd-iso/bootstrap/systemd"
	"github.com/routerd-iso/routerd-iso/internal/atomicfile"
	"github.com/routerd-iso/routerd-iso/internal/code"
)

// Paths on a node.
const (
	runDir = "/run/routerd-bootstrap"
	// factsFile is from where a rescue goes on. It holds secrets.
	factsFile = runDir + "/facts.json"
	// logFile is a copy of the lines that the journal gets.
	logFile = runDir + "/log"
	// startedFile keeps Run from being called twice in one boot.
	startedFile = runDir + "/started"
	// handedOverFile is the condition on which routerd.service starts.
	handedOverFile = runDir + "/handed-over"
	mountDir       = runDir + "/disks"
	nodeEnvFile    = "/run/routerd/node.env"
	stateDir       = "/var/lib/routerd"
	// databaseFile is made by a routerd that is known to open its status socket.
	databaseFile   = stateDir + "/routerd.db"
	configDir      = "/usr/local/etc/routerd"
	sshDir         = "/etc/ssh"
	versionFile    = "/usr/local/share/doc/routerd/VERSION"
	routerdUnit    = "routerd.service"
	bgpUnitFile    = "/etc/systemd/system/routerd-bgp.service"
	journalUnit    = "live-journal.service"
	routerdProgram = "/usr/local/sbin/routerd"
)

// Host is the machine that the loop acts on. Files are found under Root,
// and all else goes through a function, so a test can stand a folder in for it.
type Host struct {
	Root string
	Log  *log.Logger
	Run  systemd.Runner
	// Failing reports whether a service does not stay up. It is asked at every round of checks.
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

	// These stand in for the clock, routerd's sockets and the way to a server, if set.
	clock  func() time.Duration
	router router
	dial   func(ctx context.Context, address string) error
	// calendar, if set, reads the date and whether a time server vouches for it. trust replaces the system's certificates.
	calendar func() (now time.Time, synced bool)
	trust    *tls.Config
	// statfs, if set, measures the state disk.
	statfs func(dir string, disk *unix.Statfs_t) error
	// grow, if set, has the mounted state disk take the room that it has.
	grow func(device blockdev.Device, dir string) error
	// lastWords, if set, returns the last line that a service has logged.
	lastWords func(ctx context.Context, unit string) string
}

// Limits bounds every wait of the node.
type Limits struct {
	Settle blockdev.Limits
	// Address is the wait for a first address, when there is something to fetch.
	Address time.Duration
	// Static is how long bootcmd waits for the seed's static addresses.
	Static time.Duration
	// Seed, if set, replaces a remote seed's own patience.
	Seed time.Duration
	// SSHDelay is how long sshd and the consoles wait for a remote seed.
	SSHDelay time.Duration
	// Fetch is how long a failing request is retried.
	Fetch    time.Duration
	Networkd time.Duration
	// Clock is the wait for a time server, once a certificate's dates have been refused.
	Clock time.Duration
	// Scripts is how long the report waits for the operator's part, and
	// Packages is added to it if there are any to install.
	Scripts, Packages time.Duration
	// Announce is how long the node waits to be heard by Azure or by
	// report_url, and Insist is how long it goes on trying in the background.
	Announce, Insist time.Duration
	// Watch is the pause between rounds of checks once the verdict is in, and Poll the pause
	// before that. With no Watch the checks end with the verdict, and nothing listens for requests.
	Watch, Poll time.Duration
	// Confirm is how long a config has to pass the checks, unless the user-data says otherwise.
	// Steady is how long a new one must go on passing, and Grace how long a later fault must last.
	Confirm, Steady, Grace time.Duration
	// Retry is the first pause between attempts in the background.
	Retry time.Duration
}

// ThisMachine returns the Host on which this process runs.
func ThisMachine() *Host {
	return &Host{
		Root:        "/",
		Log:         log.New(ownLog{os.Stderr, logFile}, "", 0),
		Run:         systemd.Run,
		Failing:     new(service.Watch).Failing,
		lastWords:   service.LastWords,
		RunCommand:  cloudconfig.Exec,
		Notify:      systemd.Notifier(),
		SetHostname: func(name string) error { return unix.Sethostname([]byte(name)) },
		SetClock:    func(t time.Time) error { return unix.Settimeofday(&unix.Timeval{Sec: t.Unix()}) },
		Mount:       blockdev.Device.MountWritable,
		calendar:    readClock,
		statfs:      unix.Statfs,
		grow:        grow.State,
		Unmount:     func(dir string) error { return unix.Unmount(dir, unix.MNT_DETACH) },
		Addresses:   network.Addresses,
		Limits:      nodeLimits(),
	}
}

func nodeLimits() Limits {
	return Limits{
		Settle:  blockdev.Limits{Udev: 45 * time.Second, Storage: 10 * time.Second},
		Address: 30 * time.Second, SSHDelay: 20 * time.Second, Fetch: 20 * time.Second, Networkd: 30 * time.Second, Clock: 30 * time.Second,
		Static: 10 * time.Second, Scripts: time.Minute, Packages: 5 * time.Minute,
		Announce: 15 * time.Second, Insist: 20 * time.Minute, Retry: 5 * time.Second,
		Watch: 10 * time.Second, Poll: time.Second, Confirm: 90 * time.Second, Steady: 5 * time.Second, Grace: 25 * time.Second,
	}
}

func (h *Host) path(name string) string { return filepath.Join(h.Root, name) }

// write replaces a file in one step, as others may be reading it.
func (h *Host) write(name string, data []byte, mode fs.FileMode) error {
	path := h.path(name)
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return atomicfile.Write(path, data, mode, atomicfile.Cached)
}

func (h *Host) has(name string) bool {
	_, err := os.Lstat(h.path(name))
	return err == nil
}

// file returns the content of a plain file of the node, or nil.
func (h *Host) file(name string) []byte {
	if info, err := os.Stat(h.path(name)); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	data, _ := os.ReadFile(h.path(name))
	return data
}

// now is the time since the kernel's start.
func (h *Host) now() time.Duration {
	if h.clock != nil {
		return h.clock()
	}
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &now) // Linux always has this clock.
	return time.Duration(now.Nano())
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

// failure is the problem of an action that failed, or none if err is nil.
func failure(action string, err error) diag.List {
	if err == nil {
		return nil
	}
	problem := diag.Errorf(code.StepFailed, "cannot %s: %v", action, err)
	errors.As(err, &problem)
	return diag.List{problem}
}
