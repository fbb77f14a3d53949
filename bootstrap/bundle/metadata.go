package bundle

import (
	"bytes"
	"encoding/json"
	"errors"
	"strings"
	"time"
)

// metadataFormat is the version of the bundle format that this release writes.
const metadataFormat = 1

const maxMetadataSize = 64 << 10

// Metadata is a bundle's metadata.json. Every field is optional.
type Metadata struct {
	// Format is the bundle format's version. Encode sets it.
	Format int `json:"format"`
	// Node is the only hostname that may install the bundle.
	Node string `json:"node,omitempty"`
	// Version orders a node's signed bundles, so that an old one cannot be replayed.
	Version int64     `json:"version,omitempty"`
	Created time.Time `json:"created,omitzero"`
}

// IsFor reports whether the node of that name may install the bundle. A name
// without a domain matches the same name in any domain.
func (m Metadata) IsFor(hostname string) bool {
	node, nodeDomain, _ := strings.Cut(strings.ToLower(m.Node), ".")
	host, hostDomain, _ := strings.Cut(strings.ToLower(hostname), ".")
	return m.Node == "" || node == host && (nodeDomain == hostDomain || nodeDomain == "" || hostDomain == "")
}

func parseMetadata(data []byte) (Metadata, error) {
	if len(data) > maxMetadataSize {
		return Metadata{}, tooLarge(MetadataName, maxMetadataSize)
	}
	var (
		m        Metadata
		badType  *json.UnmarshalTypeError
		badStamp *time.ParseError
	)
	// The decoder's own messages quote the input, so none is passed on.
	err := json.Unmarshal(bytes.TrimPrefix(data, []byte("\ufeff")), &m)
	switch {
	case m.Format > metadataFormat:
		return Metadata{}, withHint(invalid("it has format %d, and this release reads format %d", m.Format, metadataFormat), "use a newer image")
	case errors.As(err, &badType) && badType.Field != "":
		return Metadata{}, withHint(invalid("%s in %s has the wrong type", badType.Field, MetadataName), "format and version are integers, and node is a string")
	case errors.As(err, &badStamp):
		return Metadata{}, invalid("created in %s is not a time such as 2026-01-31T12:00:00Z", MetadataName)
	case err != nil:
		return Metadata{}, invalid("%s is not a JSON object in UTF-8", MetadataName)
	case m.Format < 0 || m.Version < 0:
		return Metadata{}, invalid("format or version in %s is negative", MetadataName)
	}
	return m, nil
}

func (m Metadata) encode() ([]byte, error) {
	if m.Version < 0 {
		return nil, invalid("its version is negative")
	}
	m.Format, m.Created = metadataFormat, m.Created.UTC()
	data, err := json.MarshalIndent(m, "", "  ")
	if err != nil {
		return nil, invalid("its creation time is out of range")
	}
	return append(data, '\n'), nil
}
