package rootfs

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/user"
	"strconv"
	"strings"

	"github.com/routerd-iso/routerd-iso/builder/proc"
)

// Engine is the program that installs the first packages.
type Engine string

// The engines.
const (
	Mmdebstrap  Engine = "mmdebstrap"
	Debootstrap Engine = "debootstrap"
)

// Check returns an error, with the remedy, if this user cannot run the engine here.
func Check(ctx context.Context, engine Engine) error {
	if _, err := proc.Find(string(engine)); err != nil {
		return err
	}
	if engine == Debootstrap && os.Geteuid() != 0 {
		return errors.New("cannot run debootstrap as a plain user; use sudo, or the default --engine mmdebstrap")
	}
	if _, err := proc.Find("newuidmap"); err != nil && os.Geteuid() != 0 {
		return errors.New("cannot build as a plain user without newuidmap; run 'sudo apt-get install uidmap'")
	}
	probe := sandbox(ctx, false, "sh", "-c", "mount --make-rprivate / && mount -t tmpfs tmpfs /tmp && echo mounted")
	probe.Dir = "/"
	out, err := proc.Output(probe)
	switch {
	case err == nil && strings.Contains(string(out), "mounted"):
		return nil
	case ctx.Err() != nil:
		return ctx.Err()
	case os.Geteuid() == 0:
		return errors.New("cannot make a private mount namespace, even as root; in a container, grant CAP_SYS_ADMIN (docker run --privileged)")
	}
	return fmt.Errorf("cannot build as a plain user, because user namespaces are denied here: %s; or build with sudo", userNamespaceRemedy(os.ReadFile, userName()))
}

func userName() string {
	if u, err := user.Current(); err == nil {
		return u.Username
	}
	return strconv.Itoa(os.Geteuid())
}

// userNamespaceRemedy finds which of the usual obstacles this host has.
func userNamespaceRemedy(read func(string) ([]byte, error), name string) string {
	sysctl := func(key string) string {
		value, _ := read("/proc/sys/" + strings.ReplaceAll(key, ".", "/"))
		return strings.TrimSpace(string(value))
	}
	for _, s := range []struct{ key, bad, good string }{
		{"kernel.unprivileged_userns_clone", "0", "1"},
		{"user.max_user_namespaces", "0", "15000"},
	} {
		if sysctl(s.key) == s.bad {
			return fmt.Sprintf("run 'sudo sysctl -w %s=%s'", s.key, s.good)
		}
	}
	for _, file := range []string{"/etc/subuid", "/etc/subgid"} {
		if ranges, _ := read(file); !strings.Contains("\n"+string(ranges), "\n"+name+":") {
			return fmt.Sprintf("%s has no range for you, so run 'sudo usermod --add-subuids 1000000-1065535 --add-subgids 1000000-1065535 %s'", file, name)
		}
	}
	// This one comes last: it is on by default, yet usually lets mmdebstrap through.
	if sysctl("kernel.apparmor_restrict_unprivileged_userns") == "1" {
		return "run 'sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0'"
	}
	return "in a container, allow them (docker run --privileged)"
}
