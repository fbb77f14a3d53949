package lab

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/routerd-iso/routerd-iso/bootstrap/status"
	"github.com/routerd-iso/routerd-iso/builder/vm"
)

// node is a member of the fleet, and its machine, which is new at each power-on.
type node struct {
	member
	opts vm.Options
	// life ends with the lab, where a request's context ends with the request.
	life context.Context
	// judged holds the ids of the boots that were seen to have their verdict.
	judged sync.Map

	mu      sync.Mutex
	machine *vm.Machine
	// pulled holds the cards that have no carrier.
	pulled map[int]bool
}

func (n *node) current() *vm.Machine {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.machine
}

// powerOn does nothing to a node that is on.
func (n *node) powerOn() error {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.machine != nil && n.machine.IsOn() {
		return nil
	}
	machine, err := vm.Start(n.life, n.opts)
	if err != nil {
		return err
	}
	n.machine = machine
	for card := range n.pulled {
		err = errors.Join(err, machine.SetCarrier(n.life, card, false))
	}
	return err
}

func (n *node) powerOff() { n.current().PowerCut() }

// setLink pulls or plugs every card that the node has on a link.
func (n *node) setLink(ctx context.Context, link string, up bool) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	found := false
	for card, name := range n.Links {
		if !strings.EqualFold(name, link) {
			continue
		}
		if found, n.pulled[card] = true, true; up {
			delete(n.pulled, card)
		}
		if err := n.machine.SetCarrier(ctx, card, up); err != nil && !errors.Is(err, vm.ErrStopped) {
			return err
		}
	}
	if !found {
		return fmt.Errorf("there is no link %q: the node has %s", link, strings.Join(n.Links, ", "))
	}
	return nil
}

func (n *node) verdict(ctx context.Context) (Verdict, error) {
	machine, v := n.current(), Verdict{Node: n.Hostname}
	result, err := machine.WaitBootstrap(ctx)
	if err == nil {
		v.Status, err = status.Parse(result.Stdout)
	}
	if err != nil {
		if tail := machine.Console.Tail(15); tail != "" {
			err = fmt.Errorf("%w; the console ended with:\n%s", err, tail)
		}
		return v, fmt.Errorf("%s has no verdict: %w", n.Hostname, err)
	}
	v.SSH, _ = machine.Forwarded(ctx, sshPort) // A node that is not on wan has none.
	return v, nil
}
