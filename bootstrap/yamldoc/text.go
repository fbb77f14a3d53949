// Package yamldoc is the one reader of text and YAML that people write. It adds
// to gopkg.in/yaml.v3 what that library leaves out: encodings, limits, exact
// positions, every problem at once, and messages that never repeat a value.
package yamldoc

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"os"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"

	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/internal/code"
)

// The limits that apply unless Options says otherwise.
const (
	DefaultMaxSize  = 1 << 20
	DefaultMaxNodes = 200_000
	MaxDepth        = 64
)

const byteOrderMark = "\xef\xbb\xbf"

// Options adapts reading to one kind of file. The zero value suits most.
type Options struct {
	// RefuseUTF16 is for files that another program must read unconverted.
	RefuseUTF16 bool
	// MaxSize is in bytes.
	MaxSize int
	// MaxNodes counts keys and values, with every alias expanded.
	MaxNodes int
	// LinesBefore is added to the line numbers of a document inside a larger file.
	LinesBefore int
}

func (o Options) maxSize() int { return cmp.Or(o.MaxSize, DefaultMaxSize) }

// ReadFile reads a file, but no more of it than Text needs to refuse it.
func ReadFile(path string, opts Options) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }()
	return io.ReadAll(io.LimitReader(f, int64(opts.maxSize())+1))
}

// Text returns data as UTF-8 with no byte order mark and with LF line ends. It
// returns nil and one error if data is too large or is not text.
func Text(name string, data []byte, opts Options) ([]byte, diag.List) {
	refuse := func(p diag.Problem, hint string) ([]byte, diag.List) {
		if p.File, p.Hint = name, hint; p.Line > 0 {
			p.Line += opts.LinesBefore
		}
		return nil, diag.List{p}
	}
	if len(data) > opts.maxSize() {
		return refuse(diag.Errorf(code.TooLarge, "cannot read more than %d bytes", opts.maxSize()), "make the file smaller")
	}
	if wide, utf16 := wideEncoding(data); wide != "" {
		if utf16 == nil || opts.RefuseUTF16 {
			p := diag.Errorf(code.WrongEncoding, "cannot read %s text", wide)
			p.Line, p.Column = 1, 1
			return refuse(p, "save the file as UTF-8")
		}
		data = fromUTF16(data, utf16)
	}
	data = unixLines(TrimBOM(data))
	if i := bytes.IndexByte(data, 0); i >= 0 {
		return refuse(atOffset(diag.Errorf(code.NULByte, "cannot read text that holds a NUL byte"), data, i), "remove it")
	}
	if i := invalidUTF8(data); i >= 0 {
		return refuse(atOffset(diag.Errorf(code.InvalidUTF8, "cannot read text that is not valid UTF-8"), data, i), "save the file as UTF-8")
	}
	return data, nil
}

// TrimBOM returns data without leading UTF-8 byte order marks.
func TrimBOM(data []byte) []byte {
	for bytes.HasPrefix(data, []byte(byteOrderMark)) {
		data = data[len(byteOrderMark):]
	}
	return data
}

// wideEncoding names UTF-16 or UTF-32, and gives the codec of the former.
func wideEncoding(data []byte) (string, encoding.Encoding) {
	starts := func(prefix string) bool { return bytes.HasPrefix(data, []byte(prefix)) }
	// Without a mark, UTF-16 shows as a zero beside each of the first characters.
	zeroAt := func(parity int) bool {
		for i := range 8 {
			if i >= len(data) || (data[i] == 0) != (i%2 == parity) {
				return false
			}
		}
		return true
	}
	switch {
	case starts("\xff\xfe\x00\x00"), starts("\x00\x00\xfe\xff"):
		return "UTF-32", nil
	case starts("\xff\xfe"), zeroAt(1):
		return "UTF-16", unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	case starts("\xfe\xff"), zeroAt(0):
		return "UTF-16", unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
	}
	return "", nil
}

// fromUTF16 turns the U+FFFD that the decoder gives for half a character into an
// invalid byte, so that the check for UTF-8 reports its position.
func fromUTF16(data []byte, utf16 encoding.Encoding) []byte {
	text, _ := utf16.NewDecoder().Bytes(data) // with IgnoreBOM, neither way can fail
	if again, _ := utf16.NewEncoder().Bytes(text); !bytes.Equal(again, data) {
		return bytes.Replace(text, []byte("\ufffd"), []byte{0xff}, 1)
	}
	return text
}

func unixLines(data []byte) []byte {
	if bytes.IndexByte(data, '\r') < 0 {
		return data
	}
	return bytes.ReplaceAll(bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n")), []byte("\r"), []byte("\n"))
}

func invalidUTF8(data []byte) int {
	if utf8.Valid(data) {
		return -1
	}
	for i := 0; ; {
		r, size := utf8.DecodeRune(data[i:])
		if r == utf8.RuneError && size == 1 {
			return i
		}
		i += size
	}
}

// Position returns the line and column, both from 1, of a byte of text.
func Position(text []byte, offset int) (line, column int) {
	before := text[:offset]
	return 1 + bytes.Count(before, []byte("\n")), 1 + utf8.RuneCount(before[bytes.LastIndexByte(before, '\n')+1:])
}

func atOffset(p diag.Problem, text []byte, offset int) diag.Problem {
	p.Line, p.Column = Position(text, offset)
	return p
}

// Name quotes a key for a message. What does not look like a key may be a value
// that a missing quote turned into one, so it is not shown.
func Name(key string) string {
	for _, c := range key {
		if len(key) > 40 || !isWordCharacter(c) {
			return "(not shown)"
		}
	}
	return fmt.Sprintf("%q", key)
}

func isWordCharacter(c rune) bool {
	return c == '_' || c == '-' || c == '.' || c >= '0' && c <= '9' || c >= 'a' && c <= 'z' || c >= 'A' && c <= 'Z'
}
