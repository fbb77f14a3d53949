package order_test

import (
	"bytes"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/routerd-iso/routerd-iso/bootstrap/bundle"
	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/fetch"
	"github.com/routerd-iso/routerd-iso/bootstrap/testenv"
	"github.com/routerd-iso/routerd-iso/builder/sign"
	"github.com/routerd-iso/routerd-iso/internal/code"
	"github.com/routerd-iso/routerd-iso/internal/order"
)

const sshKey = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAoKCgoKCgoKCgoKCgoKCgoKCgoKCgoKCgoKCgoKCgoK ann"

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func sample(version int64, handovers ...order.Handover) order.Order {
	digest := bundle.Digest(nil)
	return order.Order{
		Node: "rt07", Version: version, Config: order.Object{URL: "c.tar.zst", SHA256: digest}, SSHAuthorizedKeys: []string{sshKey},
		Image: &order.Image{Object: order.Object{URL: "../images/i.iso", SHA256: digest}, Release: "v1"}, Handovers: handovers,
	}
}

func follower(key *sign.Key) order.Follower {
	return order.Follower{URL: "https://config.example.net/r/rt07/order?token=1", PublicKey: key.Public(), Hostname: "rt07"}
}

func wantRefusal(t *testing.T, err error, code, reason string) {
	t.Helper()
	if p, _ := errors.AsType[diag.Problem](err); p.Code != code || !strings.Contains(p.Message, reason) {
		t.Errorf("got %v, want %s with %q", err, code, reason)
	}
}

func TestURLsAreResolvedAndKeepTheQuery(t *testing.T) {
	key := must(sign.Generate())
	v := must(follower(key).Open(must(sample(5).Encode(key)), nil))
	if v.Config.URL != "https://config.example.net/r/rt07/c.tar.zst?token=1" || v.Image.URL != "https://config.example.net/r/images/i.iso?token=1" {
		t.Errorf("got %s and %s", v.Config.URL, v.Image.URL)
	}
	o := sample(5)
	o.Config.URL = "https://other.example.net/c"
	if v := must(follower(key).Open(must(o.Encode(key)), nil)); v.Config.URL != o.Config.URL {
		t.Errorf("another host gets %s", v.Config.URL)
	}
}

func TestNoKeysDifferFromAnEmptyList(t *testing.T) {
	key, o := must(sign.Generate()), sample(1)
	for _, keys := range [][]string{nil, {}} {
		o.SSHAuthorizedKeys = keys
		if got := must(order.Parse(must(o.Encode(key)))).SSHAuthorizedKeys; (got == nil) != (keys == nil) {
			t.Errorf("%#v came back as %#v", keys, got)
		}
	}
}

func TestMinisignChecksAnOrderAndSignsOne(t *testing.T) {
	key, dir := must(sign.Generate()), t.TempDir()
	line, signature, _ := bytes.Cut(must(sample(5).Encode(key)), []byte("\n"))
	for name, data := range map[string][]byte{"line": append(bytes.Clone(line), '\n'), "line.minisig": signature, "key": must(key.SecretFile(""))} {
		must(0, os.WriteFile(filepath.Join(dir, name), data, 0o600))
	}
	cmd := exec.Command("sh", "-ec", `"$0" -Vqm line -P "$1"; "$0" -Sm line -s key >&2; cat line line.minisig`, testenv.Program(t, "minisign"), key.Public())
	cmd.Dir, cmd.Stderr = dir, t.Output()
	if v := must(follower(key).Open(must(cmd.Output()), nil)); v.Version != 5 {
		t.Errorf("got version %d", v.Version)
	}
}

