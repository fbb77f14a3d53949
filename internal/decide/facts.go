package decide

import (
	"slices"
	"time"

	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/imageinfo"
	"github.com/routerd-iso/routerd-iso/bootstrap/plan"
	"github.com/routerd-iso/routerd-iso/bootstrap/source"
	"github.com/routerd-iso/routerd-iso/bootstrap/state"
	"github.com/routerd-iso/routerd-iso/bootstrap/status"
	"github.com/routerd-iso/routerd-iso/internal/wiring"
)

// Facts are all that a node knows, as plain values. Times count from the kernel's
// start, so that setting the clock moves no deadline.
type Facts struct {
	Now time.Duration
	// Clock is the time of day in the node's zone, if it has a reboot_window.
	Clock  time.Time
	Time   Time
	Limits Limits
	Machine
	Slots Slots

	Seed Seed
	// Identity is what the sources say of the node, and Keep what the state disk is to record of that.
	Identity *plan.Identity
	Keep     state.Identity
	// DiskHostKey is the private SSH host key on the config disk, or nil.
	DiskHostKey []byte
	Wiring      wiring.Wiring
	// Generated is the config that only keeps the node reachable, for this identity and wiring.
	Generated *Config
	// Offer is what the config disk and the URL have, and Fallback the best config
	// without them. Each is nil until it has been asked for.
	Offer, Fallback *Offer
	// Uplink names the link that leads to the config's server, if that is known.
	Uplink string

	Record Record
	Done   Done
	Health Health `json:"-"`
	Notes  Notes
}

// Limits are the times that the decision goes by.
type Limits struct {
	// Confirm is how long a config has to pass the checks, unless the user-data says otherwise.
	Confirm time.Duration
	// Steady is how long a new config must go on passing them.
	Steady time.Duration
	// Grace is how long a later fault must last to be reported.
	Grace time.Duration
	// Poll is the pause between checks before the verdict, and Tick the pause after it.
	Poll, Tick time.Duration
	// SSHDelay is how long sshd and the consoles wait for a remote seed.
	SSHDelay time.Duration
	// Address is how long the operator's part and the verdict wait for a lease.
	Address time.Duration
	// Scripts is how long the verdict waits for the operator's part. Packages is added if there are any.
	Scripts, Packages time.Duration
}

// Machine is what the node finds when it looks at itself.
type Machine struct {
	Image          imageinfo.Info
	ImageID        string
	RouterdVersion string
	// Autologin says that the kernel's arguments offer a console that logs root in.
	Autologin bool
	// OnAzure says that Azure is to hear "ready".
	OnAzure      bool
	HasStateDisk bool
	// HadConfigDisk says that one has been attached in this boot.
	HadConfigDisk bool
	Addresses     []status.Address
}

// Seed is how far the node is with the part of its seed that is on the network.
type Seed struct {
	// Missing says that there is such a part, and that the node has yet to read it.
	Missing bool
	// Awaited says that the first attempt, of the boot or of a refresh, has not ended.
	Awaited bool
	// Tries counts the attempts that have ended. Since is when the first began, and Again when the next is due.
	Tries        int
	Since, Again time.Duration
	// Content is as much of the seed as there is, and Digest stands for its documents.
	Content *source.Seed
	Digest  string
}

// Offer is a config that is given, absent or unreadable.
type Offer struct {
	// Config is nil unless one was given and passed every check that needs no trial.
	Config *Config
	// Problems say why each better config was passed over.
	Problems diag.List
	// Order is the version of the order that was acted on, and OrderProblems are those of the last poll.
	Order         int64
	OrderProblems diag.List
	// Unpolled says that a follower has yet to ask for its order.
	Unpolled bool
	// Failed says that the URL gave no such config, and Down that it gave nothing to check.
	Failed, Down bool
	// Tries counts such attempts in a row. Again is when to ask next, or 0.
	Tries int
	Again time.Duration
}

// Done is what has been applied and must not simply be applied again.
type Done struct {
	// Opened says that sshd and the consoles have been let go.
	Opened bool
	// HostKeysOf names the node whose host keys are installed. HostKeys are their fingerprints.
	HostKeysOf string
	HostKeys   []string
	HostKey    string
	// Prepared is the seed whose bootcmd, write_files and users were applied, and Scripted
	// the one whose runcmd and scripts were started.
	Prepared, Scripted *Document
	// AzureTold says that the first attempt to report ready has had its time.
	AzureTold bool
	Handover  Handover
	Operator  Operator
	// Reported is the Verdict that report_url was last told, or was given its time to hear.
	Reported string
	// Timings are in milliseconds.
	Timings map[string]int64
}

// Time records how long a step of the boot took. Later ones of that name leave it as it is.
func (d *Done) Time(step string, took time.Duration) {
	if _, timed := d.Timings[step]; !timed && d.Timings != nil {
		d.Timings[step] = took.Milliseconds()
	}
}

// Document stands for the seed's documents at some time.
type Document struct {
	Digest string
	// Empty says that they held no user-data.
	Empty bool
}

// Handover is the last Run that was put into effect.
type Handover struct {
	Serial int
	At     time.Duration
	// Config is what routerd was given, or nil while it is stopped.
	Config *Config
	// Err says why routerd could not be given the config.
	Err string
}

// Operator is how far the packages and scripts are.
type Operator struct {
	Busy bool
	// Since is when the scripts' turn began.
	Since time.Duration
	// PackagesFailed is the Desired.Circumstances in which they did, or "".
	PackagesFailed string
}

// Notes are the problems of observing and applying, by topic, in the order in which topics first came up.
type Notes []Note

// Note is the latest problems of one topic.
type Note struct {
	Topic    string
	Problems diag.List
}

// Set replaces the problems of a topic, so that a step that is done again clears its own.
func (n *Notes) Set(topic string, problems ...diag.Problem) {
	if i := slices.IndexFunc(*n, func(note Note) bool { return note.Topic == topic }); i >= 0 {
		(*n)[i].Problems = problems
	} else if len(problems) > 0 {
		*n = append(*n, Note{topic, problems})
	}
}
