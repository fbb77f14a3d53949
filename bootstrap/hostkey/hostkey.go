// Package hostkey makes and installs a node's SSH host keys. It leaves out RSA,
// whose generation takes seconds on a slow machine and which no current client needs.
package hostkey

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/pem"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/crypto/ssh"

	"github.com/routerd-iso/routerd-iso/bootstrap/state"
)

type kind struct {
	file     string
	generate func() (crypto.PrivateKey, error)
}

var kinds = []kind{
	{"ssh_host_ed25519_key", func() (crypto.PrivateKey, error) {
		_, key, err := ed25519.GenerateKey(rand.Reader)
		return key, err
	}},
	{"ssh_host_ecdsa_key", func() (crypto.PrivateKey, error) { return ecdsa.GenerateKey(elliptic.P256(), rand.Reader) }},
}

// Set is one key of each kind.
type Set struct {
	// Files holds each private key and its ".pub".
	Files        []state.File
	Fingerprints []string
}

// Complete returns the usable keys among kept, with a new key for each that is missing.
func Complete(kept []state.File) (Set, error) {
	var set Set
	for _, k := range kinds {
		private, signer, err := k.keepOrMake(kept)
		if err != nil {
			return Set{}, fmt.Errorf("cannot make %s: %w", k.file, err)
		}
		set.Files = append(set.Files,
			state.File{Name: k.file, Data: private},
			state.File{Name: k.file + ".pub", Data: ssh.MarshalAuthorizedKey(signer.PublicKey())})
		set.Fingerprints = append(set.Fingerprints, ssh.FingerprintSHA256(signer.PublicKey()))
	}
	return set, nil
}

func (k kind) keepOrMake(kept []state.File) ([]byte, ssh.Signer, error) {
	if i := slices.IndexFunc(kept, func(f state.File) bool { return f.Name == k.file }); i >= 0 {
		if signer, err := ssh.ParsePrivateKey(kept[i].Data); err == nil {
			return kept[i].Data, signer, nil
		}
	}
	key, err := k.generate()
	if err != nil {
		return nil, nil, err
	}
	block, err := ssh.MarshalPrivateKey(key, "")
	if err != nil {
		return nil, nil, err
	}
	signer, err := ssh.NewSignerFromKey(key)
	return pem.EncodeToMemory(block), signer, err
}

// Installed returns the private keys that dir holds.
func Installed(dir string) []state.File {
	var files []state.File
	for _, k := range kinds {
		if data, err := os.ReadFile(filepath.Join(dir, k.file)); err == nil {
			files = append(files, state.File{Name: k.file, Data: data})
		}
	}
	return files
}

// Install writes the keys into sshd's folder.
func (s Set) Install(dir string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	for _, file := range s.Files {
		mode := os.FileMode(0o600)
		if filepath.Ext(file.Name) == ".pub" {
			mode = 0o644
		}
		if err := os.WriteFile(filepath.Join(dir, file.Name), file.Data, mode); err != nil {
			return err
		}
	}
	return nil
}
