// Package userdata reads, checks, merges and writes cloud-init user-data. The
// host and the node run the same code, so a seed that passes at the desk means
// the same at boot. It is written here because cloud-init's rules exist only in
// Python, and Go's MIME reader gives no positions.
package userdata

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"slices"

	"gopkg.in/yaml.v3"

	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/internal/code"
)

// The limits on a document's size, in bytes.
const (
	// MaxSize is what the host accepts from an operator, once decoded.
	MaxSize = 65536
	// MaxNodeSize is what a node reads, once decoded.
	MaxNodeSize = 1 << 20
	// MaxEncodedSize bounds the input to Parse: read no more than one byte past it.
	MaxEncodedSize = 4 << 20
)

// Mode says who is reading.
type Mode int

const (
	// Operator is the host reading a document that is to go into a seed. Its
	// parts merge as they will there.
	Operator Mode = iota
	// Seed is the host reading what a node is to get as it is, which may be the
	// output of Compose.
	Seed
	// Node reads as Seed does, but up to MaxNodeSize and without looking for
	// secrets. Every error has the code user_data_invalid.
	Node
)

// Options controls Parse.
type Options struct {
	Mode         Mode
	AllowSecrets bool
}

// Document is one piece of user-data or vendor-data.
type Document struct {
	// SHA256 and Size describe the operator's document, with base64 and gzip
	// removed. They are "" and 0 where there is none.
	SHA256 string
	Size   int
	// Platform is the platform part of what Compose wrote, else nil.
	Platform *Platform
	// Config is the result of merging every part that could be read.
	Config Config
	// Sensitive is set if a file that holds the document should be private: it
	// has a secret, a password, a password's hash or a URL with a query.
	Sensitive bool
	// Damaged is set if some of the text could not be read, or a part was dropped.
	Damaged bool

	name   string
	parts  []part // the operator's
	merged *yaml.Node
	origin origins
	// rejected is the reader's.
	rejected map[*yaml.Node]string
	// text is nil if the document could not be decoded.
	text []byte
	// problems are those of the merged parts, which Compose does not repeat.
	problems diag.List
}

// Parse reads user-data in any encoding. The Document is never nil and holds
// whatever was good, which a node goes on with; the host stops at an error.
// Empty data is no document, and no problem.
func Parse(name string, data []byte, opts Options) (*Document, diag.List) {
	d := &Document{name: name, merged: emptyMap(), origin: origins{}}
	problems := d.load(data, opts)
	problems.Sort()
	for i := range problems {
		problems[i].File = cmp.Or(problems[i].File, d.name)
		if opts.Mode == Node && problems[i].Severity == diag.Error {
			problems[i].Code = code.UserDataInvalid
		}
	}
	return d, capped(problems)
}

func (d *Document) load(data []byte, opts Options) diag.List {
	decoded, wrapped, problems := unwrap(data)
	if problems == nil && len(trimStart(decoded)) == 0 {
		return nil
	}
	d.SHA256, d.Size, d.Damaged = digest(decoded), len(decoded), true
	if problems != nil {
		return problems
	}
	d.text = decoded
	if opts.Mode == Operator && d.Size > MaxSize {
		return diag.List{tooLarge(MaxSize)}
	}
	if wrapped {
		d.name += " (decoded)"
	}
	parts, envelope, problems := split(d.name, decoded)
	d.parts, d.Damaged = parts, problems.HasErrors()
	if opts.Mode != Operator {
		d.separatePlatform(envelope)
	}
	if opts.Mode == Seed && d.Size > MaxSize {
		d.Damaged = true
		return diag.List{tooLarge(MaxSize)}
	}
	problems = append(problems, d.origin.parse(parts)...)
	if opts.Mode == Operator {
		problems = append(problems, ignoredMergeHeaders(parts)...)
		parts = underSeedRules(parts)
	}
	d.Damaged = problems.HasErrors()
	d.problems = d.interpret(parts, opts)
	if opts.Mode == Operator {
		// The platform part may bring the URL.
		d.problems = slices.DeleteFunc(d.problems, func(p diag.Problem) bool { return p.Code == code.PointerIncomplete })
	}
	return append(problems, d.problems...)
}

// interpret merges parsed parts into d.Config.
func (d *Document) interpret(parts []part, opts Options) diag.List {
	d.rejected = map[*yaml.Node]string{}
	r := reader{origin: d.origin, rejected: d.rejected, wantSecrets: opts.Mode != Node}
	d.merged = r.mergeParts(parts)
	d.Config = r.config(d.merged)
	d.Config.Scripts = scripts(parts)
	d.Damaged = d.Damaged || r.droppedPart
	if d.Damaged && lostACheck(parts, d.Config.Routerd.Pointer) {
		d.Config.Routerd.Pointer = Pointer{Refused: true}
	}
	if r.wantSecrets {
		r.secrets = append(r.secrets, findSecrets(parts)...)
	}
	d.Sensitive = len(r.secrets) > 0 || isSensitive(&d.Config)
	if opts.AllowSecrets {
		return r.problems
	}
	return append(r.problems, r.secrets...)
}

// lostACheck reports whether the text speaks of a digest or key that the pointer
// does not have, so that fetching would skip a check that was asked for.
func lostACheck(parts []part, p Pointer) bool {
	mentions := func(word string) bool {
		return slices.ContainsFunc(parts, func(p part) bool { return bytes.Contains(bytes.ToLower(p.body), []byte(word)) })
	}
	return p.URL != "" && p.SHA256 == "" && (mentions("sha256") || p.PublicKey == "" && mentions("config_public_key"))
}

// maxProblems keeps a hostile document from flooding the console and the status.
const maxProblems = 100

func capped(problems diag.List) diag.List {
	if len(problems) <= maxProblems {
		return problems
	}
	last := diag.Warningf(code.TooManyProblems, "%d more problems are not shown", len(problems)-maxProblems)
	if problems[maxProblems:].HasErrors() {
		last.Severity = diag.Error
	}
	last.File = problems[maxProblems].File
	return append(problems[:maxProblems:maxProblems], last)
}

func digest(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}
