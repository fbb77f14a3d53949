// Package reason makes what routerd says of a config fit for the status.
package reason

import (
	"slices"
	"strings"
	"unicode"

	"gopkg.in/yaml.v3"

	"github.com/routerd-iso/routerd-iso/bootstrap/bundle"
	"github.com/routerd-iso/routerd-iso/bootstrap/yamldoc"
)

const (
	maxReason = 400
	// minSecret keeps values such as "1" or "yes" from blanking out the reason.
	minSecret = 4
	mask      = "***"
)

// Of makes one short line of routerd's complaint. routerd may quote the
// value that it rejects, and the line goes to the console and to report_url, so
// whatever may be a secret is masked.
func Of(output string, config *yaml.Node, secrets []bundle.Secret) string {
	hidden := secretValues(config, false)
	for _, secret := range secrets {
		hidden = append(hidden, string(secret.Data))
	}
	var quoted []string
	for _, text := range hidden {
		for word := range strings.FieldsSeq(text) {
			if len(word) >= minSecret && strings.Contains(output, word) {
				quoted = append(quoted, word)
			}
		}
	}
	slices.SortFunc(quoted, func(a, b string) int { return len(b) - len(a) })
	for _, word := range quoted {
		output = strings.ReplaceAll(output, word, mask)
	}
	words := strings.FieldsFunc(output, func(r rune) bool { return unicode.IsSpace(r) || !unicode.IsPrint(r) })
	line := strings.Join(words, " ")
	if len(line) > maxReason {
		line = line[:maxReason] + "..."
	}
	return strings.ToValidUTF8(line, "")
}

// secretValues returns the values under keys that name a secret, and the parts
// of URLs that may hold one.
func secretValues(n *yaml.Node, secret bool) []string {
	var values []string
	switch n.Kind {
	case yaml.MappingNode:
		for key, value := range yamldoc.Pairs(n) {
			values = append(values, secretValues(value, secret || namesSecret(key.Value))...)
		}
	case yaml.SequenceNode:
		for _, item := range n.Content {
			values = append(values, secretValues(item, secret)...)
		}
	default:
		if secret {
			return []string{n.Value}
		}
		if _, rest, isURL := strings.Cut(n.Value, "://"); isURL {
			_, query, _ := strings.Cut(rest, "?")
			return []string{query, rest[:max(strings.LastIndex(rest, "@"), 0)]}
		}
	}
	return values
}

func namesSecret(key string) bool {
	key = strings.ToLower(key)
	return slices.ContainsFunc([]string{"key", "keys", "password", "passphrase", "secret", "token", "psk", "bearer"},
		func(suffix string) bool { return strings.HasSuffix(key, suffix) })
}
