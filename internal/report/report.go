// Package report carries a node's status document to the fleet's server.
//
// The body is the document, unchanged, so any server can take it. One header
// holds a challenge, and another the host key's signature of that and the body.
// Each challenge is good for one report, and every answer to a well signed
// report names the next. A node that does not know it, because either side has
// restarted, is refused once and sends again. So a replay is refused with no
// clock involved, and neither side has anything to keep on disk.
package report

import (
	"crypto/ed25519"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/crypto/ssh"
)

// MaxSize is the size of the largest report that a server takes.
const MaxSize = 256 << 10

const (
	challengeHeader = "Routerd-Challenge"
	signatureHeader = "Routerd-Signature"
	refusalHeader   = "Routerd-Refusal"
)

// message is what is signed. Its first line keeps the signature from meaning anything to SSH.
func message(challenge string, document []byte) []byte {
	return slices.Concat([]byte("routerd status report 1\n"+challenge+"\n"), document)
}

var errNotEd25519 = errors.New("it is not an Ed25519 key")

// ParsePrivateKey reads a file such as ssh_host_ed25519_key.
func ParsePrivateKey(file []byte) (ed25519.PrivateKey, error) {
	parsed, err := ssh.ParseRawPrivateKey(file)
	if err != nil {
		return nil, fmt.Errorf("cannot read the host key: %w", err)
	}
	switch key := parsed.(type) {
	case *ed25519.PrivateKey:
		return *key, nil
	case ed25519.PrivateKey:
		return key, nil
	}
	return nil, fmt.Errorf("cannot use the host key: %w", errNotEd25519)
}

// ParsePublicKey reads a line such as "ssh-ed25519 AAAA...".
func ParsePublicKey(line string) (ed25519.PublicKey, error) {
	parsed, _, _, _, err := ssh.ParseAuthorizedKey([]byte(line))
	if err != nil {
		return nil, fmt.Errorf("cannot read the host key: %w", err)
	}
	if parsed.Type() != ssh.KeyAlgoED25519 {
		return nil, fmt.Errorf("cannot use the host key: %w", errNotEd25519)
	}
	return parsed.(ssh.CryptoPublicKey).CryptoPublicKey().(ed25519.PublicKey), nil
}
