package fetch

import (
	"bytes"
	"errors"
	"io"

	"filippo.io/age"
	"filippo.io/age/agessh"
	"filippo.io/age/armor"

	"github.com/routerd-iso/routerd-iso/bootstrap/bundle"
	"github.com/routerd-iso/routerd-iso/internal/code"
	"github.com/routerd-iso/routerd-iso/internal/nodekey"
)

// decrypt returns an object as it is unless age encrypted it.
func (r Request) decrypt(object []byte) ([]byte, error) {
	const hint = "attach the node's config disk, or give `fleet` the node's public key as host_key"
	var source io.Reader = bytes.NewReader(object)
	if bytes.HasPrefix(object, []byte(armor.Header)) {
		source = armor.NewReader(source)
	} else if !bytes.HasPrefix(object, []byte("age-encryption.org/")) {
		return object, nil
	}
	identity, err := r.identity()
	if err != nil {
		return nil, refuse(code.HostKeyMismatch, r.URL, "it is encrypted, and there is no host key to open it with", hint)
	}
	var plain []byte
	if source, err = age.Decrypt(source, identity); err == nil {
		plain, err = io.ReadAll(source)
	}
	if _, other := errors.AsType[*age.NoIdentityMatchError](err); other {
		return nil, refuse(code.HostKeyMismatch, r.URL, "it is encrypted to another key than this node's host key", hint)
	} else if err != nil {
		return nil, refuse(bundle.CodeInvalid, r.URL, "it is a damaged age file", "publish it again")
	}
	return plain, nil
}

func (r Request) identity() (age.Identity, error) {
	key, err := nodekey.Parse(r.HostKey)
	if err != nil {
		return nil, err
	}
	return agessh.NewEd25519Identity(key)
}
