package userdata

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"maps"
	"net/textproto"
	"slices"
	"strconv"

	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/yamldoc"
	"github.com/routerd-iso/routerd-iso/internal/code"
)

// The outer headers of a composed document. The first two describe the operator's
// file, which cannot be rebuilt from its parts. The third covers those parts, so
// that after an edit by hand the first two are no longer believed.
const (
	headerSHA256 = "X-Routerd-User-Data-Sha256"
	headerSize   = "X-Routerd-User-Data-Size"
	headerParts  = "X-Routerd-Parts-Sha256"
)

// Compose writes a seed's user-data: the platform part, then the operator's
// document, which may be nil. Of a Document that Compose wrote earlier it takes
// the operator's part alone. The same input gives the same bytes.
//
// The Document is what a node will make of those bytes. The problems are the
// platform's bad settings, values that lose in the merge, and those of Review;
// the warnings that Parse gave the operator's document are not repeated. After an error
// there are no bytes. Compose does not change its arguments.
func Compose(platform Platform, operator *Document, allowSecrets bool) ([]byte, *Document, diag.List) {
	platform, problems := platform.normalised()
	d := &Document{Platform: &platform, origin: origins{}, merged: emptyMap()}
	if problems != nil {
		return nil, d, problems
	}
	if operator != nil {
		d.SHA256, d.Size, d.parts, d.Damaged = operator.SHA256, operator.Size, operator.parts, operator.Damaged
		maps.Copy(d.origin, operator.origin)
	}
	parts := []part{{mediaType: typeCloudConfig, filename: "routerd-platform.yaml", body: platform.marshal()}}
	problems = d.origin.parse(parts)
	if !allowSecrets {
		problems = append(problems, findSecrets(parts)...)
	}
	parts = append(parts, underSeedRules(d.parts)...)
	for _, p := range d.interpret(parts, Options{AllowSecrets: true}) {
		if p.Severity == diag.Error || operator == nil || !slices.Contains(operator.problems, p) {
			problems = append(problems, p)
		}
	}
	problems = append(append(problems, d.conflicts()...), d.Review()...)
	for i, p := range problems {
		if p.File == "" {
			problems[i].Line, problems[i].Column = 0, 0
		}
	}
	data := d.marshal(parts)
	if len(data) > MaxNodeSize {
		problems = append(problems, tooLarge(MaxNodeSize))
	}
	if problems.HasErrors() {
		return nil, d, problems
	}
	return data, d, problems
}

// conflicts reports what would keep the operator's document from being used as
// the platform's settings require.
func (d *Document) conflicts() diag.List {
	if d.Damaged {
		return diag.List{diag.Errorf(code.UserDataInvalid, "cannot keep user-data of which some could not be read").WithHint("mend it, or give another document")}
	}
	hash := d.Platform.PasswordHash
	if password := yamldoc.Get(d.merged, "password"); hash != "" && !isPortableHash(hash) && !yamldoc.IsNull(password) {
		return diag.List{d.origin.locate(diag.Errorf(code.InvalidValue, "password would replace the platform's password hash").WithHint("remove one of the two"), password)}
	}
	return nil
}

func underSeedRules(parts []part) []part {
	parts = slices.Clone(parts)
	for i := range parts {
		parts[i].mergeType = seedMergeType
	}
	return parts
}

func ignoredMergeHeaders(parts []part) (problems diag.List) {
	for _, p := range parts {
		if p.mediaType == typeCloudConfig && p.mergeType != "" && p.mergeType != seedMergeType {
			problems = append(problems, p.locate(diag.Warningf(code.MergeIgnored, "in a seed, this part's Merge-Type header gives way to %s", seedMergeType).
				WithHint("to keep the part's rules, write them as merge_how")))
		}
	}
	return problems
}

func (d *Document) marshal(parts []part) []byte {
	// cloud-init takes any document that mentions this header for MIME.
	if d.SHA256 == "" && !bytes.Contains(bytes.ToLower(parts[0].body), []byte("mime-version:")) {
		return parts[0].body
	}
	var out bytes.Buffer
	// No part can hold a digest of itself.
	boundary := "routerd-" + partsDigest(parts)[:32]
	fmt.Fprintf(&out, "Content-Type: multipart/mixed; boundary=%q\nMIME-Version: 1.0\n", boundary)
	if d.SHA256 != "" {
		fmt.Fprintf(&out, "%s: %s\n%s: %d\n%s: %s\n", headerSHA256, d.SHA256, headerSize, d.Size, headerParts, partsDigest(parts[1:]))
	}
	for _, p := range parts {
		fmt.Fprintf(&out, "\n--%s\nContent-Type: %s; charset=\"utf-8\"\n", boundary, p.mediaType)
		fmt.Fprintf(&out, "Content-Disposition: attachment; filename=%q\n", p.filename)
		if p.mergeType != "" {
			fmt.Fprintf(&out, "Merge-Type: %s\n", p.mergeType)
		}
		writeBody(&out, p.body)
	}
	fmt.Fprintf(&out, "\n--%s--\n", boundary)
	return out.Bytes()
}

// writeBody leaves plain ASCII readable. cloud-init garbles other bytes unless
// they are encoded.
func writeBody(out *bytes.Buffer, body []byte) {
	if !bytes.ContainsFunc(body, func(r rune) bool { return r > '~' || r < ' ' && r != '\n' && r != '\t' }) {
		out.WriteString("\n")
		out.Write(body)
		return
	}
	out.WriteString("Content-Transfer-Encoding: base64\n\n")
	for line := range slices.Chunk(body, 57) {
		out.WriteString(base64.StdEncoding.EncodeToString(line) + "\n")
	}
}

// partsDigest disregards line ends, which a checkout on Windows may change.
func partsDigest(parts []part) string {
	var all []byte
	for _, p := range parts {
		all = append(append(all, bytes.ReplaceAll(p.body, []byte("\r"), nil)...), 0)
	}
	return digest(all)
}

// separatePlatform takes the platform part, if there is one, out of the
// operator's parts and out of the digest.
func (d *Document) separatePlatform(envelope textproto.MIMEHeader) {
	if len(d.parts) == 0 {
		return
	}
	if d.Platform = unmarshalPlatform(d.parts[0].body); d.Platform == nil {
		return
	}
	d.parts = d.parts[1:]
	sum, badSum := NormaliseDigest(envelope.Get(headerSHA256))
	size, badSize := strconv.ParseUint(envelope.Get(headerSize), 10, 31)
	switch {
	case d.Damaged:
	case badSum == nil && badSize == nil && envelope.Get(headerParts) == partsDigest(d.parts):
		d.SHA256, d.Size = sum, int(size)
	case len(d.parts) == 0:
		d.SHA256, d.Size = "", 0
	case len(d.parts) == 1:
		d.SHA256, d.Size = digest(d.parts[0].body), len(d.parts[0].body)
	}
}
