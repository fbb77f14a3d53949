package monitor

import (
	"time"

	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/internal/store"
)

// Detail is a node with its history, newest first.
type Detail struct {
	Node
	History []Event `json:"history"`
}

// Event is a report that differed from the one before.
type Event struct {
	Time     time.Time `json:"time"`
	State    State     `json:"state"`
	Rebooted bool      `json:"rebooted"`
	Verified bool      `json:"verified"`
	Running  Version   `json:"running"`
	Problems diag.List `json:"problems"`
}

// WithHistory adds the stored changes to a node.
func (n Node) WithHistory(records []*store.Record) Detail {
	d := Detail{n, make([]Event, len(records))}
	for i, r := range records {
		d.History[i] = Event{r.Received, verdict(r), r.Rebooted, r.SignedBy != nil, running(r), list(r.Problems)}
	}
	return d
}
