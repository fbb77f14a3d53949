package bootstrap

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/routerd-iso/routerd-iso/bootstrap/console"
	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/hostkey"
	"github.com/routerd-iso/routerd-iso/bootstrap/imageinfo"
	"github.com/routerd-iso/routerd-iso/bootstrap/source"
	"github.com/routerd-iso/routerd-iso/internal/code"
)

// identify gives the node its name and keys, and its bootstrap network.
func (n *node) identify(ctx context.Context) {
	n.seed, n.remote = source.Find(n.places)
	n.id = n.machine.Identify(n.seed, n.remote == nil)
	if n.remote != nil {
		n.startNetwork(ctx)
		n.awaitRemoteSeed(ctx)
		n.id = n.machine.Identify(n.seed, n.remote == nil)
	}
	n.becomeNode(ctx)
	n.startNetwork(ctx)
	n.reportReadyToAzure(ctx)
}

// awaitRemoteSeed reads the remote seed. If that takes long, it lets the
// operator in meanwhile with the keys that are on the node's disks.
func (n *node) awaitRemoteSeed(ctx context.Context) {
	done := make(chan struct{})
	var seed *source.Seed
	var err error
	go func() {
		defer close(done)
		n.awaitNetwork(ctx)
		seed, err = n.readRemote(ctx)
	}()
	select {
	case <-done:
	case <-time.After(n.Limits.SSHDelay):
		n.Log.Printf("still waiting for the %s seed", n.seed.Provider)
		n.ledger.note("identity", n.installIdentity(ctx)...)
		n.startServices(ctx, false)
		<-done
	}
	n.takeRemoteSeed(seed, err)
}

func (n *node) readRemote(ctx context.Context) (*source.Seed, error) {
	patience := n.Limits.Seed
	if patience == 0 {
		patience = n.remote.Patience()
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	return n.remote.Read(ctx)
}

func (n *node) takeRemoteSeed(seed *source.Seed, err error) {
	n.ledger.note("seed", failure("read the seed", err)...)
	if err == nil {
		n.seed, n.remote = seed, nil
	}
}

// becomeNode applies n.id, and records it on the state disk.
func (n *node) becomeNode(ctx context.Context) {
	n.Log.Printf("this is %s, from provider %s, with %d SSH keys", n.id.Hostname, n.id.Provider, len(n.id.Keys))
	n.reporter.address.Store(n.id.Config.Routerd.ReportURL)
	problems := slices.Concat(n.installIdentity(ctx), n.saveIdentity())
	autologin, notes := n.autologin()
	n.ledger.note("identity", append(problems, notes...)...)
	n.startServices(ctx, autologin)
}

func (n *node) autologin() (bool, diag.List) {
	offered := n.places.Platform.Arg(imageinfo.ConsoleArg) == imageinfo.ConsoleAutologin
	if offered && n.id.Habits.LockConsole && n.id.NeedsConsole {
		return true, diag.List{diag.Warningf(code.ConsoleOpen, "the console logs root in although it was to be locked, because no key or password opens this node").
			WithHint("mend or attach the seed")}
	}
	return offered && !n.id.Habits.LockConsole, nil
}

func (n *node) installIdentity(ctx context.Context) diag.List {
	routerd := n.id.Config.Routerd
	env := envLine("ROUTERD_HOSTNAME", n.id.Hostname) + envLine("ROUTERD_NODE_ROLE", routerd.NodeRole) +
		envLine("ROUTERD_TRANSPORT_SECRET_REF", routerd.TransportSecretRef)
	return slices.Concat(
		failure("set the hostname", n.SetHostname(n.id.Hostname)),
		failure("write /etc/hostname", n.write("/etc/hostname", []byte(n.id.Hostname+"\n"))),
		failure("write "+nodeEnvFile, n.write(nodeEnvFile, []byte(env))),
		failure("install the SSH host keys", n.installHostKeys()),
		n.applier().Login(ctx))
}

// envLine is an assignment that both systemd and a shell read as plain text.
func envLine(name, value string) string {
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "$", `\$`, "`", "\\`")
	return fmt.Sprintf("%s=\"%s\"\n", name, escape.Replace(value))
}

func (n *node) installHostKeys() error {
	kept := n.id.Kept.HostKeys
	if len(kept) == 0 && n.hostKeysOf == "" {
		// These were made earlier in this boot, and a client may have seen them.
		kept = hostkey.Installed(n.path(sshDir))
	}
	n.hostKeysOf = n.id.Kept.Identity.Hostname
	keys, err := hostkey.Complete(kept)
	if err != nil {
		return err
	}
	n.hostKeys = keys
	n.ledger.setHostKeys(keys.Fingerprints)
	return keys.Install(n.path(sshDir))
}

func (n *node) saveIdentity() diag.List {
	if n.stateDisk == nil {
		return nil
	}
	keep := n.id.ToKeep()
	problems := n.stateDisk.Claim(keep)
	if n.stateDisk.Foreign() {
		return append(problems, n.giveUpState()...)
	}
	if len(keep.AuthorizedKeys) == 0 && n.id.HasKeys() {
		problems = append(problems, diag.Warningf(code.KeysNotKept, "the state disk keeps only the login user's keys, so without its seed this node will have none").
			WithHint("add one under the top-level ssh_authorized_keys, for a login user that is not disabled"))
	}
	problems = append(problems, failure("save the SSH host keys", n.stateDisk.SaveHostKeys(n.hostKeys.Files))...)
	if problems.HasErrors() {
		return problems
	}
	return append(problems, failure("save the node's settings on the state disk", n.saveHabits())...)
}

// startServices lets sshd and the gettys start, or has them take up a changed identity.
func (n *node) startServices(ctx context.Context, autologin bool) {
	changed, err := console.Console{Root: n.Root}.SetAutologin(autologin)
	problems := failure("set up the console", err)
	if !n.servicesStarted {
		n.servicesStarted = true
		n.Notify("READY=1")
	} else {
		problems = append(problems, failure("reload sshd", n.Run(ctx, "systemctl", "--no-block", "try-reload-or-restart", "ssh.service"))...)
		if changed {
			err := n.Run(ctx, "systemctl", "--no-block", "try-restart", "getty@*.service", "serial-getty@*.service")
			problems = append(problems, failure("restart the consoles", err)...)
		}
	}
	n.ledger.note("services", problems...)
}
