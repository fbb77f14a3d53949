package sign

import (
	"cmp"
	"fmt"
	"io/fs"

	"github.com/routerd-iso/routerd-iso/builder/outfile"
)

// PairOptions says where and how WritePair stores a key.
type PairOptions struct {
	SecretPath, PublicPath string
	// Force allows existing files to be replaced.
	Force bool
	// Password, if set, gives the password that encrypts the secret key.
	Password func() (string, error)
}

// WritePair makes a new key and writes its two files.
func WritePair(o PairOptions) (*Key, error) {
	err := cmp.Or(outfile.RefuseExisting(o.SecretPath, o.Force), outfile.RefuseExisting(o.PublicPath, o.Force))
	if err != nil {
		return nil, err
	}
	var password string
	if o.Password != nil {
		if password, err = o.Password(); err != nil {
			return nil, fmt.Errorf("cannot encrypt %s: %w", o.SecretPath, err)
		}
	}
	key, err := Generate()
	if err != nil {
		return nil, err
	}
	secret, err := key.SecretFile(password)
	if err != nil {
		return nil, fmt.Errorf("cannot write %s: %w", o.SecretPath, err)
	}
	return key, o.write(secret, key.PublicFile())
}

// write names neither file until both are written.
func (o PairOptions) write(secret, public []byte) error {
	secretFile, err := draft(o.SecretPath, secret, 0o600)
	if err != nil {
		return err
	}
	defer secretFile.Discard()
	publicFile, err := draft(o.PublicPath, public, 0o644)
	if err != nil {
		return err
	}
	defer publicFile.Discard()
	if err := secretFile.CommitDurably(); err != nil {
		return err
	}
	return publicFile.CommitDurably()
}

func draft(path string, data []byte, perm fs.FileMode) (*outfile.File, error) {
	f, err := outfile.Create(path, perm)
	if err != nil {
		return nil, err
	}
	if _, err := f.Write(data); err != nil {
		f.Discard()
		return nil, fmt.Errorf("cannot write %s: %w", path, err)
	}
	return f, nil
}
