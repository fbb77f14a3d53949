package page

import (
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/routerd-iso/routerd-iso/internal/monitor"
)

// pageSize keeps the page quick with any number of nodes.
const pageSize = 100

// Query is the part of the page's address after "?".
type Query struct {
	Node  string
	Words string
	State monitor.State
	// Number counts the pages of the list from 1.
	Number int
}

// ParseQuery passes over what it does not understand.
func ParseQuery(values url.Values) Query {
	q := Query{Node: values.Get("node"), Words: strings.TrimSpace(values.Get("q"))}
	if state := monitor.State(values.Get("state")); slices.Contains(monitor.States, state) {
		q.State = state
	}
	q.Number, _ = strconv.Atoi(values.Get("page"))
	return q
}

func (q Query) link(state monitor.State, number int) string {
	values := url.Values{}
	if q.Words != "" {
		values.Set("q", q.Words)
	}
	if state != "" {
		values.Set("state", string(state))
	}
	if number > 1 {
		values.Set("page", strconv.Itoa(number))
	}
	return "?" + values.Encode()
}

func (q Query) excludes(n monitor.Node) bool {
	if q.State != "" && n.State != q.State {
		return true
	}
	if q.Words == "" {
		return false
	}
	text := searchable(n)
	return slices.ContainsFunc(strings.Fields(strings.ToLower(q.Words)), func(word string) bool { return !strings.Contains(text, word) })
}

func searchable(n monitor.Node) string {
	parts := append(n.Notes(), n.Hostname, string(n.State))
	for _, p := range n.Pairs() {
		parts = append(parts, p.Short(p.Running), p.Short(p.Wanted))
	}
	for _, p := range n.Problems {
		parts = append(parts, p.Code, p.Message)
	}
	for _, a := range n.Addresses {
		parts = append(parts, a.Address)
	}
	return strings.ToLower(strings.Join(parts, " "))
}

// List is one page of the nodes that the query asks for.
type List struct {
	Nodes              []monitor.Node
	First, Last, Total int
	// Previous and Next are links, or "".
	Previous, Next string
}

// List filters the fleet.
func (p Page) List() List {
	q := p.Query
	nodes := slices.DeleteFunc(slices.Clone(p.Fleet.Nodes), q.excludes)
	pages := max(1, (len(nodes)+pageSize-1)/pageSize)
	number := min(max(q.Number, 1), pages)
	l := List{First: (number-1)*pageSize + 1, Last: min(number*pageSize, len(nodes)), Total: len(nodes)}
	l.Nodes = nodes[l.First-1 : l.Last]
	if number > 1 {
		l.Previous = q.link(q.State, number-1)
	}
	if number < pages {
		l.Next = q.link(q.State, number+1)
	}
	return l
}

// Share is one state's part of the summary.
type Share struct {
	State  monitor.State
	Count  int
	Chosen bool
	// Link filters by the state, or stops doing so.
	Link string
	// Left and Width place it in the bar.
	Left, Width string
}

// Shares sums up the whole fleet, whatever the filter.
func (p Page) Shares() (shares []Share) {
	// One failed node among ten thousand still gets a sliver that can be seen.
	weight := func(count int) float64 {
		return max(float64(count), float64(min(count, 1)*len(p.Fleet.Nodes))/100)
	}
	var whole, left float64
	for _, count := range p.Fleet.Summary {
		whole += weight(count)
	}
	percent := func(part float64) string { return fmt.Sprintf("%.2f%%", 100*part/max(whole, 1)) }
	for _, state := range monitor.States {
		count := p.Fleet.Summary[state]
		s := Share{state, count, state == p.Query.State, p.Query.link(state, 1), percent(left), percent(weight(count))}
		if s.Chosen {
			s.Link = p.All()
		}
		shares, left = append(shares, s), left+weight(count)
	}
	return shares
}

// All links to the nodes of every state.
func (p Page) All() string { return p.Query.link("", 1) }

// Troubled counts the nodes that someone should look at.
func (p Page) Troubled() int {
	return p.Fleet.Summary[monitor.Failed] + p.Fleet.Summary[monitor.Silent] + p.Fleet.Summary[monitor.Degraded]
}
