package sign

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, reason string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), reason) {
		t.Errorf("got %v, want an error with %q", err, reason)
	}
}

func newKey(t *testing.T) (key *Key, secretFile string) {
	key, err := Generate()
	must(t, err)
	text, err := key.SecretFile("")
	must(t, err)
	return key, string(text)
}

func fileOf(t *testing.T, content string) string {
	path := filepath.Join(t.TempDir(), "my key")
	must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func noPassword() (string, error) { return "", errors.New("asked for a password") }

func TestVerify(t *testing.T) {
	key, _ := newKey(t)
	other, _ := newKey(t)
	signature := key.Sign([]byte("content"), "one/two\nlines")
	if !bytes.Equal(signature, key.Sign([]byte("content"), "other/two\nlines")) {
		t.Error("a signature depends on more than the content and the file's name")
	}
	both := []string{other.Public(), key.Public()}
	must(t, Verify(both, strings.NewReader("content"), signature))
	wantError(t, Verify(both, strings.NewReader("Content"), signature), "does not match")
	wantError(t, Verify(both, strings.NewReader("content"), bytes.Replace(signature, []byte("file:"), []byte("File:"), 1)), "does not match")
	wantError(t, Verify(both[:1], strings.NewReader("content"), signature), "another key, "+key.ID())
	wantError(t, Verify(both, strings.NewReader("content"), signature[:50]), "not in minisign's format")
}

func TestKeyFilesAsPeopleSaveThem(t *testing.T) {
	key, secret := newKey(t)
	for name, save := range map[string]func(string) string{
		"BOM and CRLF": func(s string) string { return "\ufeff" + strings.ReplaceAll(s, "\n", "\r\n") },
		"pasted":       func(s string) string { return "\n  " + strings.ReplaceAll(s, "\n", " \n\n  ") },
		"no comment":   func(s string) string { return strings.Split(s, "\n")[1] },
		"UTF-16": func(s string) string {
			s, _ = unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(s)
			return s
		},
	} {
		if got, err := LoadKey(fileOf(t, save(secret)), noPassword); err != nil || got.Public() != key.Public() {
			t.Errorf("secret key, %s: %v", name, err)
		}
		if got, err := LoadPublicKey(fileOf(t, save(string(key.PublicFile())))); got != key.Public() {
			t.Errorf("public key, %s: %q, %v", name, got, err)
		}
	}
}

func TestWrongKeyFiles(t *testing.T) {
	key, secret := newKey(t)
	flipped := []byte(secret)
	at := strings.Index(secret, "\n") + 100
	if flipped[at] = 'A'; secret[at] == 'A' {
		flipped[at] = 'B'
	}
	for content, reason := range map[string]string{
		string(key.PublicFile()):              "it is a public key",
		secret[:len(secret)-20]:               "not a minisign secret key",
		string(flipped):                       "damaged",
		strings.Repeat("x", maxKeyFileSize+1): "larger than 16 KiB",
	} {
		_, err := LoadKey(fileOf(t, content), noPassword)
		wantError(t, err, reason)
	}
	_, err := LoadPublicKey(fileOf(t, secret))
	wantError(t, err, "it is a secret key")
	_, err = LoadPublicKey(fileOf(t, key.Public()+"\n"+key.Public()))
	wantError(t, err, "not one minisign public key")
}
