package fetch

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"aead.dev/minisign"

	"github.com/routerd-iso/routerd-iso/bootstrap/bundle"
	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/testenv"
)

const (
	config = "apiVersion: routerd.net/v1alpha1\nkind: Router\n"
	marker = "MARKER"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func wantProblem(t *testing.T, result *Result, err error, code, reason string) {
	t.Helper()
	var p diag.Problem
	if result != nil || !errors.As(err, &p) || p.Code != code || !strings.Contains(p.Error(), reason) {
		t.Fatalf("got %v, %v; want no result, and %s with %q", result, err, code, reason)
	}
	if strings.Contains(err.Error(), marker) {
		t.Errorf("the error repeats a secret: %v", err)
	}
}

func TestTrust(t *testing.T) {
	public, private, _ := minisign.GenerateKey(nil)
	otherPublic, _, _ := minisign.GenerateKey(nil)
	key, other := public.String(), otherPublic.String()
	object, err := (&bundle.Bundle{Config: []byte(config), Metadata: bundle.Metadata{Node: "rt07", Version: 5}}).Encode(bundle.TarZstd)
	must(t, err)
	digest, signature := bundle.Digest(object), minisign.Sign(private, object)
	files := map[string][]byte{
		"/signed": object, "/signed.minisig": signature, "/unsigned": object,
		"/swapped": []byte(config), "/swapped.minisig": signature,
		"/html": []byte("<!DOCTYPE html>" + marker), "/html.minisig": []byte("<html>" + marker),
		"/cut": object[:len(object)-9],
	}
	base := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if data, ok := files[r.URL.Path]; ok && r.URL.RawQuery == "sig=a%2F"+marker {
			_, _ = w.Write(data)
			return
		}
		http.NotFound(w, r)
	})
	at := func(name string) string { return base + "/" + name + "?sig=a%2F" + marker }

	for name, c := range map[string]struct {
		Request
		signed       bool
		code, reason string
	}{
		"nothing, from loopback":      {Request: Request{URL: at("unsigned")}},
		"digest":                      {Request: Request{URL: at("unsigned"), SHA256: digest}},
		"digest as pasted":            {Request: Request{URL: at("unsigned"), SHA256: " SHA256:" + strings.ToUpper(digest)}},
		"digest stands for signature": {Request: Request{URL: at("unsigned"), SHA256: digest, TrustedKeys: []string{key}}},
		"user-data key":               {Request: Request{URL: at("signed"), PublicKey: key}, signed: true},
		"second image key":            {Request: Request{URL: at("signed"), TrustedKeys: []string{other, key}}, signed: true},
		"signature elsewhere":         {Request: Request{URL: at("unsigned"), PublicKey: key, SignatureURL: at("signed.minisig")}, signed: true},
		"same version":                {Request: Request{URL: at("signed"), PublicKey: key, LastVersion: 5}, signed: true},
		"pinned rollback":             {Request: Request{URL: at("signed"), SHA256: digest, TrustedKeys: []string{key}, RequireSignature: true, LastVersion: 6}, signed: true},
		"unsigned rollback":           {Request: Request{URL: at("unsigned"), LastVersion: 6}},

		"wrong digest":          {Request{URL: at("swapped"), SHA256: digest}, false, CodeDigestMismatch, "config_sha256 is " + digest},
		"wrong digest, signed":  {Request{URL: at("signed"), SHA256: bundle.Digest(nil), PublicKey: key}, false, CodeDigestMismatch, "its SHA-256 is " + digest},
		"malformed digest":      {Request{URL: at("signed"), SHA256: marker}, false, CodeDigestMismatch, "not 64 hex digits"},
		"a page for the config": {Request{URL: at("html"), SHA256: digest}, false, CodeDigestMismatch, "HTML"},
		"malformed key":         {Request{URL: at("signed"), PublicKey: marker}, false, CodeSignatureInvalid, "config_public_key is bad"},
		"no signature":          {Request{URL: at("unsigned"), PublicKey: key}, false, CodeSignatureInvalid, "404"},
		"a page as signature":   {Request{URL: at("html"), PublicKey: key}, false, CodeSignatureInvalid, "not a minisign signature"},
		"other content":         {Request{URL: at("swapped"), PublicKey: key}, false, CodeSignatureInvalid, "does not match"},
		"image keys win":        {Request{URL: at("signed"), PublicKey: key, TrustedKeys: []string{other}}, false, CodeSignatureInvalid, "not trusted"},
		"required, pinned":      {Request{URL: at("unsigned"), SHA256: digest, TrustedKeys: []string{key}, RequireSignature: true}, false, CodeSignatureInvalid, "needs a signature"},
		"required, no keys":     {Request{URL: at("signed"), PublicKey: key, RequireSignature: true}, false, CodeSignatureInvalid, "trusts no key"},
		"another node":          {Request{URL: at("signed"), SHA256: digest, Hostname: "rt08"}, false, bundle.CodeInvalid, `for the node "rt07"`},
		"rollback":              {Request{URL: at("signed"), PublicKey: key, LastVersion: 6}, false, bundle.CodeInvalid, "version 5 is lower"},
		"cut bundle":            {Request{URL: at("cut")}, false, bundle.CodeInvalid, "cut short"},
		"other scheme":          {Request{URL: "file:///router.yaml?" + marker}, false, CodeFailed, "not an http:// or https:// URL"},
	} {
		t.Run(name, func(t *testing.T) {
			if c.Hostname == "" {
				c.Hostname = "rt07"
			}
			got, err := new(Client).Config(t.Context(), c.Request)
			if c.code != "" {
				wantProblem(t, got, err, c.code, c.reason)
				return
			}
			must(t, err)
			if string(got.Bundle.Config) != config || got.SHA256 != digest || got.Signed != c.signed || !got.LocalAddr.IsLoopback() {
				t.Errorf("got %+v", got)
			}
		})
	}
}

