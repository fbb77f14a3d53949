package fleet

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"filippo.io/age"
	"filippo.io/age/agessh"
	"filippo.io/age/armor"

	"github.com/routerd-iso/routerd-iso/bootstrap/yamldoc"
	"github.com/routerd-iso/routerd-iso/builder/pack"
)

var errNoIdentity = errors.New("it is encrypted with age, and no identity was given")

// loadIdentities reads age key files and unencrypted SSH private keys.
func loadIdentities(paths []string) (identities []age.Identity, err error) {
	for _, path := range paths {
		data, err := yamldoc.ReadFile(path, yamldoc.Options{})
		if err != nil {
			return nil, err
		}
		text, problems := yamldoc.Text(path, data, yamldoc.Options{})
		if err := problems.Err(); err != nil {
			return nil, err
		}
		// The libraries' errors can quote the key, so they are not passed on.
		if found, err := age.ParseIdentities(bytes.NewReader(text)); err == nil {
			identities = append(identities, found...)
		} else if found, err := agessh.ParseIdentity(text); err == nil {
			identities = append(identities, found)
		} else {
			return nil, fmt.Errorf("cannot use %s as an identity: it is neither a key from age-keygen nor an SSH private key without a passphrase", path)
		}
	}
	return identities, nil
}

// decrypt returns data as it is unless age encrypted it. Age does not compress,
// so the result is never larger than data.
func decrypt(data []byte, identities []age.Identity) (plain []byte, encrypted bool, err error) {
	if !pack.IsEncrypted(data) {
		return data, false, nil
	}
	var source io.Reader = bytes.NewReader(data)
	if text := pack.Armored(data); text != nil {
		source = armor.NewReader(bytes.NewReader(text))
	}
	if len(identities) == 0 {
		return nil, true, errNoIdentity
	}
	r, err := age.Decrypt(source, identities...)
	if err == nil {
		plain, err = io.ReadAll(r)
	}
	if _, ok := errors.AsType[*age.NoIdentityMatchError](err); ok {
		return nil, true, errors.New("it is encrypted to none of the identities given")
	} else if err != nil {
		return nil, true, errors.New("it is a damaged age file; git must not convert the line ends of one that is not armored")
	}
	return plain, true, nil
}
