package report

import (
	"crypto/ed25519"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"io"
	"net/http"
	"sync"
)

// Read returns the document that a request carries, or a Refusal.
func Read(w http.ResponseWriter, req *http.Request) ([]byte, error) {
	if req.ContentLength > MaxSize {
		return nil, Oversize
	}
	document, err := io.ReadAll(http.MaxBytesReader(w, req.Body, MaxSize))
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return nil, Oversize
	} else if err != nil {
		return nil, Cut
	}
	return document, nil
}

// Checker is the server's side. The zero value is ready, and safe for concurrent use.
type Checker struct {
	mu         sync.Mutex
	challenges map[string]string // by node
}

// Check returns a Refusal unless the document was signed by key for the node's
// current challenge, which it then uses up. It adds the next one to the answer.
func (c *Checker) Check(answer, request http.Header, node string, key ed25519.PublicKey, document []byte) error {
	encoded, challenge := request.Get(signatureHeader), request.Get(challengeHeader)
	if encoded == "" {
		return Unsigned
	}
	signature, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil || !ed25519.Verify(key, message(challenge, document), signature) {
		return Forged
	}
	next, fresh := c.spend(node, challenge)
	answer.Set(challengeHeader, next)
	if !fresh {
		return Replayed
	}
	return nil
}

// spend leaves the challenge as it is after a wrong answer, so that replays cannot keep a node out.
func (c *Checker) spend(node, challenge string) (next string, fresh bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.challenges == nil {
		c.challenges = map[string]string{}
	}
	current, known := c.challenges[node]
	fresh = known && challenge == current
	if fresh || !known {
		c.challenges[node] = rand.Text()
	}
	return c.challenges[node], fresh
}