func TestSignaturesOfRealMinisign(t *testing.T) {
	dir := t.TempDir()
	run := func(args ...string) {
		cmd := exec.CommandContext(t.Context(), testenv.Program(t, "minisign"), args...)
		cmd.Dir = dir
		must(t, cmd.Run())
	}
	must(t, os.WriteFile(filepath.Join(dir, "my router.yaml"), []byte(config), 0o600))
	run("-G", "-W", "-p", "k.pub", "-s", "k.key")
	key, err := os.ReadFile(filepath.Join(dir, "k.pub"))
	must(t, err)
	base := serve(t, http.FileServer(http.Dir(dir)).ServeHTTP)
	for _, form := range []string{"-H", "-l"} {
		run("-S", form, "-s", "k.key", "-m", "my router.yaml")
		got, err := new(Client).Config(t.Context(), Request{URL: base + "/my%20router.yaml", PublicKey: string(key)})
		if err != nil || !got.Signed {
			t.Errorf("minisign %s: %+v, %v", form, got, err)
		}
	}
}

func TestSatisfiedBy(t *testing.T) {
	digest := bundle.Digest(nil)
	pinned, strict := Request{SHA256: strings.ToUpper(digest)}, Request{SHA256: digest, RequireSignature: true}
	if !pinned.SatisfiedBy(digest, false) || !strict.SatisfiedBy(digest, true) {
		t.Error("the pinned config would be fetched again")
	}
	if pinned.SatisfiedBy("other", true) || strict.SatisfiedBy(digest, false) || (Request{}).SatisfiedBy("", true) {
		t.Error("a config that was not asked for would do")
	}
}

func TestRedact(t *testing.T) {
	for address, want := range map[string]string{
		"https://me:pw@example.net:8443/a%2Fb?sig=1#x": "https://example.net:8443/a%2Fb",
		"https://token@example.net/":                   "https://example.net/",
		"https://example.net/rt@1.yaml?":               "https://example.net/rt@1.yaml",
		"https://me:p/w@example.net/":                  "(a malformed URL)",
		"https://me:/pw@example.net/":                  "(a malformed URL)",
		"me:pw@example.net/a":                          "(a malformed URL)",
		"":                                             "",
	} {
		if got := Redact(address); got != want {
			t.Errorf("Redact(%q) = %q, want %q", address, got, want)
		}
	}
}
