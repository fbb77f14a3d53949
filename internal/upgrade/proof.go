package upgrade

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"aead.dev/minisign"

	"github.com/routerd-iso/routerd-iso/bootstrap/fetch"
	"github.com/routerd-iso/routerd-iso/internal/delta"
	"github.com/routerd-iso/routerd-iso/internal/medium"
)

const (
	signatureExtension = ".minisig"
	maxSignatureSize   = 16 << 10
)

// proof is what an image must match. At least one of the two is set.
type proof struct {
	sha256    string
	signature []byte
	key       minisign.PublicKey
}

// proofFor refuses an image that nothing vouches for, before anything is written.
func (n Node) proofFor(ctx context.Context, r Request) (p proof, err error) {
	if p.sha256 = r.SHA256; r.SHA256 != "" && (r.Ordered || !n.Image.RequireSignature) {
		return p, nil
	}
	if len(n.Image.TrustedKeys) == 0 {
		return p, errors.New("nothing vouches for it: pass --sha256, as this image has no trusted_keys")
	}
	if r.isURL() {
		p.signature, err = (&fetch.Client{Patience: n.Patience}).Get(ctx, delta.Beside(r.From, signatureExtension), maxSignatureSize)
	} else {
		p.signature, err = medium.ReadSmall(os.DirFS(filepath.Dir(r.From)), filepath.Base(r.From)+signatureExtension, maxSignatureSize)
	}
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
		return p, errors.New("it is not signed: there is no " + signatureExtension + " file beside it")
	} else if err != nil {
		return p, err
	}
	var signature minisign.Signature
	if signature.UnmarshalText(p.signature) != nil {
		return p, errors.New("the " + signatureExtension + " file beside it is not a minisign signature")
	}
	for _, text := range n.Image.TrustedKeys {
		if p.key, err = fetch.ParsePublicKey(text); err == nil && p.key.ID() == signature.KeyID {
			return p, nil
		}
	}
	return p, fmt.Errorf("it is signed by the key %016X, which is not among this image's trusted_keys", signature.KeyID)
}

// check returns the image's SHA-256.
func (p proof) check(iso io.Reader) (string, error) {
	sum, signed := sha256.New(), minisign.NewReader(iso)
	if p.signature != nil {
		iso = signed
	}
	if _, err := io.CopyBuffer(sum, iso, make([]byte, 1<<20)); err != nil {
		return "", err
	}
	switch got := hex.EncodeToString(sum.Sum(nil)); {
	case p.sha256 != "" && got != p.sha256:
		return "", fmt.Errorf("its SHA-256 is %s, not %s", got, p.sha256)
	case p.signature != nil && !signed.Verify(p.key, p.signature):
		return "", errors.New("its signature does not match its content")
	default:
		return got, nil
	}
}
