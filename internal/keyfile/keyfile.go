// Package keyfile tells a minisign public key from the name of its file, for the
// settings that take either.
package keyfile

import (
	"os"
	"strings"
)

// Named reports whether text names a file: it ends in .pub, as no key does, or the file exists.
func Named(text string) bool {
	_, err := os.Stat(text)
	return err == nil || strings.HasSuffix(strings.ToLower(text), ".pub")
}
