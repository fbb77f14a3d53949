// Package order writes and checks orders: the signed files that tell a follower
// which config, SSH keys and image it is to have.
//
// An order is one line of JSON, then the four lines of that line's minisign
// signature. Every error holds a diag.Problem.
package order

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/url"

	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/userdata"
	"github.com/routerd-iso/routerd-iso/internal/code"
	"github.com/routerd-iso/routerd-iso/internal/web"
)

const (
	// Format is the version of the file's format. A field that a node may ignore needs no new one.
	Format = 1
	// MaxSize bounds the whole file.
	MaxSize = 256 << 10
	// FileName is what an order is called in its node's folder of www/.
	FileName = "order"

	signatureLines = 4
)

// Order is the first line of the file.
type Order struct {
	Format int    `json:"format"`
	Node   string `json:"node"`
	// Version rises with each change of the node's order.
	Version int64  `json:"version"`
	Config  Object `json:"config"`
	// SSHAuthorizedKeys replace the seed's unless they are nil. An empty list revokes all.
	SSHAuthorizedKeys []string `json:"ssh_authorized_keys,omitzero"`
	Image             *Image   `json:"image,omitempty"`
	// Handovers lead from the key that a seed or image names to the one that signed.
	Handovers []Handover `json:"key_handovers,omitempty"`
}

// Object is a file on a web server. Its URL may be relative to the order's.
type Object struct {
	URL    string `json:"url"`
	SHA256 string `json:"sha256"`
}

// Image is the ISO that the node is to run.
type Image struct {
	Object
	Release string `json:"release,omitempty"`
}

// Signer makes minisign signatures of data that is published as the file name.
type Signer interface {
	Sign(data []byte, name string) []byte
}

// Encode returns the signed file. It refuses an order that no node would take.
func (o Order) Encode(key Signer) ([]byte, error) {
	o.Format = Format
	line, err := json.Marshal(o)
	if err != nil {
		return nil, invalid("it cannot be written as JSON: %v", err)
	}
	line = append(line, '\n')
	data := append(append(line, bytes.TrimSpace(key.Sign(line, FileName))...), '\n')
	_, err = Parse(data)
	return data, err
}

// Is reports whether a file starts as an order does, whatever else is wrong with it.
func Is(data []byte) bool {
	line := bytes.TrimSpace(bytes.TrimPrefix(firstLine(data), []byte("\ufeff")))
	return bytes.HasPrefix(line, []byte(`{"format":`)) && bytes.Contains(line, []byte(`"node":`))
}

// Parse reads an order without asking who signed it.
func Parse(data []byte) (Order, error) {
	line, signature, err := split(data)
	if err != nil {
		return Order{}, err
	}
	var o Order
	// The decoder's messages quote the input, so none is passed on.
	switch err := json.Unmarshal(line, &o); {
	case o.Format > Format:
		return Order{}, invalid("it has format %d, and this release reads format %d", o.Format, Format).WithHint("use a newer image")
	case err != nil:
		return Order{}, invalid("its first line is not the JSON of an order").WithHint("publish the file that `routerd-iso fleet` wrote, as it is")
	case len(signature) == 0:
		return Order{}, refused(code.SignatureInvalid, "it is not signed").WithHint("write it with `routerd-iso fleet --sign-key`")
	case bytes.Count(signature, []byte("\n"))+1 < signatureLines:
		return Order{}, cutShort()
	}
	return o, o.check()
}

// split returns the first line with its newline, and the rest.
func split(data []byte) (line, signature []byte, err error) {
	end := bytes.IndexByte(data, '\n') + 1
	switch text := bytes.TrimSpace(data); {
	case len(data) > MaxSize:
		return nil, nil, tooLarge()
	case bytes.HasPrefix(text, []byte("<")):
		return nil, nil, invalid("it is an HTML or XML page, such as a login page").WithHint("check follow_url")
	case end == 0 && json.Valid(data):
		return data, nil, nil
	case end == 0 && (len(text) == 0 || text[0] == '{'):
		return nil, nil, cutShort()
	}
	return data[:end], bytes.TrimSpace(data[end:]), nil
}

func (o Order) check() error {
	switch {
	case o.Format != Format:
		return invalid("it has no format")
	case userdata.CheckHostname(o.Node) != nil:
		return invalid("node is not a hostname")
	case o.Version <= 0:
		return invalid("version is not a positive number")
	case !o.Config.valid():
		return invalid("config needs a url and a sha256 of 64 hex digits in lower case")
	case o.Image != nil && !o.Image.valid():
		return invalid("image needs a url and a sha256 of 64 hex digits in lower case")
	}
	for i, key := range o.SSHAuthorizedKeys {
		if line, err := userdata.ParseKey(key); err != nil || line != key {
			return invalid("item %d of ssh_authorized_keys is not one SSH public key", i+1)
		}
	}
	return nil
}

func (o Object) valid() bool {
	digest, badDigest := userdata.NormaliseDigest(o.SHA256)
	_, badURL := url.Parse(o.URL)
	return o.URL != "" && badURL == nil && badDigest == nil && digest == o.SHA256
}

func refused(code, reason string, args ...any) diag.Problem {
	return diag.Errorf(code, "the order is refused: %s", fmt.Sprintf(reason, args...))
}

func invalid(reason string, args ...any) diag.Problem {
	return refused(code.OrderInvalid, reason, args...)
}

func cutShort() diag.Problem { return invalid("it is cut short").WithHint("upload it again") }

func tooLarge() diag.Problem { return invalid("%v", web.TooLargeError(MaxSize)) }
