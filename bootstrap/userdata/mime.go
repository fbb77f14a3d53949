package userdata

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"mime"
	"mime/quotedprintable"
	"net/textproto"
	"strings"

	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/yamldoc"
	"github.com/routerd-iso/routerd-iso/internal/code"
)

const (
	maxParts     = 100
	maxMIMEDepth = 4
)

// splitter flattens a MIME document. Like Python's reader, and unlike Go's, it
// lets each line end in its own way, which Terraform's output needs.
type splitter struct {
	parts    []part
	problems diag.List
	leaves   int
	// budget is how many bytes gzip parts may still unpack to.
	budget int
}

func (s *splitter) report(at place, p diag.Problem) { s.problems = append(s.problems, at.locate(p)) }

func (s *splitter) malformed(at place, reason, hint string) {
	s.report(at, diag.Errorf(code.InvalidMIME, "cannot read MIME: %s", reason).WithHint("%s", hint))
}

func isMIME(start []byte) bool {
	header, _ := cutHeader(start)
	header = bytes.ToLower(append([]byte("\n"), header...))
	return !bytes.HasPrefix(start, []byte("#")) &&
		(bytes.Contains(header, []byte("\ncontent-type:")) || bytes.Contains(header, []byte("\nmime-version:")))
}

// cutHeader cuts after the first blank line.
func cutHeader(entity []byte) (header, body []byte) {
	end := 0
	for line := range bytes.Lines(entity) {
		if end += len(line); len(bytes.TrimRight(line, "\r\n")) == 0 {
			break
		}
	}
	return entity[:end], entity[end:]
}

func parseHeader(raw []byte) (textproto.MIMEHeader, error) {
	// Python writes a mailbox's "From" line before a message that it prints.
	if bytes.HasPrefix(raw, []byte("From ")) {
		_, raw, _ = bytes.Cut(raw, []byte("\n"))
	}
	header, err := textproto.NewReader(bufio.NewReader(bytes.NewReader(raw))).ReadMIMEHeader()
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return header, err
}

// entity reads a header and its body, and returns the header.
func (s *splitter) entity(data []byte, at place, depth int) textproto.MIMEHeader {
	raw, body := cutHeader(data)
	header, err := parseHeader(raw)
	if err != nil {
		s.malformed(at, "a header line is malformed", "leave a blank line between the header and the body")
		return nil
	}
	mediaType, params, err := mime.ParseMediaType(cmp.Or(header.Get("Content-Type"), "text/plain"))
	bodyAt := place{at.file, at.linesBefore + countLines(raw)}
	switch multipart := strings.HasPrefix(mediaType, "multipart/"); {
	case mediaType == "" || multipart && (err != nil || params["boundary"] == ""):
		s.malformed(at, "Content-Type is malformed or names no boundary", `write Content-Type: multipart/mixed; boundary="..."`)
	case !multipart:
		s.leaf(header, mediaType, body, bodyAt)
	case depth == maxMIMEDepth:
		s.report(at, diag.Errorf(code.TooDeep, "cannot read MIME that is nested more than %d deep", maxMIMEDepth).WithHint("put the parts side by side"))
	default:
		s.multipart(body, "--"+params["boundary"], bodyAt, depth)
	}
	return header
}

func (s *splitter) multipart(body []byte, delimiter string, at place, depth int) {
	start, offset, lines, found := -1, 0, at.linesBefore, 0
	partAt := at
	for line := range bytes.Lines(body) {
		lines++
		rest, isDelimiter := bytes.CutPrefix(bytes.TrimRight(line, " \t\r\n"), []byte(delimiter))
		if closing := string(rest) == "--"; isDelimiter && (closing || len(rest) == 0) {
			if start >= 0 && s.leaves <= maxParts {
				// The line end before a delimiter belongs to the delimiter.
				s.entity(bytes.TrimSuffix(bytes.TrimSuffix(body[start:offset], []byte("\n")), []byte("\r")), partAt, depth+1)
				found++
			}
			if start, partAt = offset+len(line), (place{at.file, lines}); closing {
				start = -1
				break
			}
		}
		offset += len(line)
	}
	if start >= 0 {
		s.malformed(partAt, "the last part has no closing boundary, so it may be cut short", `end the document with "--", the boundary and "--"`)
	} else if found == 0 {
		s.malformed(at, "the multipart has no parts", `start each part with a line of "--" and the boundary`)
	}
}

func (s *splitter) leaf(header textproto.MIMEHeader, mediaType string, body []byte, at place) {
	if s.leaves++; s.leaves > maxParts {
		s.report(at, diag.Errorf(code.TooManyValues, "cannot read more than %d MIME parts", maxParts).WithHint("join some of the parts"))
		return
	}
	p := part{
		mediaType: mediaType,
		filename:  safeFilename(header.Get("Content-Disposition")),
		mergeType: cmp.Or(header.Get("Merge-Type"), header.Get("X-Merge-Type")),
		place:     at,
	}
	decoded, err := transferDecode(header.Get("Content-Transfer-Encoding"), body)
	if err == nil && isGzip(decoded) {
		// cloud-init forgets the type and the merge rules of a part that it unpacks.
		p.mediaType, p.mergeType = "", ""
		decoded, err = gunzip(decoded, s.budget)
		s.budget -= len(decoded)
	}
	if errors.Is(err, errTooLarge) {
		s.budget = 0
		s.report(at, tooLarge(MaxNodeSize))
		return
	} else if err != nil {
		s.malformed(at, "a part is not in the encoding that it declares", "check its Content-Transfer-Encoding")
		return
	}
	if !bytes.Equal(decoded, body) {
		p.place = place{file: fmt.Sprintf("%s (part %d)", at.file, s.leaves)}
	}
	if _, problems := checkText(p.file, decoded); problems != nil {
		s.problems = append(s.problems, p.locateAll(problems)...)
		return
	}
	p.body = yamldoc.TrimBOM(decoded)
	s.add(p)
}

func transferDecode(encoding string, body []byte) ([]byte, error) {
	switch strings.ToLower(encoding) {
	case "", "7bit", "8bit", "binary":
		return body, nil
	case "base64":
		return decodeBase64(body)
	case "quoted-printable":
		return io.ReadAll(quotedprintable.NewReader(bytes.NewReader(body)))
	}
	return nil, errors.ErrUnsupported
}

func safeFilename(disposition string) string {
	_, params, _ := mime.ParseMediaType(disposition)
	name := strings.Map(func(r rune) rune {
		if isAlphanumeric(r) || r == '-' || r == '.' {
			return r
		}
		return '_'
	}, params["filename"])
	return strings.TrimLeft(name[:min(len(name), 100)], ".-")
}
