// Package lab boots a fleet in QEMU, on cables that lead nowhere else, and lets
// other processes of the same user run commands on its nodes.
package lab

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/routerd-iso/routerd-iso/bootstrap/status"
	"github.com/routerd-iso/routerd-iso/builder/vm"
)

// Options describe a lab.
type Options struct {
	// Fleet is a folder that fleet.Write has written.
	Fleet string
	// Only names the nodes to boot. The default is all of them.
	Only []string
	// Machine is what every node has in common: the image, memory and the like.
	Machine vm.Options
	// ConsoleLogs, if set, is a folder that gets a file for each node's console.
	ConsoleLogs string
	// WebPort, if set, is a port on loopback whose server answers the nodes, instead of the lab's own.
	WebPort int
}

// Lab is a running fleet.
type Lab struct {
	nodes   []*node
	closers []io.Closer
}

// Start powers every node on, and takes requests in dir. The nodes run until
// Close is called, ctx ends or this process dies.
func Start(ctx context.Context, dir *Dir, opts Options) (*Lab, error) {
	l := new(Lab)
	if err := l.start(ctx, dir, opts); err != nil {
		l.Close()
		return nil, err
	}
	return l, nil
}

func (l *Lab) start(ctx context.Context, dir *Dir, opts Options) error {
	members, err := readMembers(opts)
	if err != nil {
		return err
	}
	if opts.WebPort != 0 {
		opts.Machine.Handler = forwardTo(opts.WebPort)
	} else if opts.Machine.Handler, err = l.serve(opts.Fleet, opts.Machine.Notes); err != nil {
		return err
	}
	cables := cables{}
	for _, m := range members {
		n := &node{member: m, life: ctx, pulled: map[int]bool{}}
		if n.opts, err = m.machine(ctx, opts, dir.Path, cables); err != nil {
			return fmt.Errorf("%s: %w", m.Hostname, err)
		}
		if n.opts.Console, err = l.consoleLog(opts.ConsoleLogs, m.Hostname); err != nil {
			return fmt.Errorf("cannot write the console log: %w", err)
		}
		if err := n.powerOn(); err != nil {
			return fmt.Errorf("%s: %w", m.Hostname, err)
		}
		// What there is to say about the host has now been said.
		l.nodes, n.opts.Notes, opts.Machine.Notes = append(l.nodes, n), nil, nil
	}
	return l.listen(ctx, dir)
}

func (l *Lab) consoleLog(folder, hostname string) (io.Writer, error) {
	if folder == "" {
		return io.Discard, nil
	}
	if err := os.MkdirAll(folder, 0o755); err != nil {
		return nil, err
	}
	log, err := os.OpenFile(filepath.Join(folder, hostname+".log"), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return nil, err
	}
	l.closers = append(l.closers, log)
	return log, nil
}

// Verdict is how a node's boot went.
type Verdict struct {
	Node   string
	Status status.Status
	// SSH is the loopback address that leads to the node's port 22, if it is on wan.
	SSH string
}

// Wait returns every node's verdict, in the order of their names.
func (l *Lab) Wait(ctx context.Context) ([]Verdict, error) {
	verdicts := make([]Verdict, len(l.nodes))
	group, ctx := errgroup.WithContext(ctx)
	for i, n := range l.nodes {
		group.Go(func() (err error) {
			verdicts[i], err = n.verdict(ctx)
			return err
		})
	}
	return verdicts, group.Wait()
}

// Close cuts every node's power.
func (l *Lab) Close() {
	for _, n := range l.nodes {
		n.powerOff()
	}
	for _, closer := range l.closers {
		closer.Close()
	}
}

func (l *Lab) find(name string) (*node, error) {
	var names []string
	for _, n := range l.nodes {
		if strings.EqualFold(n.Hostname, name) {
			return n, nil
		}
		names = append(names, n.Hostname)
	}
	return nil, fmt.Errorf("the lab has no node %q: it has %s", name, strings.Join(names, ", "))
}
