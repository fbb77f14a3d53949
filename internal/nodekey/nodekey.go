// Package nodekey handles a node's Ed25519 SSH host key as the fleet uses it: its
// place on a config disk, and the bundles that are encrypted to it.
package nodekey

import (
	"bytes"
	"crypto/ed25519"
	"errors"
	"io/fs"
	"path"
	"strings"
	"syscall"

	"golang.org/x/crypto/ssh"

	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/internal/code"
)

// File is the private key's name, on a config disk as in /etc/ssh.
const File = "ssh_host_ed25519_key"

const maxSize = 64 << 10

// DiskPath is where `fleet` puts a node's key on its config disk. It names the
// node, so that a disk on the wrong machine gives no two nodes one key.
func DiskPath(hostname string) string {
	short, _, _ := strings.Cut(strings.ToLower(hostname), ".")
	return path.Join("routerd/hosts", short, File)
}

// FromDisk returns the private key file that a config disk holds for a node, or nil.
func FromDisk(disk fs.FS, hostname string) ([]byte, error) {
	for _, name := range []string{DiskPath(hostname), File, "routerd/" + File} {
		data, err := read(disk, name)
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
			continue
		} else if err != nil {
			return nil, diag.Errorf(code.HostKeyInvalid, "cannot use %s on the config disk: %v", name, err).WithHint("write the disk again")
		}
		return data, nil
	}
	return nil, nil
}

func read(disk fs.FS, name string) ([]byte, error) {
	if info, err := fs.Stat(disk, name); err != nil {
		return nil, err
	} else if !info.Mode().IsRegular() || info.Size() > maxSize {
		return nil, errors.New("it is not a key file")
	}
	data, err := fs.ReadFile(disk, name)
	if err == nil {
		data = Tidy(data)
		_, err = Parse(data)
	}
	return data, err
}

// Tidy undoes what editors do to a key file, which sshd would then refuse.
func Tidy(file []byte) (tidy []byte) {
	for line := range bytes.Lines(bytes.TrimPrefix(file, []byte("\ufeff"))) {
		if line = bytes.TrimSpace(line); len(line) > 0 {
			tidy = append(append(tidy, line...), '\n')
		}
	}
	return tidy
}

// Parse reads a private key file. Its errors never quote the file.
func Parse(file []byte) (ed25519.PrivateKey, error) {
	parsed, err := ssh.ParseRawPrivateKey(file)
	if _, locked := errors.AsType[*ssh.PassphraseMissingError](err); locked {
		return nil, errors.New("it has a passphrase, which a node cannot type")
	} else if err != nil {
		return nil, errors.New("it is not an SSH private key")
	}
	key, ok := parsed.(*ed25519.PrivateKey)
	if !ok {
		return nil, errors.New("it is not an Ed25519 key in OpenSSH's format")
	}
	return *key, nil
}
