package userdata

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"errors"
	"io"
	"unicode"

	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/yamldoc"
	"github.com/routerd-iso/routerd-iso/internal/code"
)

// maxLayers allows Terraform's base64 of gzip to be encoded twice more.
const maxLayers = 4

var errTooLarge = errors.New("it unpacks to more than the limit")

func tooLarge(limit int) diag.Problem {
	return diag.Errorf(code.TooLarge, "cannot use user-data of more than %d bytes once decoded", limit).
		WithHint("move large files into the config bundle or the image's overlay")
}

// unwrap removes layers of base64 and gzip. On failure it returns the last layer
// that it reached.
func unwrap(data []byte) (decoded []byte, wrapped bool, problems diag.List) {
	if len(data) > MaxEncodedSize {
		return data, false, diag.List{tooLarge(MaxNodeSize)}
	}
	for layer := 0; ; layer++ {
		inner, problems := unwrapOnce(data)
		switch {
		case problems != nil:
			return data, false, problems
		case inner == nil && len(data) > MaxNodeSize:
			return data, false, diag.List{tooLarge(MaxNodeSize)}
		case inner == nil:
			return data, layer > 0, nil
		case layer == maxLayers:
			return data, false, diag.List{diag.Errorf(code.TooDeep, "cannot decode more than %d layers of base64 and gzip", maxLayers).WithHint("encode the document once")}
		}
		data = inner
	}
}

// unwrapOnce returns nothing if data is neither gzip nor base64.
func unwrapOnce(data []byte) ([]byte, diag.List) {
	if isGzip(data) {
		inner, err := gunzip(data, MaxNodeSize)
		if errors.Is(err, errTooLarge) {
			return nil, diag.List{tooLarge(MaxNodeSize)}
		} else if err != nil {
			return nil, diag.List{diag.Errorf(code.InvalidGzip, "cannot unpack gzip: %v", err).WithHint("compress the document again, and copy it as binary")}
		}
		return inner, nil
	}
	text := yamldoc.TrimBOM(data)
	if !looksLikeBase64(text) {
		return nil, nil
	}
	inner, err := base64.StdEncoding.DecodeString(string(withoutSpace(text)))
	if err != nil {
		p := diag.Errorf(code.InvalidBase64, "cannot decode base64: it is cut short, or is not the standard alphabet with padding")
		p.Line, p.Column = yamldoc.Position(text, base64Fault(text))
		return nil, diag.List{p.WithHint("encode the document again with the base64 command")}
	}
	return inner, nil
}

// looksLikeBase64 judges by what the first characters decode to, so that a few
// plain words are not taken for base64 and damaged base64 is called by its name.
func looksLikeBase64(text []byte) bool {
	head := withoutSpace(text[len(text)-len(trimStart(text)):])
	head = head[:min(len(head), 16)/4*4]
	inner, err := base64.StdEncoding.DecodeString(string(head))
	if err != nil || len(inner) == 0 {
		return false
	}
	if isGzip(inner) || bytes.HasPrefix(inner, []byte("\xff\xfe")) {
		return true
	}
	inner = yamldoc.TrimBOM(inner)
	return bytes.HasPrefix(bytes.TrimSpace(inner), []byte("#")) ||
		!bytes.ContainsFunc(inner, func(r rune) bool { return r > '~' || r < ' ' && !unicode.IsSpace(r) })
}

// base64Fault returns the offset of the first foreign character, else the end.
func base64Fault(text []byte) int {
	text = bytes.TrimRightFunc(text, unicode.IsSpace)
	if i := bytes.IndexFunc(text, func(r rune) bool {
		return !isAlphanumeric(r) && r != '+' && r != '/' && r != '=' && !unicode.IsSpace(r)
	}); i >= 0 {
		return i
	}
	return len(text)
}

func withoutSpace(text []byte) []byte {
	return bytes.Map(func(r rune) rune {
		if unicode.IsSpace(r) {
			return -1
		}
		return r
	}, text)
}

// decodeBase64 is the lenient decoder for parts and files: padding is optional.
func decodeBase64(text []byte) ([]byte, error) {
	return base64.RawStdEncoding.DecodeString(string(bytes.TrimRight(withoutSpace(text), "=")))
}

func isGzip(data []byte) bool { return bytes.HasPrefix(data, []byte{0x1f, 0x8b}) }

func gunzip(data []byte, limit int) ([]byte, error) {
	r, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	inner, err := io.ReadAll(io.LimitReader(r, int64(limit)+1))
	if len(inner) > limit {
		return nil, errTooLarge
	}
	return inner, err
}

// trimStart drops what may come before a document's header.
func trimStart(data []byte) []byte { return bytes.TrimLeft(yamldoc.TrimBOM(data), " \t\r\n") }
