package source

import (
	"cmp"
	"context"
	"encoding/base64"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/internal/code"
)

// linkLocal is where all three clouds keep their metadata service.
const linkLocal = "http://169.254.169.254"

// Cloud is the metadata service of one cloud.
type Cloud struct {
	Provider Provider
	// URL, if set, replaces every address of the service.
	URL string
	// Pause is the wait before the first retry. Zero means 250 ms.
	Pause time.Duration

	// known is what was wrong with the places that were tried before.
	known diag.List
}

// Patience returns how long the cloud advises a guest to wait for the service.
func (c Cloud) Patience() time.Duration {
	switch c.Provider {
	case Azure:
		return 300 * time.Second
	case OCI:
		return 90 * time.Second
	}
	return 240 * time.Second
}

// Read asks the service for the node's seed, and retries until ctx ends.
func (c Cloud) Read(ctx context.Context) (*Seed, error) {
	read := map[Provider]func(context.Context) (*Seed, error){AWS: c.readAWS, Azure: c.readAzure, OCI: c.readOCI}[c.Provider]
	seed, err := read(ctx)
	if err != nil {
		return nil, diag.Errorf(code.MetadataUnavailable, "cannot read the %s metadata service: %v", c.Provider, err)
	}
	seed.Provider, seed.Problems = c.Provider, slices.Concat(c.known, seed.Problems)
	return seed, nil
}

func (c Cloud) service(header http.Header, transient []int, bases ...string) *service {
	if c.URL != "" {
		bases = []string{strings.TrimRight(c.URL, "/")}
	}
	return &service{bases: bases, header: header, transient: transient, pause: cmp.Or(c.Pause, 250*time.Millisecond)}
}

// setEncodedUserData undoes the base64 that a cloud adds for transport.
func (s *Seed) setEncodedUserData(text string) {
	data, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(text), ""))
	if err != nil {
		s.report(diag.Errorf(code.UserDataInvalid, "the metadata service's user-data is not base64: %v", err))
		s.UserDataLost = true
		return
	}
	s.UserData = data
}

// lines returns the lines of text that are not blank.
func lines(text string) []string {
	var found []string
	for line := range strings.Lines(text) {
		if line = strings.TrimSpace(line); line != "" {
			found = append(found, line)
		}
	}
	return found
}
