package sign

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"runtime/debug"
	"strings"

	"aead.dev/minisign"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/routerd-iso/routerd-iso/bootstrap/fetch"
)

const maxKeyFileSize = 16 << 10

// Key is a secret key.
type Key struct{ private minisign.PrivateKey }

// Generate returns a new key.
func Generate() (*Key, error) {
	_, private, err := minisign.GenerateKey(nil)
	if err != nil {
		return nil, fmt.Errorf("cannot make a key: %w", err)
	}
	return &Key{private}, nil
}

// ID returns the key's id as minisign prints it.
func (k *Key) ID() string { return fmt.Sprintf("%016X", k.private.ID()) }

// Public returns the public key as the one line that config_public_key takes.
func (k *Key) Public() string { return fmt.Sprint(k.private.Public()) }

// PublicFile returns the content of the key's .pub file.
func (k *Key) PublicFile() []byte {
	return fmt.Appendf(nil, "untrusted comment: minisign public key %s\n%s\n", k.ID(), k.Public())
}

// SecretFile returns the content of the key's .key file, encrypted unless the
// password is empty.
func (k *Key) SecretFile(password string) ([]byte, error) {
	if password != "" {
		text, err := minisign.EncryptKey(password, k.private)
		return append(text, '\n'), err
	}
	text, err := k.private.MarshalText()
	// The library's comment calls every key encrypted.
	_, line, _ := strings.Cut(string(text), "\n")
	return fmt.Appendf(nil, "untrusted comment: minisign secret key %s, without a password\n%s\n", k.ID(), line), err
}

// LoadKey reads a secret key file. It calls password, such as Prompt, only if
// the key is encrypted.
func LoadKey(path string, password func() (string, error)) (*Key, error) {
	key, err := loadKey(path, password)
	if err != nil {
		return nil, fmt.Errorf("cannot use the signing key %s: %w", path, err)
	}
	return key, nil
}

func loadKey(path string, password func() (string, error)) (*Key, error) {
	text, err := readKeyFile(path)
	if err != nil {
		return nil, err
	}
	if _, err := fetch.ParsePublicKey(text); err == nil {
		return nil, errors.New("it is a public key; signing needs the .key file")
	}
	if minisign.IsEncrypted([]byte(text)) {
		return decrypt(text, password)
	}
	key := new(Key)
	if key.private.UnmarshalText([]byte(text)) != nil {
		return nil, errors.New("it is not a minisign secret key; `routerd-iso keygen` makes one")
	}
	// Without a password the file has no checksum, and a damaged key would sign
	// what no node accepts.
	if Verify([]string{key.Public()}, strings.NewReader(""), key.Sign(nil, "")) != nil {
		return nil, errors.New("it is damaged: its two halves do not match")
	}
	return key, nil
}

func decrypt(text string, password func() (string, error)) (*Key, error) {
	secret, err := password()
	if err != nil {
		return nil, err
	}
	// minisign's key derivation takes 1 GiB, which a long build should not keep.
	defer debug.FreeOSMemory()
	private, err := minisign.DecryptKey(secret, []byte(text))
	if err != nil {
		return nil, errors.New("the password is wrong, or the file is damaged")
	}
	return &Key{private}, nil
}

// LoadPublicKey reads a public key file, and returns the key's one base64 line.
func LoadPublicKey(path string) (string, error) {
	var key minisign.PublicKey
	text, err := readKeyFile(path)
	if err == nil {
		key, err = fetch.ParsePublicKey(text)
	}
	if err != nil && (minisign.IsEncrypted([]byte(text)) || new(minisign.PrivateKey).UnmarshalText([]byte(text)) == nil) {
		err = errors.New("it is a secret key; give the .pub file")
	}
	if err != nil {
		return "", fmt.Errorf("cannot use the public key %s: %w", path, err)
	}
	return key.String(), nil
}

// readKeyFile returns a file's lines as UTF-8, without blank ones or indentation.
func readKeyFile(path string) (string, error) {
	data, err := readHead(path)
	var pathErr *fs.PathError
	switch {
	case errors.As(err, &pathErr):
		return "", pathErr.Err
	case err != nil:
		return "", err
	case len(data) > maxKeyFileSize:
		return "", fmt.Errorf("it is larger than %d KiB, which no key is", maxKeyFileSize>>10)
	}
	lines := strings.FieldsFunc(string(data), func(r rune) bool { return r == '\n' || r == '\r' })
	var text strings.Builder
	for _, line := range lines {
		if line = strings.TrimSpace(line); line != "" {
			text.WriteString(line + "\n")
		}
	}
	return text.String(), nil
}

func readHead(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }()
	return io.ReadAll(io.LimitReader(transform.NewReader(f, unicode.BOMOverride(transform.Nop)), maxKeyFileSize+1))
}
