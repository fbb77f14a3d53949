package order

import (
	"bytes"
	"context"
	"errors"
	"net/netip"
	"net/url"
	"slices"

	"github.com/routerd-iso/routerd-iso/bootstrap/bundle"
	"github.com/routerd-iso/routerd-iso/bootstrap/fetch"
	"github.com/routerd-iso/routerd-iso/internal/code"
	"github.com/routerd-iso/routerd-iso/internal/web"
)

// Follower is a node that takes orders.
type Follower struct {
	// URL and PublicKey come from user-data.
	URL, PublicKey string
	// TrustedKeys and RequireSignature come from the image. Either one sets PublicKey aside.
	TrustedKeys      []string
	RequireSignature bool
	Hostname         string
}

// Verified is an order that a Follower accepts. Its URLs are absolute.
type Verified struct {
	Order
	// Raw is the file. It is all that a node has to keep: Open gives the rest again.
	Raw []byte
	// LocalAddr is the node's end of the connection that last reached the server, if any did.
	LocalAddr netip.Addr

	etag string
}

// Open checks an order's file without the network. last is the newest order that
// the node has accepted, or nil. The file must be that one again or a newer one,
// and not signed by a key that last has retired.
func (f Follower) Open(data []byte, last *Verified) (*Verified, error) {
	roots, err := f.roots()
	if err != nil {
		return nil, err
	}
	o, err := Parse(data)
	if err != nil {
		return nil, err
	}
	if err := signedBy(Trusted(roots, o.Handovers), data); err != nil {
		return nil, err
	}
	if !(bundle.Metadata{Node: o.Node}).IsFor(f.Hostname) {
		return nil, invalid("it is for the node %q, and this is %q", o.Node, f.Hostname).WithHint("point follow_url at this node's order")
	}
	v := &Verified{Order: o, Raw: data}
	if err := v.follows(last, roots); err != nil {
		return nil, err
	}
	v.Config.URL = f.resolve(v.Config.URL)
	if v.Image != nil {
		v.Image.URL = f.resolve(v.Image.URL)
	}
	return v, nil
}

func (v *Verified) follows(last *Verified, roots []string) error {
	const hint = "to go back, run `routerd-iso fleet` with the old content, which gives it a new version"
	switch {
	case last == nil:
	case v.Version < last.Version:
		return refused(code.OrderStale, "its version %d is older than %d, the newest that this node has seen", v.Version, last.Version).WithHint(hint)
	case signedBy(Trusted(roots, slices.Concat(last.Handovers, v.Handovers)), v.Raw) != nil:
		return refused(code.SignatureInvalid, "it is signed by a key that an earlier order retired, or on that key's word").WithHint("sign it with the new key")
	case v.Version == last.Version && !bytes.Equal(firstLine(v.Raw), firstLine(last.Raw)):
		return refused(code.OrderStale, "this node has seen another order with the version %d", v.Version).WithHint(hint)
	}
	return nil
}

func firstLine(data []byte) []byte {
	line, _, _ := bytes.Cut(data, []byte("\n"))
	return line
}

// resolve gives a relative URL the order's query, which may be what grants access to the folder.
func (f Follower) resolve(address string) string {
	base, badBase := url.Parse(f.URL)
	ref, badRef := url.Parse(address)
	if badBase != nil || badRef != nil {
		return address
	}
	if ref.Host == "" && ref.RawQuery == "" {
		ref.RawQuery = base.RawQuery
	}
	return base.ResolveReference(ref).String()
}

// Fetch returns the server's order, checked as Open does. It is new if its
// Version differs from last's. Passing it as the next last lets the server answer
// that nothing has changed. The code fetch_failed says that no order came at all.
func (f Follower) Fetch(ctx context.Context, client *fetch.Client, last *Verified) (*Verified, error) {
	var known Verified
	if last != nil {
		known = *last
	}
	answer, err := client.Poll(ctx, f.URL, known.etag, MaxSize)
	switch {
	case errors.Is(err, web.TooLargeError(MaxSize)):
		return nil, tooLarge()
	case err != nil:
		return nil, err
	case answer.Unchanged:
		known.LocalAddr = answer.LocalAddr
		return &known, nil
	}
	v, err := f.Open(answer.Body, last)
	if err != nil {
		return nil, err
	}
	v.etag, v.LocalAddr = answer.ETag, answer.LocalAddr
	return v, nil
}

// Request asks for the order's config. hostKey is the node's Ed25519 private key
// file, which opens an encrypted one.
func (v *Verified) Request(hostKey []byte) fetch.Request {
	return fetch.Request{URL: v.Config.URL, SHA256: v.Config.SHA256, DigestSigned: true, Hostname: v.Node, HostKey: hostKey}
}
