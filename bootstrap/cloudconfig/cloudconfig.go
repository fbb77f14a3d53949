// Package cloudconfig does what the cloud-config keys of user-data ask: users,
// keys, passwords, files, commands and packages.
//
// A failure costs only its own item. Problems name an item by its key and
// number, never by its content, and what programs print goes to a file that only
// root can read.
package cloudconfig

import (
	"cmp"
	"context"
	"errors"
	"io"
	"path/filepath"
	"syscall"
	"time"

	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/userdata"
)

const (
	workDir    = "/var/lib/routerd-bootstrap"
	outputPath = workDir + "/output.log"
)

const defaultLateLimit = 15 * time.Minute

// Applier applies one document to one machine. Its steps need not share a
// process.
type Applier struct {
	// Root is the folder that stands for the machine's "/".
	Root string
	// Run starts programs on that machine. If it is nil, Root must be "/".
	Run Runner
	// Config may be nil.
	Config *userdata.Config
	// LoginUser is the image's login user, whom Config may rename.
	LoginUser string
	// Keys are the login user's authorized keys from every source.
	Keys       []string
	Hostname   string
	InstanceID string
	// Console shows generated passwords. If it is nil, /dev/console does.
	Console io.Writer
	// BootLimit bounds bootcmd: 1 minute if zero. LateLimit bounds the packages,
	// runcmd and each script: 15 minutes if zero.
	BootLimit, LateLimit time.Duration
}

// step is one call's view of an Applier, and what has gone wrong so far.
type step struct {
	*Applier
	config   userdata.Config
	problems diag.List
}

func (a *Applier) begin() *step {
	s := &step{Applier: a}
	if a.Config != nil {
		s.config = *a.Config
	}
	return s
}

// Login lets the operator in: the login user, its keys, sshd's password setting
// and /etc/hosts. It may be called again when more is known, and then withdraws
// the keys that are no longer given. For root with keys it starts no program.
func (a *Applier) Login(ctx context.Context) diag.List {
	s := a.begin()
	s.setUpLogin(ctx)
	s.setPasswordAuth(ctx)
	s.writeHosts()
	return s.problems
}

// Early does what comes before the router's config: bootcmd, write_files,
// users, passwords and the time zone. Login must have run.
func (a *Applier) Early(ctx context.Context) diag.List {
	s := a.begin()
	s.runCommands(ctx, "bootcmd", s.config.BootCmd, cmp.Or(a.BootLimit, time.Minute))
	s.writeFiles(ctx, beforeUsers)
	s.createUsers(ctx)
	s.writeFiles(ctx, afterUsers)
	s.authorizeUsers()
	s.setPasswords(ctx)
	s.setTimezone()
	return s.problems
}

// Packages installs the packages. It may be called again after a failure.
func (a *Applier) Packages(ctx context.Context) diag.List {
	s := a.begin()
	s.installPackages(ctx, cmp.Or(a.LateLimit, defaultLateLimit))
	return s.problems
}

// Late does what comes after the packages: deferred files, runcmd and scripts.
func (a *Applier) Late(ctx context.Context) diag.List {
	s := a.begin()
	limit := cmp.Or(a.LateLimit, defaultLateLimit)
	s.writeFiles(ctx, afterPackages)
	s.runCommands(ctx, "runcmd", s.config.RunCmd, limit)
	s.runScripts(ctx, limit)
	return s.problems
}

func (s *step) path(name string) string { return filepath.Join(s.Root, name) }

// report records that action failed, if err says so. Of a system error it gives
// only the cause, since the path may come from the document.
func (s *step) report(code, action string, err error) {
	if err == nil {
		return
	}
	var (
		errno syscall.Errno
		ran   *runError
		hint  string
	)
	if errors.As(err, &ran) {
		hint = "its output is in " + outputPath
	} else if errors.As(err, &errno) {
		err = errno
	}
	s.problems = append(s.problems, diag.Errorf(code, "cannot %s: %v", action, err).WithHint("%s", hint))
}
