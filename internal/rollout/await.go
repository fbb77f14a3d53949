package rollout

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/status"
	"github.com/routerd-iso/routerd-iso/internal/code"
	"github.com/routerd-iso/routerd-iso/internal/monitor"
)

// await returns once every node that has its order is ok with it. Those of earlier
// waves are among them, so that one which fails late stops the rollout too.
func await(ctx context.Context, nodes []*Node, opts Options) error {
	for start := time.Now(); ; {
		// A server that is restarted costs time, and not the rollout.
		reports, err := opts.Reports(ctx)
		waited := time.Since(start)
		overdue := opts.Timeout > 0 && waited >= opts.Timeout
		switch {
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case err != nil && overdue:
			return err
		case err == nil:
			review(nodes, reports, waited, overdue, opts)
			if failed := having(nodes, Failed); failed != nil {
				return fmt.Errorf("stopped at %s", names(failed))
			} else if having(nodes, Published) == nil {
				return nil
			}
		}
		select {
		case <-ctx.Done():
		case <-time.After(opts.Poll):
		}
	}
}

func having(nodes []*Node, state State) (found []*Node) {
	for _, n := range nodes {
		if n.State == state {
			found = append(found, n)
		}
	}
	return found
}

// review sets each node's state, and tells of those that have come to a verdict.
func review(nodes []*Node, reports []monitor.Node, waited time.Duration, overdue bool, opts Options) {
	latest := make(map[string]*monitor.Node, len(reports))
	for i := range reports {
		latest[reports[i].Hostname] = &reports[i]
	}
	for _, n := range nodes {
		report := cmp.Or(latest[n.Hostname], &monitor.Node{State: monitor.Unseen})
		state, reason := n.judge(report, waited)
		if state == Published && overdue {
			state, reason = Failed, fmt.Sprintf("after %v %s", opts.Timeout, reason)
		}
		if state == Failed {
			n.Reason = status.Printable(reason + errorsOf(report))
			fmt.Fprintf(opts.Progress, "%s: %s\n", n.Hostname, n.Reason)
		} else if state == OK && n.State != OK {
			fmt.Fprintf(opts.Progress, "%s: ok%s\n", n.Hostname, status.Printable(otherImage(report)))
		}
		n.State = state
	}
}

// judge returns Published while the node may yet pass, and why it has not passed.
func (n *Node) judge(report *monitor.Node, waited time.Duration) (State, string) {
	// When the server has just started, every node is silent until its next report.
	hadItsTurn := waited.Seconds() >= 2*n.record.IntervalSeconds
	switch {
	case report.Running.Order == n.Order && report.Problems.Has(code.ImagePending):
		// It is silent while it reboots, and its new config may need the new image.
		return Published, "it has yet to prove the order's image"
	case report.State == monitor.Silent && hadItsTurn:
		return Failed, "it is silent; its last report came " + monitor.Ago(report.LastReport, time.Now())
	case report.State == monitor.Silent:
		return Published, "it is silent"
	case report.State == monitor.Unseen:
		return Published, "it has never reported; check its report_url"
	case report.Running.Order < n.Order:
		return Published, "it has not taken the order"
	case report.Running.Order > n.Order:
		return Failed, fmt.Sprintf("it follows the order %d, which is newer than this folder's", report.Running.Order)
	case !report.Finished:
		return Published, "its checks have not ended"
	case report.Result != string(status.OK) && onlyLacksFile(report.Problems):
		return Published, "it cannot download what the order names"
	case report.Result != string(status.OK):
		return Failed, "it is " + report.Result
	case report.Running.Config != n.wanted.ConfigSHA256:
		return Failed, fmt.Sprintf("it runs a %s config, and so has not tried the order's", report.ConfigSource)
	}
	return OK, ""
}

// onlyLacksFile is true of a node that asks again by itself, as it must when a copy of www/ got the order first.
func onlyLacksFile(problems diag.List) bool {
	return problems.HasErrors() && !slices.ContainsFunc(problems, func(p diag.Problem) bool { return p.Severity == diag.Error && p.Code != code.FetchFailed })
}

func errorsOf(report *monitor.Node) string {
	var text strings.Builder
	for _, p := range report.Problems {
		if p.Severity == diag.Error || p.Code == code.FetchFailed {
			fmt.Fprintf(&text, ": %s [%s]", p.Message, p.Code)
		}
	}
	return text.String()
}

// otherImage says why a node that is ok does not run its order's image, or returns "".
func otherImage(report *monitor.Node) string {
	for _, p := range report.Problems {
		if p.Code == code.ImageNotInstalled || p.Code == code.ImageRolledBack {
			return ", but " + p.Message
		}
	}
	return ""
}
