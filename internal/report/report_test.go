package report

import (
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/pem"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/routerd-iso/routerd-iso/internal/web"
)

// desk is a server for one node. Its requests come one at a time.
type desk struct {
	*httptest.Server
	checker *Checker
	key     ed25519.PrivateKey
	seen    []http.Header
	taken   []string
}

func newDesk(t *testing.T) *desk {
	public, private, _ := ed25519.GenerateKey(nil)
	d := &desk{checker: new(Checker), key: private}
	d.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		d.seen = append(d.seen, req.Header)
		document, err := Read(w, req)
		if err == nil {
			err = d.checker.Check(w.Header(), req.Header, "rt07", public, document)
		}
		if refusal, refused := errors.AsType[Refusal](err); refused {
			refusal.Answer(w)
			return
		}
		d.taken = append(d.taken, string(document))
	}))
	t.Cleanup(d.Close)
	return d
}

func (d *desk) post(t *testing.T, s *Sender, document string) {
	t.Helper()
	if err := s.Post(t.Context(), web.Client{}, d.URL, d.key, []byte(document)); err != nil {
		t.Fatal(err)
	}
}

func TestEitherSideMayForgetEverything(t *testing.T) {
	d, node := newDesk(t), new(Sender)
	d.post(t, node, "first")
	d.post(t, node, "second")
	if len(d.seen) != 3 {
		t.Errorf("two reports took %d requests, want 3", len(d.seen))
	}
	node = new(Sender)
	d.post(t, node, "node rebooted")
	d.checker = new(Checker)
	d.post(t, node, "server restarted")
	if want := []string{"first", "second", "node rebooted", "server restarted"}; !slices.Equal(d.taken, want) {
		t.Errorf("took %q, want %q", d.taken, want)
	}
}

func TestRecordedRequestsAreRefused(t *testing.T) {
	d, node := newDesk(t), new(Sender)
	d.post(t, node, "ok")
	recorded := slices.Clone(d.seen)
	again := func(header http.Header, document string, want Refusal) {
		t.Helper()
		err := new(Sender).Post(t.Context(), web.Client{Header: header}, d.URL, nil, []byte(document))
		if !errors.Is(err, want) {
			t.Errorf("got %v, want %s", err, string(want))
		}
	}
	for _, header := range recorded {
		again(header, "ok", Replayed)
		again(header, "failed", Forged)
		current := header.Clone()
		current.Set(challengeHeader, d.checker.challenges["rt07"])
		again(current, "ok", Forged)
	}
	before := len(d.seen)
	if d.post(t, node, "next"); len(d.seen) != before+1 {
		t.Error("the replays used up the node's challenge")
	}
	d.checker = new(Checker)
	for _, header := range recorded {
		again(header, "ok", Replayed)
	}
	if want := []string{"ok", "next"}; !slices.Equal(d.taken, want) {
		t.Errorf("took %q, want %q", d.taken, want)
	}
}

func TestTheNodeLearnsWhyItWasRefused(t *testing.T) {
	d := newDesk(t)
	_, other, _ := ed25519.GenerateKey(nil)
	for want, c := range map[string]struct {
		key  ed25519.PrivateKey
		size int
	}{
		"status 403 Forbidden: " + Unsigned.Error():                {nil, 1},
		"status 403 Forbidden: " + Forged.Error():                  {other, 1},
		"status 413 Request Entity Too Large: " + Oversize.Error(): {d.key, MaxSize + 1},
	} {
		err := new(Sender).Post(t.Context(), web.Client{}, d.URL, c.key, make([]byte, c.size))
		if err == nil || err.Error() != want || web.Status(err) == 0 {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestAnyOtherServerGetsTheDocumentOnce(t *testing.T) {
	var got []string
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, req *http.Request) {
		body, _ := io.ReadAll(req.Body)
		got = append(got, req.Header.Get("Content-Type")+" "+string(body))
	}))
	defer server.Close()
	_, key, _ := ed25519.GenerateKey(nil)
	err := new(Sender).Post(t.Context(), web.Client{}, server.URL, key, []byte("{}\n"))
	if err != nil || !slices.Equal(got, []string{"application/json {}\n"}) {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestKeysAreReadAsSSHWritesThem(t *testing.T) {
	_, good, _ := ed25519.GenerateKey(nil)
	other, _ := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	parse := func(key any) (ed25519.PrivateKey, ed25519.PublicKey, error) {
		block, _ := ssh.MarshalPrivateKey(key, "")
		signer, _ := ssh.NewSignerFromKey(key)
		private, err1 := ParsePrivateKey(pem.EncodeToMemory(block))
		public, err2 := ParsePublicKey(string(ssh.MarshalAuthorizedKey(signer.PublicKey())))
		return private, public, errors.Join(err1, err2)
	}
	if private, public, err := parse(good); err != nil || !private.Equal(good) || !public.Equal(good.Public()) {
		t.Errorf("an Ed25519 key did not come back: %v", err)
	}
	if _, _, err := parse(other); err == nil || strings.Count(err.Error(), "not an Ed25519 key") != 2 {
		t.Errorf("an ECDSA key: %v", err)
	}
}
