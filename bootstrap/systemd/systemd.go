// Package systemd is the little that the bootstrap says to the service manager.
// It runs systemctl, because a D-Bus library would wait for the bus to start.
package systemd

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"
	"time"
)

// commandLimit is longer than systemd gives a service to start.
const commandLimit = 100 * time.Second

// Runner runs a program to its end. Tests put a recorder in its place.
type Runner func(ctx context.Context, program string, args ...string) error

// Run is the Runner of a real node.
func Run(ctx context.Context, program string, args ...string) error {
	ctx, cancel := context.WithTimeout(ctx, commandLimit)
	defer cancel()
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.WaitDelay = time.Second
	if out, err := cmd.CombinedOutput(); err != nil {
		first, _, _ := bytes.Cut(bytes.TrimSpace(out), []byte("\n"))
		return fmt.Errorf("%s %s: %w: %s", program, strings.Join(args, " "), err, first)
	}
	return nil
}

// Notifier returns a function that sends a message of sd_notify(3). It takes
// the socket's name out of the environment, so that no script inherits it.
func Notifier() func(message string) {
	socket := os.Getenv("NOTIFY_SOCKET")
	os.Unsetenv("NOTIFY_SOCKET")
	return func(message string) {
		// Without a manager there is nobody to tell.
		if conn, err := net.Dial("unixgram", socket); err == nil {
			defer conn.Close()
			_, _ = conn.Write([]byte(message))
		}
	}
}
