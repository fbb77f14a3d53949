package monitor

import (
	"cmp"
	"fmt"
	"strconv"
	"time"
)

// Pair is one part of a Version, as it runs, is wanted and is staged. Each may be "".
type Pair struct {
	Name, Running, Wanted, Staged string
	// lags is false where the two differ for a harmless reason.
	lags bool
}

// Differs reports whether the node has yet to run what is wanted.
func (p Pair) Differs() bool { return p.lags && p.Wanted != "" && p.Wanted != p.Running }

// Short cuts a digest to a length that people can compare.
func (p Pair) Short(text string) string {
	if p.Name == "config" {
		return fmt.Sprintf("%.8s", text)
	}
	return text
}

// Pairs returns the node's order, config and release.
func (n Node) Pairs() []Pair {
	staged := cmp.Or(n.Staged, &Version{})
	return []Pair{
		// A node may see an order a moment before the manifest lists it.
		{"order", number(n.Running.Order), number(n.Wanted.Order), number(staged.Order), n.Running.Order < n.Wanted.Order},
		{"config", n.Running.Config, n.Wanted.Config, staged.Config, true},
		// The first release's nodes do not say which they run.
		{"release", n.Running.Release, n.Wanted.Release, staged.Release, n.Running.Release != ""},
	}
}

func number(n int64) string {
	if n == 0 {
		return ""
	}
	return strconv.FormatInt(n, 10)
}

// Ago is such as "12s ago", or "never" for the zero time.
func Ago(then, now time.Time) string {
	if then.IsZero() {
		return "never"
	}
	return Span(now.Sub(then)) + " ago"
}

// Span gives a duration in the largest unit of which it has two.
func Span(d time.Duration) string {
	const day = 24 * time.Hour
	switch {
	case d >= 2*day:
		return fmt.Sprintf("%dd", d/day)
	case d >= 2*time.Hour:
		return fmt.Sprintf("%dh", d/time.Hour)
	case d >= 2*time.Minute:
		return fmt.Sprintf("%dm", d/time.Minute)
	}
	return fmt.Sprintf("%ds", max(d, 0)/time.Second)
}
