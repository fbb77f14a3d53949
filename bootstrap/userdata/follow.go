package userdata

import (
	"cmp"
	"time"

	"gopkg.in/yaml.v3"

	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/yamldoc"
	"github.com/routerd-iso/routerd-iso/internal/code"
	"github.com/routerd-iso/routerd-iso/internal/window"
)

const maxIntervalHours = 24

// Source returns the URL that the node asks, that of its config or of its order.
func (p Pointer) Source() string { return cmp.Or(p.URL, p.FollowURL) }

// Interval returns how often a follower asks for a new order.
func (p Pointer) Interval() time.Duration {
	d, _ := time.ParseDuration(p.FollowInterval) // It is checked, or absent.
	return cmp.Or(d, time.Minute)
}

func normaliseInterval(text string) (string, error) { return normaliseTime(text, maxIntervalHours) }

// following reports and drops the settings that belong to the other kind of pointer.
func (r *reader) following(block *yaml.Node, p *Pointer) {
	switch {
	case p.FollowURL == "" && p.FollowInterval != "":
		p.FollowInterval = ""
		r.report(yamldoc.Get(block, "follow_interval"), diag.Warningf(code.PointerIncomplete, "follow_interval has no effect without routerd.follow_url").
			WithHint("give the URL in the same place"))
	case p.FollowURL != "" && p.URL+p.SHA256+p.SignatureURL != "":
		r.report(yamldoc.Get(block, "follow_url"), diag.Errorf(code.InvalidValue, "follow_url cannot be set with config_url, config_sha256 or config_signature_url").
			WithHint("remove those: the order names the config"))
	}
}

func checkWindow(text string) (string, error) { return text, window.Check(text) }

// rebootWindow keeps a slip from turning into a reboot at any hour.
func (r *reader) rebootWindow(f field) (text string) {
	if !r.errorFree(func() { text = r.checked(f, checkWindow) }) {
		return window.Never
	}
	return text
}
