package sign

import (
	"cmp"
	"fmt"
	"io"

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
	// One write inside the other: neither file appears unless both could be written.
	return key, outfile.Write(o.SecretPath, 0o600, func(w io.Writer) error {
		if _, err := w.Write(secret); err != nil {
			return fmt.Errorf("cannot write %s: %w", o.SecretPath, err)
		}
		return outfile.WriteBytes(o.PublicPath, key.PublicFile(), 0o644)
	})
}
