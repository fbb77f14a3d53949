package bootstrap

import (
	"context"
	"errors"
	"os"
	"strings"

	"github.com/routerd-iso/routerd-iso/bootstrap/cloudconfig"
	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/hostkey"
	"github.com/routerd-iso/routerd-iso/bootstrap/network"
	"github.com/routerd-iso/routerd-iso/bootstrap/plan"
	"github.com/routerd-iso/routerd-iso/bootstrap/source"
	"github.com/routerd-iso/routerd-iso/bootstrap/state"
	"github.com/routerd-iso/routerd-iso/bootstrap/status"
	"github.com/routerd-iso/routerd-iso/bootstrap/userdata"
	"github.com/routerd-iso/routerd-iso/internal/code"
)

// Rescue is for when Run has died: it leaves the node reachable, and the status true and finished.
func Rescue(ctx context.Context, host *Host) error {
	image, err := host.Image()
	if err != nil {
		return err
	}
	s, err := status.Read(host.path(status.Path))
	if err != nil {
		hostname, _ := os.ReadFile(host.path("/etc/hostname"))
		s = status.Status{Version: status.Version, Provider: string(source.None), Hostname: strings.TrimSpace(string(hostname))}
	}
	if _, err := os.Stat(host.path(nodeEnvFile)); err != nil {
		// It died before it had installed any key.
		kept, _ := state.Read(os.DirFS(host.path(stateDir)))
		var config userdata.Config
		plan.RecallLogin(&config, kept.Identity.Login)
		login := cloudconfig.Applier{
			Root: host.Root, Run: host.RunCommand, Config: &config, LoginUser: image.LoginUser, Keys: kept.Identity.AuthorizedKeys, Hostname: s.Hostname,
		}
		s.Problems = append(s.Problems, login.Login(ctx)...)
	}
	if host.Run(ctx, "systemctl", "--quiet", "is-active", "routerd.service") != nil {
		// It may have died with the network in nobody's hands.
		err := network.Own(host.Root, host.Run, host.Limits.Networkd).Restore(ctx)
		s.Problems = append(s.Problems, failure("restore the bootstrap network", err)...)
	}
	keys, err := hostkey.Complete(hostkey.Installed(host.path(sshDir)))
	if err == nil {
		err = errors.Join(keys.Install(host.path(sshDir)), host.Run(ctx, "systemctl", "--no-block", "restart", "ssh.service"))
	}
	s.Problems = append(s.Problems, diag.Errorf(code.BootstrapDied, "routerd-bootstrap ended before its time").
		WithHint("see journalctl -u routerd-bootstrap"))
	s.HostKeys, s.Finished, s.Retrying, s.Result = keys.Fingerprints, true, false, s.Judge()
	host.announce(s)
	host.store(s)
	return err
}
