package userdata

import (
	"bytes"
	"compress/gzip"
	"crypto/ed25519"
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
)

const (
	header    = "#cloud-config\n"
	someHash  = "$6$salt$0123456789abcdef"
	yescrypt  = "$y$j9T$salt$0123456789abcdef"
	someSum   = "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
	someURL   = "https://config.example.net/b.tar.zst"
	publicKey = "RWQAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA"
)

// sshKey returns the nth of a series of public keys, without a comment.
func sshKey(n byte) string {
	key, _ := ssh.NewPublicKey(ed25519.NewKeyFromSeed(bytes.Repeat([]byte{n}, 32)).Public())
	return strings.TrimSpace(string(ssh.MarshalAuthorizedKey(key)))
}

func b64(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

func gz(text string) string {
	var out bytes.Buffer
	w, _ := gzip.NewWriterLevel(&out, gzip.BestSpeed)
	_, _ = w.Write([]byte(text))
	_ = w.Close()
	return out.String()
}

func crlf(text string) string { return strings.ReplaceAll(text, "\n", "\r\n") }

// terraform frames parts as that program does. A part is its extra header lines,
// "|" and its body, or a body alone.
func terraform(parts ...string) string {
	out := "Content-Type: multipart/mixed; boundary=\"MIMEBOUNDARY\"\nMIME-Version: 1.0\r\n"
	for _, p := range parts {
		head, body, found := strings.Cut(p, "|")
		if !found {
			head, body = "Content-Transfer-Encoding: 7bit\nContent-Type: text/plain\n", p
		}
		out += "\r\n--MIMEBOUNDARY\r\n" + crlf(head) + "Mime-Version: 1.0\r\n\r\n" + body
	}
	return out + "\r\n--MIMEBOUNDARY--\r\n"
}

func parse(text string, mode Mode) (*Document, diag.List) {
	return Parse("f", []byte(text), Options{Mode: mode})
}

// clean parses a document that must give no problem at all.
func clean(t *testing.T, text string, mode Mode) *Document {
	t.Helper()
	doc, problems := parse(text, mode)
	if len(problems) > 0 {
		t.Fatalf("%.200q:\n%v", text, problems)
	}
	return doc
}

func brief(problems diag.List) string {
	var lines []string
	for _, p := range problems {
		lines = append(lines, fmt.Sprintf("%d:%d %s", p.Line, p.Column, p.Code))
	}
	return strings.Join(lines, ", ")
}
