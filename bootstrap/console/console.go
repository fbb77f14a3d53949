// Package console decides what a person at the machine sees, and whether they
// are logged in without being asked.
package console

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/routerd-iso/routerd-iso/bootstrap/status"
)

const (
	// gettyEnv is read by the drop-ins of getty@ and serial-getty@.
	gettyEnv   = "run/routerd-bootstrap/getty.env"
	issueFile  = "etc/issue.d/50-routerd-bootstrap.issue"
	motdFile   = "run/motd.d/50-routerd-bootstrap"
	reloadFile = "run/agetty.reload"
	// writeLimit gives up on a serial line that flow control has stopped.
	writeLimit = 3 * time.Second
)

// Console stands for the consoles of the machine at Root.
type Console struct{ Root string }

// SetAutologin says whether gettys started from now on log root in, and
// reports whether that is a change.
func (c Console) SetAutologin(on bool) (changed bool, err error) {
	if on {
		_, missing := os.Stat(filepath.Join(c.Root, gettyEnv))
		return missing != nil, c.write(gettyEnv, "AUTOLOGIN=--autologin root\n")
	}
	if err = os.Remove(filepath.Join(c.Root, gettyEnv)); errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return true, err
}

// SetBanner shows the verdict above the login prompt, and the whole status after a login.
func (c Console) SetBanner(s status.Status) error {
	// agetty expands backslashes.
	issue := "Bootstrap: " + strings.ReplaceAll(s.Summary(), `\`, `\\`) + "\n\n"
	return errors.Join(c.write(issueFile, issue), c.write(motdFile, "\n"+s.Text()+"\n"))
}

// Announce prints a line on every console, and has a waiting login prompt drawn again below it.
func (c Console) Announce(line string) {
	active, _ := os.ReadFile(filepath.Join(c.Root, "sys/class/tty/console/active"))
	for _, name := range strings.Fields(string(active)) {
		// A console that is listed may still have no hardware behind it.
		tty, err := os.OpenFile(filepath.Join(c.Root, "dev", name), os.O_WRONLY|os.O_APPEND|unix.O_NOCTTY|unix.O_NONBLOCK, 0)
		if err != nil {
			continue
		}
		_ = tty.SetWriteDeadline(time.Now().Add(writeLimit))
		_, _ = tty.WriteString("\r\n" + line + "\r\n")
		tty.Close()
	}
	now := time.Now()
	_ = os.Chtimes(filepath.Join(c.Root, reloadFile), now, now) // It is absent until a getty waits.
}

func (c Console) write(name, text string) error {
	path := filepath.Join(c.Root, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return os.WriteFile(path, []byte(text), 0o644)
}
