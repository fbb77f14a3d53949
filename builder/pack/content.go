package pack

import (
	"bytes"
	"compress/gzip"
	"io"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/routerd-iso/routerd-iso/bootstrap/bundle"
	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/userdata"
	"github.com/routerd-iso/routerd-iso/bootstrap/yamldoc"
	"github.com/routerd-iso/routerd-iso/internal/code"
)

// IsArchive tells a bundle from a document. It looks inside gzip, which user-data may be in too.
func IsArchive(data []byte) bool {
	unpacked, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return bundle.Sniff(data) != bundle.Plain && bundle.Sniff(data) != bundle.TarGzip
	}
	head, _ := io.ReadAll(io.LimitReader(unpacked, 512))
	return bundle.Sniff(head) == bundle.Tar
}

// IsEncrypted reports whether age wrote data, as binary or armored.
func IsEncrypted(data []byte) bool {
	return bytes.HasPrefix(data, []byte("age-encryption.org/")) || Armored(data) != nil
}

// Armored returns an armored age file without what an editor put around it, and
// nil for anything else.
func Armored(data []byte) []byte {
	if text := bytes.TrimSpace(yamldoc.TrimBOM(data)); bytes.HasPrefix(text, []byte("-----BEGIN AGE ")) {
		return text
	}
	return nil
}

// secretSetting is a key that is named after a secret and has a value of its own,
// unlike privateKeyFile or passwordFrom.
var secretSetting = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)^[^#]*(private_?key|shared_?key|psk|password|passphrase|secret|token)["']?:[ \t]+["']?[^\s"'#{]`)
})

// mayNameSecret spares most lines secretSetting, which would be a third of the work on a fleet.
func mayNameSecret(line []byte) bool {
	line = bytes.ToLower(line)
	return slices.ContainsFunc([]string{"key", "psk", "pass", "secret", "token"}, func(word string) bool { return bytes.Contains(line, []byte(word)) })
}

// InlineSecret warns of the first line of a router.yaml that seems to hold a secret.
func InlineSecret(name string, config []byte) diag.List {
	number, mayName := 0, mayNameSecret(config)
	for line := range strings.Lines(string(config)) {
		number++
		if userdata.SecretKind(line) != "" || mayName && mayNameSecret([]byte(line)) && secretSetting().MatchString(line) {
			p := diag.Warningf(code.SecretInConfig, "the config seems to hold a secret, so its bundle is readable only by you").
				WithHint("serve it only over HTTPS and with access control, or deliver it on a config disk")
			p.File, p.Line = name, number
			return diag.List{p}
		}
	}
	return nil
}

// CheckNode refuses a bundle that is bound to another node, as that node would.
func CheckNode(m bundle.Metadata, hostname string) diag.List {
	if m.IsFor(hostname) {
		return nil
	}
	return diag.List{diag.Errorf(bundle.CodeInvalid, "the bundle is for the node %.64q, not for %.64q", m.Node, hostname).
		WithHint("use this node's bundle, or make one without --node")}
}
