// Package fetch downloads a node's config and decides whether to trust it.
//
// Every error holds a diag.Problem, and none repeats a URL's query or password
// or anything that the server sent.
package fetch

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"net/netip"
	"strings"

	"github.com/routerd-iso/routerd-iso/bootstrap/bundle"
	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/internal/code"
)

// The codes of this package's problems. It also passes on bundle.CodeInvalid.
const (
	CodeFailed           = code.FetchFailed
	CodeDigestMismatch   = code.SHA256Mismatch
	CodeDigestRequired   = code.DigestRequired
	CodeSignatureInvalid = code.SignatureInvalid
)

// Request says which config to fetch, and what it must satisfy.
type Request struct {
	// URL, SHA256, PublicKey and SignatureURL come from one user-data document.
	// A malformed digest or key is passed as it is, and lets nothing in.
	URL          string
	SHA256       string
	PublicKey    string
	SignatureURL string
	// DigestSigned says that SHA256 comes from a signed order, so the object counts as signed.
	DigestSigned bool

	// TrustedKeys and RequireSignature come from the image.
	TrustedKeys      []string
	RequireSignature bool

	// Hostname is the node's name, which a bundle may be bound to.
	Hostname string
	// LastVersion is the version of the last validated config, or 0.
	LastVersion int64
	// HostKey is the node's Ed25519 SSH private key file, which opens an object that age encrypted to it.
	HostKey []byte
}

// Result is an object that passed every check but those on router.yaml itself.
type Result struct {
	Bundle *bundle.Bundle
	// SHA256 is the digest of the whole object, as the server has it.
	SHA256 string
	// Signed reports whether a signature was verified.
	Signed bool
	// LocalAddr is the node's end of the connection to the URL's host.
	LocalAddr netip.Addr
}

// SatisfiedBy reports whether a config that was fetched earlier is the very one
// asked for, so that there is no need to fetch it again.
func (r Request) SatisfiedBy(sha256 string, signed bool) bool {
	return r.SHA256 != "" && r.digest() == sha256 && (signed || r.DigestSigned || !r.RequireSignature)
}

func (r Request) digest() string {
	return strings.TrimPrefix(strings.ToLower(strings.TrimSpace(r.SHA256)), "sha256:")
}

// Config fetches the object at r.URL and checks its digest, its signature, its
// form, and that it is meant for this node and is no rollback.
func (c *Client) Config(ctx context.Context, r Request) (*Result, error) {
	pinned := r.SHA256 != ""
	if sum, err := hex.DecodeString(r.digest()); pinned && (err != nil || len(sum) != sha256.Size) {
		return nil, refuse(CodeDigestMismatch, r.URL, "config_sha256 is not 64 hex digits", "set it to the output of sha256sum")
	}
	keys, err := r.signingKeys()
	if err != nil {
		return nil, err
	}
	ctx, cancel := c.limit(ctx)
	defer cancel()
	object, err := c.download(ctx, target{url: r.URL, limit: bundle.MaxSize, privateOnly: !pinned && keys == nil})
	if err != nil {
		return nil, err
	}
	result := &Result{SHA256: bundle.Digest(object.Body), Signed: keys != nil || pinned && r.DigestSigned, LocalAddr: object.LocalAddr}
	if pinned && result.SHA256 != r.digest() {
		return nil, mismatch(r, result.SHA256, object.Body)
	}
	if keys != nil {
		if err := c.checkSignature(ctx, r, keys, object.Body); err != nil {
			return nil, err
		}
	}
	plain, err := r.decrypt(object.Body)
	if err != nil {
		return nil, err
	}
	if result.Bundle, err = bundle.Read(plain); err != nil {
		return nil, fromURL(err, r.URL)
	}
	if err := r.checkMetadata(result.Bundle.Metadata, result.Signed && !pinned); err != nil {
		return nil, err
	}
	return result, nil
}

func (r Request) checkMetadata(m bundle.Metadata, ordered bool) error {
	if !m.IsFor(r.Hostname) {
		return refuse(bundle.CodeInvalid, r.URL, "it is for the node %.64q, and this is %q", "point config_url at this node's bundle", m.Node, r.Hostname)
	}
	if ordered && m.Version < r.LastVersion {
		return refuse(bundle.CodeInvalid, r.URL, "its version %d is lower than the last validated version %d",
			"to roll back, bundle it with a higher --config-version or pin its digest", m.Version, r.LastVersion)
	}
	return nil
}

func mismatch(r Request, got string, body []byte) error {
	pin, hint := "config_sha256 is", "publish the pinned object, or correct config_sha256"
	if r.DigestSigned {
		pin, hint = "the order names", "upload www/ again"
	}
	if bytes.HasPrefix(bytes.TrimSpace(body), []byte("<")) {
		hint = "the server sent an HTML or XML page, such as a login page, in place of the config"
	}
	return refuse(CodeDigestMismatch, r.URL, "its SHA-256 is %s, and %s %s", hint, got, pin, r.digest())
}

// refuse returns the problem of a config that must not be installed. It gives
// only the reason: the caller says what it does instead.
func refuse(code, url, reason, hint string, args ...any) diag.Problem {
	p := diag.Errorf(code, "%s: "+reason, append([]any{Redact(url)}, args...)...)
	p.Hint = hint
	return p
}

func fromURL(err error, url string) error {
	var p diag.Problem
	if !errors.As(err, &p) {
		return err
	}
	p.File = Redact(url)
	return p
}
