package validate

import (
	"regexp"
	"slices"
	"strings"

	"github.com/routerd-iso/routerd-iso/bootstrap/userdata"
)

const mask = "********"

var (
	// secretWord marks a line, and the lines below its key, as private.
	secretWord = regexp.MustCompile(`(?i)\bpa[sword]{4,7}\b|pas+w|passphrase|secrets?([^_]|_[^r]|$)|token|credential|private.?key|pre.?shared|\bpsk\b|api.?key|authorization|bearer|\s(-u|-p|--user)[ =,]|\b(content|headers)["']?\s*:|\$\w{1,2}\$`)
	leadingKey = regexp.MustCompile(`^[\s-]*([\w-]{1,30}: )?`)
	// urlSecret is a URL's user and password, or its query and fragment.
	urlSecret = regexp.MustCompile(`(://)\S*(@)|(\S\?)\S+`)
	// opaque could be a line of any key. Hex digests are not masked.
	opaque    = regexp.MustCompile(`[A-Za-z0-9+/]{40,}=*`)
	hexDigits = regexp.MustCompile(`^[0-9A-Fa-f]+$`)
)

// masked returns the last of lines without whatever in it may be a secret. It
// errs towards hiding: the position and the message still say what is wrong.
func masked(lines []string, code string) string {
	line := lines[len(lines)-1]
	if isPrivateBlock(lines) {
		return line[:indentOf(line)] + mask
	}
	if code == "secret_in_user_data" || userdata.SecretKind(line) != "" || secretWord.MatchString(line) {
		return leadingKey.FindString(line) + mask
	}
	line = urlSecret.ReplaceAllString(line, "${1}${3}"+mask+"${2}")
	return opaque.ReplaceAllStringFunc(line, func(word string) string {
		if hexDigits.MatchString(word) {
			return word
		}
		return mask
	})
}

func indentOf(line string) int { return len(line) - len(strings.TrimLeft(line, " \t-")) }

// isPrivateBlock reports whether the last line is under a key with a secretWord,
// inside a PEM block, or in a table that has such a column.
func isPrivateBlock(lines []string) bool {
	if len(lines) > 1 && isPrivateHeader(lines[0]) {
		return true
	}
	indent, inPEM := indentOf(lines[len(lines)-1]), true
	// A block of a secret is short, and a file may have thousands of problems.
	for _, line := range slices.Backward(lines[max(len(lines)-200, 0) : len(lines)-1]) {
		if inPEM = inPEM && !strings.Contains(line, "-----END"); inPEM && strings.Contains(line, "-----BEGIN") {
			return true
		}
		if inner := indentOf(line); inner < indent && inner < len(line) {
			if indent = inner; secretWord.MatchString(line) {
				return true
			}
		}
	}
	return false
}

func isPrivateHeader(line string) bool {
	return !strings.ContainsAny(line, ":#") && strings.ContainsAny(line, ",;\t") && secretWord.MatchString(line)
}
