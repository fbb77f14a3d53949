package lab

import (
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
)

// Env is the variable that names a running lab's Dir.
const Env = "ROUTERD_ISO_LAB"

const (
	dirPrefix  = "routerd-iso-lab-"
	socketName = "control"
)

// Dir is a lab's private folder: its control socket, state disks and secrets.
type Dir struct {
	Path    string
	janitor *exec.Cmd
	alive   io.Closer
}

// NewDir makes a folder that is removed when this process ends, even by kill -9:
// a janitor waits for a pipe to close.
func NewDir() (d *Dir, err error) {
	d = new(Dir)
	if d.Path, err = os.MkdirTemp("", dirPrefix); err != nil {
		return nil, fmt.Errorf("cannot make the lab's folder: %w", err)
	}
	d.Path, _ = filepath.Abs(d.Path)
	d.janitor = exec.Command("/bin/sh", "-c", `trap '' HUP INT TERM; read -r _; exec rm -rf -- "$1"`, "sh", d.Path)
	d.janitor.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if d.alive, err = d.janitor.StdinPipe(); err == nil {
		err = d.janitor.Start()
	}
	if err != nil {
		_ = os.Remove(d.Path)
		return nil, fmt.Errorf("cannot arrange to remove the lab's folder: %w", err)
	}
	return d, nil
}

// Remove returns when the folder is gone.
func (d *Dir) Remove() {
	d.alive.Close()
	_ = d.janitor.Wait()
}

// withSocket passes on a name for the socket in dir. It goes through a descriptor,
// as a socket's own path may have only 107 bytes.
func withSocket[T any](dir string, use func(path string) (T, error)) (result T, err error) {
	f, err := os.Open(dir)
	if err != nil {
		return result, err
	}
	defer f.Close()
	if info, err := f.Stat(); err != nil || int(info.Sys().(*syscall.Stat_t).Uid) != os.Geteuid() {
		return result, fmt.Errorf("%s is another user's", dir)
	}
	return use(fmt.Sprintf("/proc/self/fd/%d/%s", f.Fd(), socketName))
}

func dial(ctx context.Context, dir string) (net.Conn, error) {
	return withSocket(dir, func(path string) (net.Conn, error) { return new(net.Dialer).DialContext(ctx, "unix", path) })
}

// locate returns the folder of the lab that Env names, else of this user's only one.
func locate(ctx context.Context) (string, error) {
	if dir := os.Getenv(Env); dir != "" {
		if !answers(ctx, dir) {
			return "", fmt.Errorf("cannot find the lab that %s names: none is running in %s", Env, dir)
		}
		return dir, nil
	}
	var running []string
	entries, _ := os.ReadDir(os.TempDir())
	for _, entry := range entries {
		if dir := filepath.Join(os.TempDir(), entry.Name()); entry.IsDir() && strings.HasPrefix(entry.Name(), dirPrefix) && answers(ctx, dir) {
			running = append(running, dir)
		}
	}
	switch len(running) {
	case 0:
		return "", fmt.Errorf("cannot find a running lab: start one with 'routerd-iso lab FLEET.yaml --image FILE', or set %s as it says", Env)
	case 1:
		return running[0], nil
	}
	return "", fmt.Errorf("cannot tell which lab is meant: set %s to one of %s", Env, strings.Join(running, ", "))
}

func answers(ctx context.Context, dir string) bool {
	conn, err := dial(ctx, dir)
	return err == nil && conn.Close() == nil
}
