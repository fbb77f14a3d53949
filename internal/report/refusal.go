package report

import (
	"maps"
	"net/http"
	"slices"
)

// Refusal is why a server did not take a report. It travels as this one word,
// so that a node can explain it without repeating a stranger's text.
type Refusal string

// The refusals.
const (
	Oversize  Refusal = "oversize"
	Cut       Refusal = "cut"
	Malformed Refusal = "malformed"
	Stranger  Refusal = "stranger"
	Ambiguous Refusal = "ambiguous"
	Unsigned  Refusal = "unsigned"
	Forged    Refusal = "forged"
	Replayed  Refusal = "replayed"
)

var refusals = map[Refusal]struct {
	status int
	reason string
}{
	Oversize:  {http.StatusRequestEntityTooLarge, "the report is larger than the limit of 256 KiB"},
	Cut:       {http.StatusBadRequest, "the report was cut short"},
	Malformed: {http.StatusBadRequest, "the report is not a status document that this server reads"},
	Stranger:  {http.StatusForbidden, "the fleet has no node of that name"},
	Ambiguous: {http.StatusForbidden, "several nodes of the fleet have that short name, and none has that host key or instance id"},
	Unsigned:  {http.StatusForbidden, "the fleet lists a host key for the node, and the report is not signed"},
	Forged:    {http.StatusForbidden, "the report is not signed by the host key that the fleet lists for the node"},
	Replayed:  {http.StatusConflict, "the report is a replay: it does not answer the current challenge"},
}

// Refusals lists every refusal.
func Refusals() []Refusal { return slices.Sorted(maps.Keys(refusals)) }

func (r Refusal) Error() string { return refusals[r].reason }

// Answer tells the sender.
func (r Refusal) Answer(w http.ResponseWriter) {
	w.Header().Set(refusalHeader, string(r))
	http.Error(w, r.Error(), refusals[r].status)
}
