package userdata

import (
	"bytes"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/internal/code"
)

// secretPattern finds one kind of secret in a line, unless except matches too.
type secretPattern struct {
	kind          string
	match, except *regexp.Regexp
	// clue is in the lower-cased line of every match. It spares most lines the
	// regular expression.
	clue string
}

// wireGuardKey is 32 bytes in base64.
const wireGuardKey = `[A-Za-z0-9+/]{42}[AEIMQUYcgkosw048]=`

var secretPatterns = sync.OnceValue(func() []secretPattern {
	re := regexp.MustCompile
	return []secretPattern{
		{kind: "a WireGuard key", clue: "=", match: re(`(?i:private|preshared)[-_ ]?(?i:key)\W+(?:echo\W+)?` + wireGuardKey)},
		{
			kind: "a WireGuard key", clue: "=", except: re(`(?i)pub|peer`),
			match: re(`(?i:psk|wireguard|\bwg|\.key|priv).*\W` + wireGuardKey + `|(?:^|[^\w+/])` + wireGuardKey + `.*(?i:psk|wireguard|\bwg|\.key|priv)`),
		},
		// A presigned URL names a key id, which is of no use alone.
		{kind: "a cloud credential", clue: "ia", match: re(`\b(?:AKIA|ASIA)[0-9A-Z]{16}\b`), except: re(`Credential=|AWSAccessKeyId=`)},
		{kind: "a cloud credential", clue: "secret", match: re(`(?i)(?:secret_?access_?key|client_?secret)["']?\s*[=: ]\s*["']?[\w+/~.=-]{16}`)},
		{kind: "a cloud credential", clue: "token", match: re(`(?i)aws_session_token["']?\s*[=: ]\s*["']?[\w+/=]{16}`)},
		{kind: "a cloud credential", clue: "key=", match: re(`(?i)(?:Account|SharedAccess|AZURE_STORAGE_)Key=["']?[\w+/]{20}`)},
		{kind: "a password inside a URL", clue: "@", match: re(`://[^/\s:@]*:[^/\s@]+@`)},
	}
})

var bareWireGuardKey = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^\s*` + wireGuardKey + `\s*$`) })

func isPrivateKey(text string) bool {
	return strings.Contains(text, "BEGIN") && strings.Contains(text, "PRIVATE KEY") ||
		strings.Contains(text, "PuTTY-User-Key-File") || strings.Contains(text, "AGE-SECRET-KEY-1") ||
		strings.Contains(text, "untrusted comment:") && strings.Contains(text, "secret key") && !strings.Contains(text, "signature")
}

// SecretKind names the kind of secret in a line of text, or returns "".
func SecretKind(line string) string {
	if isPrivateKey(line) {
		return "a private key"
	}
	// Most lines are too short for a key and hold no URL with a user.
	if len(line) < 20 && !strings.Contains(line, "@") {
		return ""
	}
	lower := strings.ToLower(line)
	for _, p := range secretPatterns() {
		if strings.Contains(lower, p.clue) && p.match.MatchString(line) && (p.except == nil || !p.except.MatchString(line)) {
			return p.kind
		}
	}
	return ""
}

func secretProblem(kind string) diag.Problem {
	return diag.Errorf(code.SecretInUserData, "cannot put %s in user-data, which any process on the node can read", kind).
		WithHint("move it to secrets/ in a config bundle or on a config disk, or pass --allow-secrets")
}

func secretsIn(text []byte) (problems diag.List) {
	number := 0
	for line := range bytes.Lines(text) {
		number++
		if kind := SecretKind(string(line)); kind != "" {
			p := secretProblem(kind)
			p.Line, p.Column = number, 1+len(line)-len(bytes.TrimLeft(line, " \t"))
			problems = append(problems, p)
		}
	}
	return problems
}

// findSecrets looks through the text of every part, comments included.
func findSecrets(parts []part) (problems diag.List) {
	for _, p := range parts {
		problems = append(problems, p.locateAll(secretsIn(p.body))...)
	}
	return problems
}

// hiddenSecret names a secret in a file that the document's own text does not
// show as one: encoded content, or a key that only the path explains.
func hiddenSecret(file File, source string) string {
	if len(file.Content) < 100 && !strings.Contains(strings.ToLower(file.Path), "pub") && bareWireGuardKey().Match(file.Content) {
		return "a WireGuard key"
	}
	if string(file.Content) != source {
		for line := range bytes.Lines(file.Content) {
			if kind := SecretKind(string(line)); kind != "" {
				return kind
			}
		}
	}
	return ""
}

// isSensitive reports whether a document has what is allowed in user-data but is
// still better kept from other users of the host.
func isSensitive(c *Config) bool {
	urls := []string{c.Routerd.Pointer.Source(), c.Routerd.Pointer.SignatureURL, c.Routerd.ReportURL}
	for _, file := range c.WriteFiles {
		if len(file.SourceHeaders) > 0 || file.Mode&0o004 == 0 {
			return true
		}
		urls = append(urls, file.SourceURL)
	}
	return c.HasPassword() || slices.ContainsFunc(urls, func(url string) bool { return strings.Contains(url, "?") })
}
