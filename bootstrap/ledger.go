package bootstrap

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/routerd-iso/routerd-iso/bootstrap/console"
	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/status"
)

// ledger collects what the steps have to say, and keeps the status file true
// once there is one. It is safe for concurrent use.
type ledger struct {
	host *Host

	mu sync.Mutex
	// planned is the status as far as the identity and the config go.
	planned  status.Status
	hostKeys []string
	timings  map[string]int64
	// notes holds each topic's latest problems, in the order in which topics first came up.
	notes  map[string]diag.List
	topics []string
	logged map[diag.Problem]bool

	published, finished bool
}

func newLedger(host *Host) *ledger {
	return &ledger{host: host, notes: map[string]diag.List{}, logged: map[diag.Problem]bool{}, timings: map[string]int64{"started_at": uptime()}}
}

// uptime is in milliseconds.
func uptime() int64 {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &now) // Linux always has this clock.
	return now.Nano() / int64(time.Millisecond)
}

func (n *node) timed(ctx context.Context, name string, step func(context.Context)) {
	start := time.Now()
	step(ctx)
	n.ledger.setTiming(name, start)
}

func (l *ledger) setTiming(name string, start time.Time) {
	l.change(func() { l.timings[name] = time.Since(start).Milliseconds() })
}

// note replaces the problems of a topic, so that a step that is done again clears its own.
func (l *ledger) note(topic string, problems ...diag.Problem) {
	l.change(func() {
		if !slices.Contains(l.topics, topic) {
			l.topics = append(l.topics, topic)
		}
		l.notes[topic] = problems
	})
}

func (l *ledger) setHostKeys(fingerprints []string) { l.change(func() { l.hostKeys = fingerprints }) }

func (l *ledger) setPlan(planned status.Status, retrying bool) {
	planned.Retrying = retrying
	l.change(func() { l.planned = planned })
}

// publish creates the status file.
func (l *ledger) publish() { l.change(func() { l.published = true }) }

// close prints the closing line, and then marks the status as finished.
func (l *ledger) close() {
	l.change(func() {
		if !l.finished {
			l.timings["finished_at"] = uptime()
		}
		l.published, l.finished = true, true
		l.host.announce(l.assemble())
	})
}

func (l *ledger) status() status.Status {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.assemble()
}

func (l *ledger) change(edit func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	edit()
	s := l.assemble()
	for _, problem := range s.Problems {
		if !l.logged[problem] {
			l.logged[problem] = true
			l.host.Log.Printf("%s: %s", problem.Severity, status.Printable(problem.Error()))
		}
	}
	if l.published {
		l.host.store(s)
	}
}

func (l *ledger) assemble() status.Status {
	s := l.planned
	s.Finished, s.HostKeys, s.TimingsMS = l.finished, l.hostKeys, maps.Clone(l.timings)
	s.Problems = nil
	for _, topic := range l.topics {
		s.Problems = append(s.Problems, l.notes[topic]...)
	}
	s.Problems = append(s.Problems, l.planned.Problems...)
	s.Result = s.Judge()
	return s
}

// store writes the status file last, as it is what others wait for.
func (h *Host) store(s status.Status) {
	if err := (console.Console{Root: h.Root}).SetBanner(s); err != nil {
		h.Log.Printf("cannot write the login banner: %v", err)
	}
	if err := h.write(status.Path, s.JSON()); err != nil {
		h.Log.Printf("cannot write the status: %v", err)
	}
}

func (h *Host) announce(s status.Status) {
	h.Log.Print(s.Line())
	h.Notify("STATUS=" + s.Summary())
	console.Console{Root: h.Root}.Announce(s.Line())
}
