package userdata

import (
	"maps"
	"slices"

	"gopkg.in/yaml.v3"

	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/yamldoc"
	"github.com/routerd-iso/routerd-iso/internal/code"
)

// spellings returns the names that config_url or config_sha256 has had, the
// present one first.
func spellings(key string) []string {
	word, camel := "url", "configUrl"
	if key == "config_sha256" {
		word, camel = "sha256", "configSha256"
	}
	return []string{key, "config-" + word, camel, "routerd_config_" + word, "routerd-config-" + word}
}

func oldPointerKeys() []string {
	return slices.Concat(spellings("config_url"), spellings("config_sha256"))
}

func routerdKeys() []string {
	return slices.Sorted(maps.Keys(new(reader).routerdSetters(new(Config), new(bool))))
}

// routerdSetters clears trusted when a setting of the pointer is bad.
func (r *reader) routerdSetters(config *Config, trusted *bool) setters {
	c := &config.Routerd
	pointer := func(to *string, normalise func(string) (string, error)) func(field) {
		return func(f field) { *trusted = r.errorFree(func() { *to = r.checked(f, normalise) }) && *trusted }
	}
	return setters{
		"node_role":            r.setText(&c.NodeRole, checkLine),
		"transport_secret_ref": r.setText(&c.TransportSecretRef, checkLine),
		"report_url":           r.setText(&c.ReportURL, checkURL),
		"keep_uplink_dhcp":     r.setBool(&c.KeepUplinkDHCP),
		"keep_links":           func(f field) { config.KeepLinks = r.links(f) },
		"confirm_timeout":      func(f field) { config.ConfirmTimeout = r.timeout(f) },
		"health_checks":        func(f field) { config.HealthChecks = r.healthChecks(f) },
		"reboot_window":        func(f field) { config.RebootWindow = r.rebootWindow(f) },
		"config_url":           pointer(&c.Pointer.URL, checkURL),
		"config_sha256":        pointer(&c.Pointer.SHA256, NormaliseDigest),
		"config_public_key":    pointer(&c.Pointer.PublicKey, normalisePublicKey),
		"config_signature_url": pointer(&c.Pointer.SignatureURL, checkURL),
		"follow_url":           pointer(&c.Pointer.FollowURL, checkURL),
		// A bad interval is no reason to stop following.
		"follow_interval": r.setText(&c.Pointer.FollowInterval, normaliseInterval),
	}
}

func (r *reader) routerd(root *yaml.Node, config *Config) {
	c, trusted := &config.Routerd, true
	known := r.routerdSetters(config, &trusted)
	block := yamldoc.Get(root, "routerd")
	if block != nil && block.Kind == yaml.MappingNode {
		r.fields(field{without(block, oldPointerKeys()...), "routerd"}, known)
	} else if !yamldoc.IsNull(block) {
		r.wrongType(field{block, "routerd"}, "a map")
		trusted = false
	}
	for _, key := range []string{"config_url", "config_sha256"} {
		if f := r.anySpelling(root, key); f.Node != nil {
			known[key](f)
		}
	}
	if c.Pointer.URL != "" && c.Pointer.SHA256 == "" && trusted {
		trusted = r.errorFree(func() { r.missedChecks(root, block, c.Pointer) })
	}
	if trusted = trusted && r.errorFree(func() { r.following(block, &c.Pointer) }); !trusted {
		c.Pointer = Pointer{Refused: true}
	} else if c.Pointer.Source() == "" && c.Pointer != (Pointer{}) {
		c.Pointer = Pointer{}
		r.report(firstOf(block, root), diag.Warningf(code.PointerIncomplete, "a digest or signature setting has no effect without routerd.config_url").
			WithHint("give the URL in the same place"))
	}
}

func firstOf(nodes ...*yaml.Node) *yaml.Node {
	for _, n := range nodes {
		if n != nil && len(n.Content) > 0 {
			return n.Content[0]
		}
	}
	return nodes[len(nodes)-1]
}

// anySpelling returns the winning value of a key, and warns of each old spelling.
func (r *reader) anySpelling(root *yaml.Node, name string) (winner field) {
	for _, scope := range []field{{yamldoc.Get(root, "routerd"), "routerd."}, {root, ""}} {
		for _, spelling := range spellings(name) {
			for key, value := range yamldoc.Pairs(scope.Node) {
				if key.Value != spelling {
					continue
				}
				path, effect := scope.path+spelling, "is ignored, as it is"
				if winner.Node == nil || yamldoc.IsNull(winner.Node) {
					winner, effect = field{value, path}, "is"
				}
				if path != "routerd."+name {
					r.report(key, diag.Warningf(code.OldSpelling, "%s %s an old spelling of routerd.%s", path, effect, name).WithHint(`write %s under "routerd:"`, name))
				}
			}
		}
	}
	return winner
}

// missedChecks reports a digest or key that was meant but did not arrive: one
// that is empty, misspelt or in the wrong place. To ignore it, as other unknown
// keys are, would let a config in unchecked.
func (r *reader) missedChecks(root, block *yaml.Node, p Pointer) {
	checks := []string{"config_sha256", "routerd_config_sha256", "sha256"}
	if p.PublicKey == "" {
		checks = append(checks, "config_public_key", "public_key")
	}
	for _, scope := range []*yaml.Node{block, root} {
		for key := range yamldoc.Pairs(scope) {
			if yamldoc.Suggest(key.Value, checks) != "" {
				r.report(key, diag.Errorf(code.InvalidDigest, "%s is empty, misspelt or misplaced, so the config cannot be checked and is not fetched", yamldoc.Name(key.Value)).
					WithHint(`give config_sha256 or config_public_key a value under "routerd:", or remove the key`))
			}
		}
	}
}
