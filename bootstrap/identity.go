package bootstrap

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/routerd-iso/routerd-iso/bootstrap/console"
	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/hostkey"
	"github.com/routerd-iso/routerd-iso/bootstrap/plan"
	"github.com/routerd-iso/routerd-iso/bootstrap/state"
	"github.com/routerd-iso/routerd-iso/internal/decide"
	"github.com/routerd-iso/routerd-iso/internal/nodekey"
)

// login is the node's name, and the ways in.
type login struct {
	id        plan.Identity
	hostKey   []byte
	autologin bool
}

func (a *applier) installIdentity(ctx context.Context, f *decide.Facts, d decide.Desired) bool {
	return d.Open && a.login.ensure(f, "identity", login{*d.Identity, f.DiskHostKey, d.Autologin}, func(l login) diag.List {
		id, routerd := &l.id, l.id.Config.Routerd
		a.host.Log.Printf("this is %s, from provider %s, with %d SSH keys", id.Hostname, id.Provider, len(id.Keys))
		env := envLine("ROUTERD_HOSTNAME", id.Hostname) + envLine("ROUTERD_NODE_ROLE", routerd.NodeRole) +
			envLine("ROUTERD_TRANSPORT_SECRET_REF", routerd.TransportSecretRef)
		defer func() { f.Done.Time("identity", a.host.now()-f.Seed.Since) }()
		return slices.Concat(
			failure("set the hostname", a.host.SetHostname(id.Hostname)),
			failure("write /etc/hostname", a.host.write("/etc/hostname", []byte(id.Hostname+"\n"), 0o644)),
			failure("write "+nodeEnvFile, a.host.write(nodeEnvFile, []byte(env), 0o644)),
			failure("install the SSH host keys", a.installHostKeys(f)),
			a.cloudConfig(f, id).Login(ctx),
			a.startServices(ctx, f, l.autologin))
	})
}

// envLine is an assignment that both systemd and a shell read as plain text.
func envLine(name, value string) string {
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "$", `\$`, "`", "\\`")
	return fmt.Sprintf("%s=\"%s\"\n", name, escape.Replace(value))
}

// installHostKeys takes each key from the config disk, else the state disk, else from earlier in
// this boot, when a client may have seen it. A node that turns out to be another does not keep those.
func (a *applier) installHostKeys(f *decide.Facts) error {
	var kept []state.File
	if f.DiskHostKey != nil {
		kept = append(kept, state.File{Name: nodekey.File, Data: f.DiskHostKey})
	}
	if kept = append(kept, f.Identity.Kept.HostKeys...); decide.SameNode(f.Done.HostKeysOf, f.Name()) {
		kept = append(kept, hostkey.Installed(a.host.path(sshDir))...)
	}
	keys, err := hostkey.Complete(kept)
	if err != nil {
		return err
	}
	if f.Done.HostKeysOf = ""; f.Identity.Hostname != plan.DefaultHostname {
		f.Done.HostKeysOf = f.Name()
	}
	a.hostKeys, f.Done.HostKeys = keys, keys.Fingerprints
	public := slices.IndexFunc(keys.Files, func(file state.File) bool { return file.Name == nodekey.File+".pub" })
	f.Done.HostKey = strings.TrimSpace(string(keys.Files[public].Data))
	return keys.Install(a.host.path(sshDir))
}

// startServices lets sshd and the gettys start, or has them take up a changed identity.
func (a *applier) startServices(ctx context.Context, f *decide.Facts, autologin bool) diag.List {
	changed, err := console.Console{Root: a.host.Root}.SetAutologin(autologin)
	problems := failure("set up the console", err)
	if !f.Done.Opened {
		f.Done.Opened = true
		a.host.Notify("READY=1")
		return problems
	}
	problems = append(problems, failure("reload sshd", a.host.Run(ctx, "systemctl", "--no-block", "reload-or-restart", "ssh.service"))...)
	if changed {
		err := a.host.Run(ctx, "systemctl", "--no-block", "try-restart", "getty@*.service", "serial-getty@*.service")
		problems = append(problems, failure("restart the consoles", err)...)
	}
	return problems
}
