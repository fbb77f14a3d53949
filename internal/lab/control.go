package lab

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/routerd-iso/routerd-iso/builder/vm"
)

// Action is something that a running lab does to a node.
type Action string

// The actions.
const (
	Exec     Action = "exec"
	PowerOn  Action = "power on"
	PowerOff Action = "power off"
	LinkUp   Action = "link up"
	LinkDown Action = "link down"
)

// Request is the one message that a connection to the control socket carries.
type Request struct {
	Action Action
	Node   string
	// Command is for Exec, and Link for LinkUp and LinkDown.
	Command []string
	Link    string
}

type response struct {
	Result vm.Result
	Error  string
}

// Send has the running lab carry out a request. The result is that of an Exec.
func Send(ctx context.Context, request Request) (vm.Result, error) {
	dir, err := locate(ctx)
	if err != nil {
		return vm.Result{}, err
	}
	conn, err := dial(ctx, dir)
	if err != nil {
		return vm.Result{}, fmt.Errorf("cannot reach the lab: %w", err)
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.SetDeadline(time.Now()) })()
	var r response
	if err = json.NewEncoder(conn).Encode(request); err == nil {
		err = json.NewDecoder(conn).Decode(&r)
	}
	switch {
	case err != nil && ctx.Err() != nil:
		return r.Result, fmt.Errorf("%s: %w", request.Node, context.Cause(ctx))
	case err != nil:
		return r.Result, errors.New("the lab ended before it answered")
	case r.Error != "":
		return r.Result, errors.New(r.Error)
	}
	return r.Result, nil
}

func (l *Lab) listen(ctx context.Context, dir *Dir) error {
	listener, err := withSocket(dir.Path, func(path string) (*net.UnixListener, error) {
		return net.ListenUnix("unix", &net.UnixAddr{Name: path})
	})
	if err != nil {
		return fmt.Errorf("cannot open the lab's socket: %w", err)
	}
	// By then its name would mean another folder, or none.
	listener.SetUnlinkOnClose(false)
	l.closers = append(l.closers, listener)
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go l.answer(ctx, conn)
		}
	}()
	return nil
}

func (l *Lab) answer(ctx context.Context, conn net.Conn) {
	defer conn.Close()
	var request Request
	requests := json.NewDecoder(conn)
	if requests.Decode(&request) != nil {
		return
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		// Nothing more comes but the caller's hanging up.
		_, _ = requests.Token()
		cancel()
	}()
	var r response
	n, err := l.find(request.Node)
	if err != nil {
		r.Error = err.Error()
	} else if r.Result, err = n.do(ctx, request); err != nil {
		r.Error = n.Hostname + ": " + err.Error()
	}
	_ = json.NewEncoder(conn).Encode(r) // It fails only if the caller is gone.
}

func (n *node) do(ctx context.Context, request Request) (result vm.Result, err error) {
	switch request.Action {
	case Exec:
		result, err = n.exec(ctx, request.Command)
	case PowerOn:
		err = n.powerOn()
	case PowerOff:
		n.powerOff()
	case LinkUp, LinkDown:
		err = n.setLink(ctx, request.Link, request.Action == LinkUp)
	default:
		err = fmt.Errorf("cannot %s: the lab was started by another release", request.Action)
	}
	if errors.Is(err, vm.ErrStopped) {
		err = fmt.Errorf("the node is off; 'routerd-iso lab power %s on' starts it", n.Hostname)
	}
	return result, err
}
