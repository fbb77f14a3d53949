// Package sign makes and checks minisign signatures, and reads and writes
// minisign's key files.
package sign

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"aead.dev/minisign"

	"github.com/routerd-iso/routerd-iso/bootstrap/fetch"
)

// Extension is added to a file's name to give that of its signature.
const Extension = ".minisig"

// Sign returns the signature of data, which is published as the file name. It
// holds no time, so the same input always gives the same bytes.
func (k *Key) Sign(data []byte, name string) []byte {
	signature, _ := k.SignReader(bytes.NewReader(data), name) // reading memory cannot fail
	return signature
}

// SignReader is Sign for content that need not fit in memory.
func (k *Key) SignReader(r io.Reader, name string) ([]byte, error) {
	hashed := minisign.NewReader(r)
	if _, err := io.Copy(io.Discard, hashed); err != nil {
		return nil, fmt.Errorf("cannot sign %s: %w", name, err)
	}
	oneLine := strings.Join(strings.FieldsFunc(filepath.Base(name), unicode.IsControl), " ")
	return hashed.SignWithComments(k.private, "file:"+oneLine+"\thashed", "signature from minisign key "+k.ID()), nil
}

// Verify checks that one of the public keys signed what r holds.
func Verify(publicKeys []string, r io.Reader, signature []byte) error {
	keys := make([]minisign.PublicKey, len(publicKeys))
	for i, text := range publicKeys {
		var err error
		if keys[i], err = fetch.ParsePublicKey(text); err != nil {
			return fmt.Errorf("cannot use the key: %w", err)
		}
	}
	var parsed minisign.Signature
	if parsed.UnmarshalText(signature) != nil {
		return errors.New("the signature is not in minisign's format")
	}
	if parsed.Algorithm != minisign.HashEdDSA {
		return errors.New("the signature is in minisign's legacy format; sign again with minisign -H")
	}
	i := slices.IndexFunc(keys, func(key minisign.PublicKey) bool { return key.ID() == parsed.KeyID })
	if i < 0 {
		return fmt.Errorf("the signature is by another key, %016X", parsed.KeyID)
	}
	hashed := minisign.NewReader(r)
	if _, err := io.Copy(io.Discard, hashed); err != nil {
		return fmt.Errorf("cannot check the signature: %w", err)
	}
	if !hashed.Verify(keys[i], signature) {
		return errors.New("the signature does not match the content")
	}
	return nil
}
