package report

import (
	"context"
	"crypto/ed25519"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"

	"github.com/routerd-iso/routerd-iso/internal/web"
)

// Sender posts one node's reports. The zero value is ready, and safe for
// concurrent use. Keeping one saves a request for each report.
type Sender struct {
	challenge atomic.Value // string
}

// Post makes one attempt to deliver a status document, signed unless key is nil.
// Its errors are those of client.Post, joined by the Refusal if there is one.
func (s *Sender) Post(ctx context.Context, client web.Client, address string, key ed25519.PrivateKey, document []byte) error {
	if client.Transport == nil {
		client.Transport = web.Direct(nil, nil)
	}
	var err error
	// The second try has the challenge. A third is for when a report that was given up on arrived after all.
	for range 3 {
		e := &exchange{next: client.Transport, sender: s, key: key, document: document}
		signing := client
		signing.Transport = e
		if err = signing.Post(ctx, address, document); err != nil && e.refusal.Error() != "" {
			err = fmt.Errorf("%w: %w", err, e.refusal)
		}
		if !errors.Is(err, Replayed) {
			break
		}
	}
	return err
}

// exchange signs one request, and reads the headers of its answer.
type exchange struct {
	next     http.RoundTripper
	sender   *Sender
	key      ed25519.PrivateKey
	document []byte
	refusal  Refusal
}

func (e *exchange) RoundTrip(req *http.Request) (*http.Response, error) {
	if e.key != nil {
		challenge, _ := e.sender.challenge.Load().(string)
		req = req.Clone(req.Context())
		req.Header.Set(challengeHeader, challenge)
		req.Header.Set(signatureHeader, base64.StdEncoding.EncodeToString(ed25519.Sign(e.key, message(challenge, e.document))))
	}
	resp, err := e.next.RoundTrip(req)
	if err != nil {
		return nil, err
	}
	e.refusal = Refusal(resp.Header.Get(refusalHeader))
	// An endless challenge would make every later request too large to be answered.
	if next := resp.Header.Get(challengeHeader); next != "" && len(next) <= 128 {
		e.sender.challenge.Store(next)
	}
	return resp, nil
}
