package monitor

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/routerd-iso/routerd-iso/bootstrap/status"
)

// Print writes a row for each node, with its problems below it, and then the summary.
func (f Fleet) Print(w io.Writer) error {
	rows, now := [][]string{{"NODE", "STATE", "LAST REPORT", "ORDER", "CONFIG", "RELEASE", "NOTES"}}, time.Now()
	for _, n := range f.Nodes {
		rows = append(rows, n.row(now))
	}
	out := bufio.NewWriter(w)
	for i, line := range align(rows) {
		fmt.Fprintln(out, status.Printable(line))
		if i > 0 {
			for _, remark := range f.Nodes[i-1].remarks() {
				fmt.Fprintln(out, "    "+status.Printable(remark))
			}
		}
	}
	fmt.Fprintln(out, f.Line())
	return out.Flush()
}

// Line is such as "40 nodes: 1 silent, 39 ok".
func (f Fleet) Line() string {
	var counts []string
	for _, state := range States {
		if f.Summary[state] > 0 {
			counts = append(counts, fmt.Sprintf("%d %s", f.Summary[state], state))
		}
	}
	noun := "nodes"
	if len(f.Nodes) == 1 {
		noun = "node"
	}
	return strings.TrimSuffix(fmt.Sprintf("%d %s: %s", len(f.Nodes), noun, strings.Join(counts, ", ")), ": ")
}

func (n Node) row(now time.Time) []string {
	row := []string{n.Hostname, string(n.State), Ago(n.LastReport, now)}
	for _, p := range n.Pairs() {
		cell := cmp.Or(p.Short(p.Running), "-")
		if p.Differs() {
			cell += " (want " + p.Short(p.Wanted) + ")"
		}
		row = append(row, cell)
	}
	return append(row, strings.Join(n.Notes(), ", "))
}

// Notes are the few words that qualify a node's state.
func (n Node) Notes() (notes []string) {
	note := func(applies bool, text string) {
		if applies {
			notes = append(notes, text)
		}
	}
	note(n.State == Silent, "was "+n.Result)
	note(n.State != Unseen && !n.Verified, "unverified")
	note(n.ConfigSource == status.FromLocal, "local config")
	note(n.Staged != nil, "order staged")
	return notes
}

func (n Node) remarks() (lines []string) {
	for _, p := range n.Problems {
		lines = append(lines, string(p.Severity)+": "+p.Error())
	}
	if !n.Verified && n.HostKey != "" {
		lines = append(lines, "host key: "+n.HostKey)
	}
	return lines
}

// align pads the cells into columns. text/tabwriter would start new ones below each remark.
func align(rows [][]string) []string {
	widths := make([]int, len(rows[0]))
	for _, row := range rows {
		for i, cell := range row {
			// One node's long text does not push every row off the screen.
			widths[i] = max(widths[i], min(utf8.RuneCountInString(cell), 40))
		}
	}
	lines := make([]string, len(rows))
	for r, row := range rows {
		for i, cell := range row {
			row[i] = fmt.Sprintf("%-*s", widths[i], cell)
		}
		lines[r] = strings.TrimRight(strings.Join(row, "  "), " ")
	}
	return lines
}
