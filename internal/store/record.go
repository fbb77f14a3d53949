package store

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/status"
)

// What a record keeps of a report: items of a list, and characters of a name and of a sentence.
const maxItems, maxName, maxSentence = 32, 128, 500

// Record is what is kept of one report. Its JSON is a stored format.
type Record struct {
	// Received is by the server's clock.
	Received time.Time `json:"-"`
	// Since is when the node's history last gained an entry.
	Since time.Time `json:"-"`
	// SignedBy is the key that the signature was checked with, or nil.
	SignedBy []byte `json:"signed_by,omitempty"`
	// Rebooted marks, in a history, the first report of a boot that followed another.
	Rebooted bool `json:"rebooted,omitempty"`

	Result       status.Result       `json:"result"`
	Finished     bool                `json:"finished"`
	Order        int64               `json:"order,omitempty"`
	Config       string              `json:"config,omitempty"`
	ConfigSource status.ConfigSource `json:"config_source,omitempty"`
	Proven       bool                `json:"proven,omitempty"`
	Image        status.Image        `json:"image,omitzero"`
	Problems     diag.List           `json:"problems,omitempty"`
	Routerd      status.Routerd      `json:"routerd,omitzero"`
	Addresses    []status.Address    `json:"addresses,omitempty"`
	UptimeS      int64               `json:"uptime_s,omitempty"`
	HostKey      string              `json:"host_key,omitempty"`
}

// NewRecord takes what is worth keeping from a status. Every text in the result
// is printable, on one line, and of bounded length.
func NewRecord(s status.Status, received time.Time, signedBy []byte) Record {
	return Record{
		Received: received, SignedBy: signedBy,
		Result: status.Result(name(string(s.Result))), Finished: s.Finished, Order: s.OrderVersion,
		Config: name(s.Config.SHA256), ConfigSource: status.ConfigSource(name(string(s.Config.Source))), Proven: s.Config.Proven,
		Image:    status.Image{Release: name(s.Image.Release), ID: name(s.Image.ID), Slot: name(s.Image.Slot), SHA256: name(s.Image.SHA256)},
		Problems: some(worstFirst(s.Problems), problem),
		Routerd: status.Routerd{
			Version: name(s.Routerd.Version), Phase: name(s.Routerd.Phase), Healthy: s.Routerd.Healthy, Issues: some(s.Routerd.Issues, sentence),
		},
		Addresses: some(s.Addresses, func(a status.Address) status.Address {
			return status.Address{Link: name(a.Link), Address: name(a.Address)}
		}),
		UptimeS: s.UptimeS, HostKey: name(s.HostKey),
	}
}

// gist is the same for two reports unless the second belongs in the history.
// It leaves out messages, which may hold a count or a time.
func (r Record) gist() string {
	var codes []string
	for _, p := range r.Problems {
		codes = append(codes, p.Code)
	}
	slices.Sort(codes)
	return fmt.Sprintln(r.Result, r.Finished, r.Order, r.Config, r.Proven, r.Image, r.SignedBy != nil, slices.Compact(codes))
}

// worstFirst returns the errors, then the warnings.
func worstFirst(problems diag.List) (sorted diag.List) {
	for _, severity := range []diag.Severity{diag.Error, diag.Warning} {
		for _, p := range problems {
			if p.Severity == severity {
				sorted = append(sorted, p)
			}
		}
	}
	return sorted
}

func problem(p diag.Problem) diag.Problem {
	p.Code, p.File, p.Message, p.Hint = name(p.Code), name(p.File), sentence(p.Message), sentence(p.Hint)
	return p
}

func some[T any](items []T, clean func(T) T) (kept []T) {
	for _, item := range items[:min(len(items), maxItems)] {
		kept = append(kept, clean(item))
	}
	return kept
}

func name(text string) string     { return clip(text, maxName) }
func sentence(text string) string { return clip(text, maxSentence) }

func clip(text string, limit int) string {
	text = strings.TrimSpace(status.Printable(text))
	if runes := []rune(text); len(runes) > limit {
		return string(runes[:limit-1]) + "…"
	}
	return text
}
