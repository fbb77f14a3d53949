package validate

import (
	"regexp"
	"strings"

	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/userdata"
	"github.com/routerd-iso/routerd-iso/builder/fleet"
	"github.com/routerd-iso/routerd-iso/internal/code"
)

const mask = "********"

var (
	// secretWord marks a line, and the lines below its key, as private.
	secretWord = regexp.MustCompile(`(?i)\bpa[sword]{4,7}\b|(\b|_)(pass|pwd?)(\b|_)|pas+w|passphrase|secrets?([^_]|_[^r]|$)|token|credential|private.?key|pre.?shared|\bpsk\b|(api|auth|access).?key|tskey-|authorization|bearer|\s(-u|--user)[ =,]|\s-p|\b(content|headers|runcmd|bootcmd)["']?\s*:|\$\w{1,2}\$`)
	leadingKey = regexp.MustCompile(`^[\s-]*([\w-]{1,30}: )?`)
	anyKey     = regexp.MustCompile(`^["']?[\w-]+["']?:(\s|$)`)
	// urlSecret is a URL's user and password, or its query and fragment.
	urlSecret = regexp.MustCompile(`(://)\S*(@)|(\S\?)\S+`)
	// opaque could be a line of any key. Hex digests are not masked.
	opaque    = regexp.MustCompile(`[A-Za-z0-9+/]{40,}=*`)
	hexDigits = regexp.MustCompile(`^[0-9A-Fa-f]+$`)
)

// source is a file's lines, and for each whether its place makes it private.
type source struct {
	lines   []string
	private []bool
}

func newSource(name string, text []byte) source {
	if len(text) == 0 {
		return source{}
	}
	lines := strings.Split(string(text), "\n")
	private := privateBlocks(lines)
	if fleet.IsCSV(name, text) {
		markPrivateRows(private, lines, fleet.HeaderLine(text))
	}
	return source{lines, private}
}

// masked returns a problem's line without whatever in it may be a secret. It
// errs towards hiding: the position and the message still say what is wrong.
func (s source) masked(p diag.Problem) string {
	line := s.lines[p.Line-1]
	if s.private[p.Line-1] {
		return line[:indentOf(line)] + mask
	}
	if p.Code == code.SecretInUserData || p.Code == code.SecretInConfig || userdata.SecretKind(line) != "" || secretWord.MatchString(line) {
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

// markPrivateRows marks every row of a table that has a column with a secretWord,
// and of one whose columns are unknown.
func markPrivateRows(private []bool, lines []string, header int) {
	if header == 0 || secretWord.MatchString(lines[header-1]) {
		for i := range private {
			private[i] = i != header-1
		}
	}
}

// privateBlocks marks the lines that are under a key with a secretWord, or inside a PEM block.
func privateBlocks(lines []string) []bool {
	private := make([]bool, len(lines))
	// block is the indentation of the outermost such key, or -1 outside of one.
	block, inPEM := -1, false
	for i, line := range lines {
		indent := indentOf(line)
		// A comment, or a line that has lost its indentation, ends no block.
		if indent <= block && (anyKey.MatchString(line[indent:]) || strings.Contains(line[:indent], "- ")) {
			block = -1
		}
		private[i] = block >= 0 || inPEM
		if block < 0 && !strings.HasPrefix(line[indent:], "#") && secretWord.MatchString(line) {
			block = indent
		}
		inPEM = (inPEM || strings.Contains(line, "-----BEGIN")) && !strings.Contains(line, "-----END")
	}
	return private
}