func TestBadOrdersAreRefusedWithTheReason(t *testing.T) {
	key, stranger := must(sign.Generate()), must(sign.Generate())
	good := string(must(sample(5).Encode(key)))
	line := good[:strings.IndexByte(good, '\n')+1]
	signed := func(old, with string) string {
		edited := strings.Replace(line, old, with, 1)
		return edited + string(key.Sign([]byte(edited), "order"))
	}
	last := must(follower(key).Open([]byte(good), nil))
	for name, c := range map[string]struct{ data, code, reason string }{
		"unsigned":     {line, code.SignatureInvalid, "not signed"},
		"stranger":     {string(must(sample(6).Encode(stranger))), code.SignatureInvalid, stranger.ID()},
		"edited":       {strings.Replace(good, `"version":5`, `"version":6`, 1), code.SignatureInvalid, "does not match"},
		"other node":   {signed("rt07", "rt08"), code.OrderInvalid, `for the node "rt08"`},
		"no node":      {signed("rt07", ""), code.OrderInvalid, "not a hostname"},
		"replayed":     {signed(`"version":5`, `"version":4`), code.OrderStale, "4 is older than 5"},
		"same version": {signed("c.tar", "d.tar"), code.OrderStale, "another order with the version 5"},
		"newer format": {signed(`"format":1`, `"format":2`), code.OrderInvalid, "format 2"},
		"no digest":    {signed("e3b0", ""), code.OrderInvalid, "config needs"},
		"two in a key": {signed(" ann", ` ann\n`+sshKey), code.OrderInvalid, "item 1"},
		"empty":        {"", code.OrderInvalid, "cut short"},
		"page":         {"<html>\n", code.OrderInvalid, "HTML"},
		"config":       {"kind: Router\n", code.OrderInvalid, "not the JSON"},
		"oversize":     {good + strings.Repeat("\n", order.MaxSize), code.OrderInvalid, "larger than"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := follower(key).Open([]byte(c.data), last)
			wantRefusal(t, err, c.code, c.reason)
		})
	}
	for end := range len(good) - 1 {
		if end < len(line)-1 || end > len(line) {
			_, err := follower(key).Open([]byte(good[:end]), nil)
			wantRefusal(t, err, code.OrderInvalid, "cut short")
		}
	}
}

func TestTheImagesKeysSetTheSeedsAside(t *testing.T) {
	seed, image := must(sign.Generate()), must(sign.Generate())
	f := follower(seed)
	f.RequireSignature = true
	_, err := f.Open(must(sample(1).Encode(seed)), nil)
	wantRefusal(t, err, code.SignatureInvalid, "trusts no key")
	f.RequireSignature, f.TrustedKeys = false, []string{string(image.PublicFile())}
	_, err = f.Open(must(sample(1).Encode(seed)), nil)
	wantRefusal(t, err, code.SignatureInvalid, "not trusted")
	must(f.Open(must(sample(1).Encode(image)), nil))
}

func TestRotation(t *testing.T) {
	first, second, third, thief := must(sign.Generate()), must(sign.Generate()), must(sign.Generate()), must(sign.Generate())
	hand := func(from, to *sign.Key) order.Handover { return order.HandOver(from, from.Public(), to.Public()) }
	rotated := must(sample(3, hand(first, second), hand(second, third)).Encode(third))
	before := must(follower(first).Open(must(sample(1).Encode(first)), nil))
	// A node that missed both, one that remembers nothing, and one with a newer seed.
	after := must(follower(first).Open(rotated, before))
	must(follower(first).Open(rotated, nil))
	must(follower(second).Open(rotated, nil))
	must(follower(first).Open(must(sample(4, after.Handovers...).Encode(third)), after))

	for _, data := range [][]byte{must(sample(9).Encode(first)), must(sample(9, hand(first, second)).Encode(second)), must(sample(9, hand(first, thief)).Encode(thief))} {
		_, err := follower(first).Open(data, after)
		wantRefusal(t, err, code.SignatureInvalid, "retired")
	}
	_, err := follower(first).Open(must(sample(9, order.HandOver(thief, first.Public(), thief.Public())).Encode(thief)), nil)
	wantRefusal(t, err, code.SignatureInvalid, "not trusted")
}

func TestFetchAsksOnlyForAChange(t *testing.T) {
	key := must(sign.Generate())
	var body []byte
	sent := 0
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		etag := `"` + bundle.Digest(body) + `"`
		if w.Header().Set("ETag", etag); r.Header.Get("If-None-Match") == etag {
			w.WriteHeader(http.StatusNotModified)
			return
		}
		sent++
		_, _ = w.Write(body)
	}))
	defer server.Close()
	f, client := follower(key), &fetch.Client{Patience: -1}
	f.URL = server.URL + "/rt07/order"
	var last *order.Verified
	for _, step := range []struct {
		version int64
		sent    int
	}{{1, 1}, {1, 1}, {1, 1}, {2, 2}} {
		body = must(sample(step.version).Encode(key))
		if last = must(f.Fetch(t.Context(), client, last)); last.Version != step.version || sent != step.sent || !last.LocalAddr.IsLoopback() {
			t.Fatalf("got version %d from %s after %d answers, want %+v", last.Version, last.LocalAddr, sent, step)
		}
	}
	body = make([]byte, order.MaxSize+1)
	_, err := f.Fetch(t.Context(), client, last)
	wantRefusal(t, err, code.OrderInvalid, "larger than")
	server.Close()
	_, err = f.Fetch(t.Context(), client, last)
	wantRefusal(t, err, code.FetchFailed, "refused")
}
