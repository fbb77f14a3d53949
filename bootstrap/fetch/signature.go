package fetch

import (
	"bytes"
	"context"
	"errors"
	"net/url"
	"slices"
	"strings"

	"aead.dev/minisign"
)

const maxSignatureSize = 16 << 10

// ParsePublicKey reads a minisign public key: its base64 line, or its whole file.
func ParsePublicKey(text string) (minisign.PublicKey, error) {
	var key minisign.PublicKey
	text = strings.TrimSpace(strings.TrimPrefix(text, "\ufeff"))
	line := text
	if comment, rest, _ := strings.Cut(text, "\n"); strings.HasPrefix(comment, "untrusted comment:") {
		line = strings.TrimSpace(rest)
	}
	if strings.Contains(line, "\n") || key.UnmarshalText([]byte(line)) != nil {
		return key, errors.New("it is not one minisign public key, which is 56 characters starting with RW")
	}
	return key, nil
}

// signingKeys returns the keys of which one must have signed the config, or nil
// if it needs no signature.
func (r Request) signingKeys() ([]minisign.PublicKey, error) {
	if r.SHA256 != "" && (r.DigestSigned || !r.RequireSignature) {
		return nil, nil
	}
	texts, origin := r.TrustedKeys, "a trusted key of the image"
	switch {
	case len(texts) > 0:
	case r.RequireSignature:
		return nil, refuse(CodeSignatureInvalid, r.URL, "the image requires a signature and trusts no key", "add trusted_keys to image.yaml")
	case r.PublicKey != "":
		texts, origin = []string{r.PublicKey}, "config_public_key"
	}
	var keys []minisign.PublicKey
	for _, text := range texts {
		key, err := ParsePublicKey(text)
		if err != nil {
			return nil, refuse(CodeSignatureInvalid, r.URL, "%s is bad: %v", "use the last line of the .pub file", origin, err)
		}
		keys = append(keys, key)
	}
	return keys, nil
}

// signatureURL keeps the query, which may be what grants access to the folder.
func (r Request) signatureURL() string {
	u, err := url.Parse(r.URL)
	if r.SignatureURL != "" || err != nil {
		return r.SignatureURL
	}
	u.Path, u.RawPath = u.Path+".minisig", u.EscapedPath()+".minisig"
	return u.String()
}

func (c *Client) checkSignature(ctx context.Context, r Request, keys []minisign.PublicKey, body []byte) error {
	const hint = "sign it with `routerd-iso bundle --sign-key`, and publish the .minisig file beside it"
	address := r.signatureURL()
	object, err := c.download(ctx, target{url: address, limit: maxSignatureSize})
	var failed *failure
	if errors.As(err, &failed) && !failed.transient {
		return refuse(CodeSignatureInvalid, r.URL, "it needs a signature, and %s gives none: %s", hint, Redact(address), failed.reason)
	} else if err != nil {
		return err
	}
	text := bytes.TrimPrefix(object.Body, []byte("\ufeff"))
	var signature minisign.Signature
	if signature.UnmarshalText(text) != nil {
		return refuse(CodeSignatureInvalid, r.URL, "%s is not a minisign signature", hint, Redact(address))
	}
	i := slices.IndexFunc(keys, func(key minisign.PublicKey) bool { return key.ID() == signature.KeyID })
	if i < 0 {
		return refuse(CodeSignatureInvalid, r.URL, "it is signed by the key %016X, which is not trusted",
			"sign it with a key in the image's trusted_keys or, if it has none, with that of config_public_key", signature.KeyID)
	}
	if !minisign.Verify(keys[i], body, text) {
		return refuse(CodeSignatureInvalid, r.URL, "its signature does not match its content", hint)
	}
	return nil
}
