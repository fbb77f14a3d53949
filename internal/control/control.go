// Package control carries the operator's requests to the node's loop, over a socket that only root can open.
package control

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/routerd-iso/routerd-iso/bootstrap/bundle"
	"github.com/routerd-iso/routerd-iso/bootstrap/status"
	"github.com/routerd-iso/routerd-iso/internal/upgrade"
)

const (
	// socket has a folder of its own, which is private before the socket exists.
	socket = "run/routerd-bootstrap/control/socket"
	// maxRequest has room for the largest bundle in base64.
	maxRequest = 2 * bundle.MaxSize
)

// Verb is the kind of a request.
type Verb string

// The verbs, which are the commands of routerd-bootstrap.
const (
	Apply    Verb = "apply"
	Confirm  Verb = "confirm"
	Rollback Verb = "rollback"
	Refresh  Verb = "refresh"
	Upgrade  Verb = "upgrade"
	// Carry is the part of install that writes the node's identity and config.
	Carry Verb = "carry"
)

// Request is one command.
type Request struct {
	Verb Verb
	// Bundle and ConfirmWithin are for Apply, and Force is for Refresh.
	Bundle        bundle.Bundle
	ConfirmWithin time.Duration
	Force         bool
	// OfImage turns a Rollback from the config to the image.
	OfImage bool
	// Image, Reboot and ProveWithin are for Upgrade.
	Image       upgrade.Request
	Reboot      bool
	ProveWithin time.Duration
	// Dir is where Carry finds the new state filesystem. With none, it only checks that it could.
	Dir string
}

// Reply is a refusal, or else the verdict that followed.
type Reply struct {
	Refusal string
	Status  status.Status
	// Took says that the node now runs what was asked for.
	Took bool
	// Staged answers an Upgrade.
	Staged upgrade.Result
}

// Serve answers requests on the machine at root until ctx ends. A request is carried
// out even if its sender goes away, as it may when a change cuts its connection.
func Serve(ctx context.Context, root string, answer func(Request) Reply) error {
	path := filepath.Join(root, socket)
	if err := errors.Join(os.RemoveAll(path), os.MkdirAll(filepath.Dir(path), 0o700)); err != nil {
		return err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "unix", path)
	if err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() { listener.Close() })()
	var all sync.WaitGroup
	defer all.Wait()
	for {
		conn, err := listener.Accept()
		if err != nil {
			return err
		}
		all.Go(func() {
			defer conn.Close()
			_ = conn.SetReadDeadline(time.Now().Add(time.Minute))
			var request Request
			if json.NewDecoder(io.LimitReader(conn, maxRequest)).Decode(&request) == nil {
				_ = json.NewEncoder(conn).Encode(answer(request))
			}
		})
	}
}

// Send waits for the verdict. A refusal is an error.
func Send(ctx context.Context, root string, request Request) (reply Reply, err error) {
	conn, err := new(net.Dialer).DialContext(ctx, "unix", filepath.Join(root, socket))
	if errors.Is(err, fs.ErrPermission) {
		return reply, errors.New("only root may do that")
	} else if err != nil {
		return reply, errors.New("the bootstrap is not listening; see systemctl status routerd-bootstrap")
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	if err = json.NewEncoder(conn).Encode(request); err == nil {
		err = json.NewDecoder(conn).Decode(&reply)
	}
	switch {
	case err != nil:
		return reply, fmt.Errorf("no verdict came; see routerd-bootstrap status: %w", err)
	case reply.Refusal != "":
		return reply, errors.New(reply.Refusal)
	}
	return reply, nil
}
