package order

import (
	"fmt"
	"slices"

	"aead.dev/minisign"

	"github.com/routerd-iso/routerd-iso/bootstrap/fetch"
	"github.com/routerd-iso/routerd-iso/internal/code"
)

// Handover is a signing key's word that another key takes its place. Every order
// carries all of a fleet's handovers, so that a node needs nothing but its seed to
// check one, however many it has missed.
type Handover struct {
	From string `json:"from"`
	To   string `json:"to"`
	// Signature is From's minisign signature of the statement.
	Signature string `json:"signature"`
}

// HandOver has old, whose public key is from, retire in favour of the public key to.
func HandOver(old Signer, from, to string) Handover {
	h := Handover{From: from, To: to}
	h.Signature = string(old.Sign(h.statement(), "handover"))
	return h
}

// statement is neither an order nor a config, so no signature of those can stand for it.
func (h Handover) statement() []byte {
	return fmt.Appendf(nil, "routerd-iso key handover\nfrom %s\nto %s\n", h.From, h.To)
}

// Valid reports whether From signed the handover.
func (h Handover) Valid() bool {
	from, badFrom := fetch.ParsePublicKey(h.From)
	_, badTo := fetch.ParsePublicKey(h.To)
	return badFrom == nil && badTo == nil && minisign.Verify(from, h.statement(), []byte(h.Signature))
}

// Trusted returns what is trusted of keys once the handovers have taken effect.
// One that no trusted key signed has none.
func Trusted(keys []string, handovers []Handover) []string {
	keys = slices.Clone(keys)
	for _, h := range handovers {
		if slices.Contains(keys, h.From) && h.Valid() {
			keys = append(slices.DeleteFunc(keys, func(key string) bool { return key == h.From }), h.To)
		}
	}
	return keys
}

// signedBy checks that one of the public keys signed an order's file.
func signedBy(keys []string, data []byte) error {
	line, text, err := split(data)
	if err != nil {
		return err
	}
	var signature minisign.Signature
	if signature.UnmarshalText(text) != nil {
		return invalid("its signature is cut short or damaged").WithHint("upload it again")
	}
	for _, trusted := range keys {
		if key, err := fetch.ParsePublicKey(trusted); err != nil || key.ID() != signature.KeyID {
			continue
		} else if minisign.Verify(key, line, text) {
			return nil
		}
		return refused(code.SignatureInvalid, "its signature does not match its content").WithHint("publish the file that `routerd-iso fleet` wrote, as it is")
	}
	return refused(code.SignatureInvalid, "it is signed by the key %016X, which is not trusted", signature.KeyID).
		WithHint("sign with the key of the image's trusted_keys or of config_public_key, or hand over from it with `fleet --old-sign-key`")
}

// roots returns the keys that the image or else the seed names, in normal form.
func (f Follower) roots() (keys []string, err error) {
	texts := f.TrustedKeys
	if len(texts) == 0 && !f.RequireSignature && f.PublicKey != "" {
		texts = []string{f.PublicKey}
	}
	for _, text := range texts {
		key, err := fetch.ParsePublicKey(text)
		if err != nil {
			return nil, refused(code.SignatureInvalid, "a key that the node is to trust is bad: %v", err)
		}
		keys = append(keys, key.String())
	}
	if keys == nil {
		return nil, refused(code.SignatureInvalid, "the node trusts no key").
			WithHint("add trusted_keys to image.yaml or, unless that has require_signature, set routerd.config_public_key")
	}
	return keys, nil
}

// KeyID returns the id of the key that an order's file claims to be signed by, or 0.
func KeyID(data []byte) uint64 {
	var signature minisign.Signature
	if _, text, err := split(data); err != nil || signature.UnmarshalText(text) != nil {
		return 0
	}
	return signature.KeyID
}
