package decide

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"

	"github.com/routerd-iso/routerd-iso/bootstrap/bundle"
	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/state"
	"github.com/routerd-iso/routerd-iso/bootstrap/status"
	"github.com/routerd-iso/routerd-iso/internal/routerspec"
)

// Config is a router.yaml with its secrets, and where they came from. It is never changed once made.
type Config struct {
	// ID is a digest of the config and its secrets.
	ID string
	// Bundle is nil for a URL that explain takes on trust.
	Bundle *bundle.Bundle
	Origin status.Config
	Spec   routerspec.Summary
	// Generated says that it only keeps the node reachable.
	Generated bool
	// Overrides is the ID of the source's config in whose place a local one stands.
	Overrides string
	// WayBack is the HOST:PORT from which it came while the node was running, if it did.
	WayBack string
	// Missing warns of each secret that the node lacks, and Dark of each link, by name, that is left without an address.
	Missing diag.List
	Dark    map[string]diag.Problem
}

// NewConfig reads what a config asks of the node. file returns the content of
// a file that the node has by other means, or nil.
func NewConfig(b *bundle.Bundle, origin status.Config, file func(path string) []byte) *Config {
	if b == nil {
		return &Config{ID: origin.URL, Origin: origin}
	}
	sum := sha256.New()
	fmt.Fprintf(sum, "%s", bundle.Digest(b.Config))
	for _, secret := range b.Secrets {
		fmt.Fprintf(sum, "%q%s", secret.Name, bundle.Digest(secret.Data))
	}
	spec := routerspec.Read(bundle.ConfigName, b.Config)
	c := &Config{
		ID: hex.EncodeToString(sum.Sum(nil)), Bundle: b, Origin: origin, Spec: spec.Summary(b.Secrets, file),
		Missing: spec.MissingSecrets(b.Secrets, func(path string) bool { return file(path) != nil }), Dark: map[string]diag.Problem{},
	}
	warnings := spec.DarkLinks(routerspec.Kept{})
	for i, link := range spec.Dark() {
		c.Dark[link] = warnings[i]
	}
	return c
}

// KeptConfig is NewConfig for one on the state disk, which may be nil.
func KeptConfig(v *state.Validated, file func(path string) []byte) *Config {
	if v == nil {
		return nil
	}
	origin := status.Config{Source: status.FromCache, URL: v.URL, SHA256: v.SHA256, Signed: v.Signed}
	if v.Local {
		origin.Source = status.FromLocal
	}
	c := NewConfig(v.Bundle, origin, file)
	c.Overrides = v.Overrides
	return c
}

// Validated returns the config as the state disk keeps it, or nil for nil.
func (c *Config) Validated() *state.Validated {
	if c == nil {
		return nil
	}
	return &state.Validated{
		Bundle: c.Bundle, URL: c.Origin.URL, SHA256: c.Origin.SHA256, Signed: c.Origin.Signed,
		Local: c.Origin.Source == status.FromLocal, Overrides: c.Overrides,
	}
}

// kept returns the config as it is described once it comes from the node's own store.
func (c *Config) kept() *Config {
	kept := *c
	if kept.WayBack = ""; c.Origin.Source != status.FromLocal {
		kept.Origin.Source = status.FromCache
	}
	return &kept
}

// Is reports whether two configs, either of which may be nil, have the same content.
func (c *Config) Is(other *Config) bool {
	return c == other || c != nil && other != nil && c.ID == other.ID
}

func (c *Config) isDefault() bool { return c.Origin.Source == status.FromDefault }

func (c *Config) isLocal() bool { return c.Origin.Source == status.FromLocal }
