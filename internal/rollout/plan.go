package rollout

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/routerd-iso/routerd-iso/internal/fleetdir"
)

// Batch is a number of nodes, or a share of those that have a staged order.
type Batch struct {
	N       int
	Percent bool
}

// ParseBatch reads "10" or "25%".
func ParseBatch(text string) (Batch, error) {
	digits, percent := strings.CutSuffix(strings.TrimSpace(text), "%")
	n, err := strconv.Atoi(strings.TrimSpace(digits))
	if err != nil || n < 1 || percent && n > 100 {
		return Batch{}, errors.New("write a number of nodes such as 10, or a share from 1% to 100%")
	}
	return Batch{n, percent}, nil
}

func (b Batch) of(total int) int {
	if b.Percent {
		return max(1, (total*b.N+99)/100)
	}
	return max(1, b.N)
}

// plan starts with the nodes that an earlier run has published to. They are no
// canaries, as another change may have been staged for the others since.
func plan(f *folder, opts Options) (waves [][]*Node, all []*Node, err error) {
	for _, name := range slices.Concat(opts.First, opts.Skip) {
		if !slices.ContainsFunc(f.manifest, func(n fleetdir.Node) bool { return strings.EqualFold(n.Hostname, name) }) {
			return nil, nil, fmt.Errorf("cannot find the node %q in the fleet", name)
		}
	}
	groups := map[State][]*Node{}
	for _, n := range f.staged {
		if n.place(opts.Skip) < len(opts.Skip) {
			n.State = Skipped
		}
		groups[n.State] = append(groups[n.State], n)
	}
	held := groups[Staged]
	slices.SortStableFunc(held, func(a, b *Node) int { return a.place(opts.First) - b.place(opts.First) })
	canaries := min(opts.Canary, len(held))
	waves = slices.AppendSeq([][]*Node{groups[Published], held[:canaries]}, slices.Chunk(held[canaries:], opts.Batch.of(len(f.staged))))
	waves = slices.DeleteFunc(waves, func(wave []*Node) bool { return len(wave) == 0 })
	for i, wave := range waves {
		for _, n := range wave {
			n.Wave = i + 1
		}
	}
	return waves, slices.Concat(append(slices.Clip(waves), groups[Skipped])...), nil
}

// place is the node's index among hostnames, or their number if it is not one of them.
func (n *Node) place(hostnames []string) int {
	if i := slices.IndexFunc(hostnames, func(name string) bool { return strings.EqualFold(n.Hostname, name) }); i >= 0 {
		return i
	}
	return len(hostnames)
}

// names lists the first few nodes.
func names(nodes []*Node) string {
	const most = 10
	var words []string
	for _, n := range nodes[:min(len(nodes), most)] {
		words = append(words, n.Hostname)
	}
	if len(nodes) > most {
		words = append(words, fmt.Sprintf("and %d more", len(nodes)-most))
	}
	return strings.Join(words, " ")
}
