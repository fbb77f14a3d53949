package deploy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/routerd-iso/routerd-iso/bootstrap/status"
	"github.com/routerd-iso/routerd-iso/internal/pve"
)

type runner struct{ Options }

// run leaves the restarts for last, when every other node is known to be ok. So a bad
// image takes down one router, however often the run is cut off and repeated.
func (r runner) run(ctx context.Context, plan *Plan) error {
	for _, u := range plan.Uploads {
		if err := r.upload(ctx, u); err != nil {
			return fmt.Errorf("cannot upload %s to %s: %w", u.Volume, u.Host, err)
		}
	}
	for _, step := range []func(context.Context, *Node) error{r.prepare, r.start, r.judge, r.restart} {
		for _, n := range plan.Nodes {
			if err := step(ctx, n); err != nil {
				return fmt.Errorf("stopped at %s: %w", n.Hostname, err)
			}
		}
	}
	return nil
}

func (r runner) sayf(n *Node, format string, args ...any) {
	fmt.Fprintf(r.Progress, "%s: %s\n", n.Hostname, fmt.Sprintf(format, args...))
}

func (r runner) upload(ctx context.Context, u *Upload) error {
	content, err := u.file.open()
	if err != nil {
		return err
	}
	defer content.Close()
	fmt.Fprintf(r.Progress, "uploading %s to %s\n", u.Volume, u.Host)
	err = r.Client.Upload(ctx, u.request, content)
	u.Done = err == nil
	return err
}

// prepare creates or changes a VM that is not running.
func (r runner) prepare(ctx context.Context, n *Node) (err error) {
	switch {
	case n.Done || n.Running:
		return nil
	case n.Action == Create:
		err = r.Client.Create(ctx, n.vm(), n.Set)
	default:
		// The uploads have taken time.
		if n.Running, err = r.Client.Running(ctx, n.vm()); err == nil && n.Running {
			err = errors.New("it has been started since the plan was made")
		} else if err == nil {
			err = r.Client.Set(ctx, n.vm(), n.Set, n.config["digest"])
		}
	}
	if err != nil && strings.Contains(err.Error(), "already exists") {
		return fmt.Errorf("cannot create VM %d: %w; if it is this node's, the token lacks VM.Audit on it", n.VMID, err)
	} else if err != nil {
		return fmt.Errorf("cannot %s VM %d: %w", n.Action, n.VMID, err)
	}
	n.Done = true
	r.sayf(n, "%sd VM %d on %s", n.Action, n.VMID, n.Host)
	return nil
}

func (r runner) start(ctx context.Context, n *Node) error {
	if !r.Start || n.Running {
		return nil
	}
	if err := r.Client.Start(ctx, n.vm()); err != nil {
		return fmt.Errorf("cannot start VM %d: %w", n.VMID, err)
	}
	n.Running = true
	r.sayf(n, "started")
	return nil
}

// notOK is a verdict, or the lack of one, and no fault of the connection.
type notOK string

func (e notOK) Error() string { return string(e) }

// judge waits for the verdict of a node that has what it should.
func (r runner) judge(ctx context.Context, n *Node) error {
	if !r.Start || !n.Done {
		return nil
	}
	err := r.await(ctx, n, r.Timeout)
	if err == nil {
		r.sayf(n, "ok")
	}
	return err
}

func (r runner) await(ctx context.Context, n *Node, patience time.Duration) error {
	for start := time.Now(); ; {
		data, err := r.Client.ReadFile(ctx, n.vm(), status.Path)
		// Until the guest's agent runs, and has the file, Proxmox answers 500.
		if refusal, ok := errors.AsType[*pve.Error](err); err != nil && (!ok || refusal.Status < http.StatusInternalServerError) {
			return fmt.Errorf("cannot read its verdict: %w", err)
		}
		s, _ := status.Parse(data) // Then it has not finished.
		switch n.Result = string(s.Result); {
		case s.Finished && !strings.EqualFold(firstLabel(s.Hostname), firstLabel(n.Hostname)):
			return notOK(fmt.Sprintf("it has come up as %q, and so has not read its seed", s.Hostname))
		case s.Finished && s.Result == status.OK:
			return nil
		case s.Finished:
			return notOK("it is not ok: " + status.Printable(s.Line()))
		case time.Since(start) >= patience:
			return notOK(fmt.Sprintf("it has given no verdict within %v: %v", patience, cmp.Or(err, errors.New("it is still booting"))))
		}
		if err := r.Client.Pause(ctx); err != nil {
			return err
		}
	}
}

// restart changes a running VM. One that was ok, and then is not, gets back what it had.
func (r runner) restart(ctx context.Context, n *Node) error {
	if n.Done || n.Action != Change {
		return nil
	}
	before := r.await(ctx, n, 0)
	if _, judged := errors.AsType[notOK](before); before != nil && !judged {
		return before
	}
	changed, failure := r.swap(ctx, n, n.Set, n.config["digest"])
	if n.Done = changed; !changed {
		return failure
	}
	// A VM that does not start always goes back.
	if failure == nil {
		failure = r.judge(ctx, n)
		if _, judged := errors.AsType[notOK](failure); !judged || before != nil {
			return failure
		}
	}
	r.sayf(n, "going back, as %v", failure)
	old := pve.Config{}
	for key, value := range n.Set {
		// A new state disk stays: detached, it would be left over.
		if !hasOption(value, stateSerial) {
			old[key] = n.config[key]
		}
	}
	config, err := r.Client.Config(ctx, n.vm())
	if err == nil && len(old) > 0 {
		if _, err = r.swap(ctx, n, old, config["digest"]); err == nil {
			n.Done, err = false, r.await(ctx, n, r.Timeout)
		}
	}
	if err != nil {
		return fmt.Errorf("%w; and on going back: %w", failure, err)
	}
	return fmt.Errorf("%w; it has gone back, and is ok", failure)
}

// swap starts the VM again even if the change is refused, or the run is interrupted.
func (r runner) swap(ctx context.Context, n *Node, changes pve.Config, digest string) (changed bool, err error) {
	if err := context.Cause(ctx); err != nil {
		return false, err
	}
	ctx = context.WithoutCancel(ctx)
	if n.Running, err = r.Client.Running(ctx, n.vm()); err == nil && n.Running {
		r.sayf(n, "stopping")
		err = r.Client.Stop(ctx, n.vm())
	}
	if n.Running = false; err != nil {
		err = fmt.Errorf("cannot stop VM %d: %w", n.VMID, err)
		n.Running, _ = r.Client.Running(ctx, n.vm()) // Then the next run starts it.
	} else if err = r.Client.Set(ctx, n.vm(), changes, digest); err != nil {
		err = fmt.Errorf("cannot change VM %d: %w", n.VMID, err)
	}
	return err == nil, errors.Join(err, r.start(ctx, n))
}
