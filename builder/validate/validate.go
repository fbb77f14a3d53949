// Package validate checks any file that the product reads, with the code that
// will read it, and shows what it finds beside the source.
package validate

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/routerd-iso/routerd-iso/bootstrap/bundle"
	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/media"
	"github.com/routerd-iso/routerd-iso/bootstrap/netconfig"
	"github.com/routerd-iso/routerd-iso/bootstrap/routerconfig"
	"github.com/routerd-iso/routerd-iso/bootstrap/status"
	"github.com/routerd-iso/routerd-iso/bootstrap/userdata"
	"github.com/routerd-iso/routerd-iso/builder/disk"
	"github.com/routerd-iso/routerd-iso/builder/lock"
	"github.com/routerd-iso/routerd-iso/builder/pack"
	"github.com/routerd-iso/routerd-iso/builder/seed"
	"github.com/routerd-iso/routerd-iso/builder/spec"
	"github.com/routerd-iso/routerd-iso/internal/code"
)

// Options controls a check.
type Options struct {
	// Kind, if set, is taken for the kind of a file that is no disk or folder.
	Kind Kind
	// Provider, if set, adds that provider's limit on the size of user-data.
	Provider string
	// BaseURL, if set, replaces a fleet's base_url.
	BaseURL      string
	AllowSecrets bool
	// Strict lets a warning fail a file.
	Strict bool
}

// Result is the verdict on one file.
type Result struct {
	File  string `json:"file"`
	Kind  Kind   `json:"kind"`
	Valid bool   `json:"valid"`
	// UserData is set for user-data and seeds.
	UserData *status.UserData `json:"user_data,omitempty"`
	Problems diag.List        `json:"-"`

	opts Options
	on   onImage
	// sources holds the documents that problems may point into, by name.
	sources map[string][]byte
}

func newResult(name string, opts Options) *Result {
	return &Result{File: name, opts: opts, sources: map[string][]byte{}}
}

// File checks a file, a disk or a folder. The path "-" stands for stdin.
func File(path string, stdin io.Reader, opts Options) *Result {
	r := newResult(path, opts)
	r.fail(r.path(path, stdin))
	return r.finish()
}

// Data checks a file that is no disk. Paths inside it are relative to name.
func Data(name string, data []byte, opts Options) *Result {
	r := newResult(name, opts)
	r.data(data)
	return r.finish()
}

func (r *Result) finish() *Result {
	r.Kind, r.Valid = cmp.Or(r.Kind, Unknown), true
	for i, p := range r.Problems {
		r.Problems[i].File = cmp.Or(p.File, r.File)
		if p.Severity == diag.Error || p.Severity == diag.Warning && r.opts.Strict {
			r.Valid = false
		}
	}
	r.Problems.Sort()
	return r
}

func (r *Result) add(problems diag.List) { r.Problems = append(r.Problems, problems...) }

// fail turns an error, if there is one, into problems.
func (r *Result) fail(err error) {
	if list, ok := errors.AsType[diag.List](err); ok {
		r.add(list)
	} else if p, ok := errors.AsType[diag.Problem](err); ok {
		r.add(diag.List{p})
	} else if err != nil {
		r.add(diag.List{diag.Errorf(code.FileUnreadable, "%v", err)})
	}
}

func (r *Result) path(path string, stdin io.Reader) error {
	if path == "-" {
		return r.stream(stdin)
	}
	if info, err := os.Stat(path); err == nil && info.Mode()&(fs.ModeNamedPipe|fs.ModeCharDevice) != 0 {
		pipe, err := os.Open(path)
		if err != nil {
			return err
		}
		defer pipe.Close()
		return r.stream(pipe)
	}
	d, err := disk.Open(path)
	if notDisk, ok := errors.AsType[*disk.NotDiskError](err); ok {
		r.data(notDisk.Head)
		return nil
	} else if err != nil {
		return err
	}
	defer d.Close()
	if d.Type == "" && !isSeedFolder(d) {
		return r.configFolder(path, d)
	}
	return r.seed(path)
}

// stream checks what can be read only once. A disk is read from a copy.
func (r *Result) stream(in io.Reader) error {
	data, err := io.ReadAll(io.LimitReader(in, bundle.MaxSize+1))
	if err != nil {
		return fmt.Errorf("cannot read %s: %w", r.File, err)
	}
	if _, err := media.Probe(bytes.NewReader(data)); err != nil {
		r.data(data)
		return nil //nolint:nilerr // What is no disk is a plain file.
	}
	spool, err := os.CreateTemp("", "routerd-iso-stdin-")
	if err != nil {
		return err
	}
	defer os.Remove(spool.Name())
	_, err = spool.Write(data)
	return cmp.Or(err, spool.Close(), r.seed(spool.Name()))
}

func (r *Result) data(data []byte) {
	name := r.File
	if r.Kind = r.opts.Kind; r.Kind == "" {
		r.Kind = recognise(name, data)
	}
	r.sources[name] = data
	switch r.Kind {
	case Image:
		_, problems := spec.Parse(name, data)
		r.add(problems)
	case Fleet:
		r.fleet(data)
	case Router:
		r.add(routerconfig.Check(name, data))
		r.routerOnImage(data)
	case Template:
		r.template(name, data)
	case Order:
		r.order(data)
	case Bundle:
		b, err := bundle.Read(data)
		r.fail(err)
		if err == nil {
			inner := r.inner(bundle.ConfigName, b.Config)
			r.add(pack.Check(inner, b))
			r.checkOnImage(inner, b, userdata.Config{})
		}
	case Lock:
		if _, err := lock.Parse(data); err != nil {
			r.fail(diag.Errorf(code.LockInvalid, "cannot read the lock file: %v", err))
		}
	case Manifest:
		r.fail(diag.Errorf(code.UnsupportedFormat, "cannot validate a manifest: it is a record, not an input").WithHint("'routerd-iso verify' checks an image"))
	case NetworkConfig:
		_, problems := netconfig.Parse(name, data)
		r.add(problems)
	case MetaData:
		_, problems := userdata.ParseMetaData(name, data)
		r.add(problems)
	default:
		doc := r.document(name, data)
		r.UserData = new(seed.Describe(doc))
		r.add(doc.Review())
		r.add(r.on.image.Software(name, &doc.Config))
		if doc.SHA256 == "" {
			r.add(diag.List{diag.Warningf(code.FileEmpty, "the file is empty, so a node gets no user-data").WithHint("check the step that wrote it")})
		}
	}
}

func (r *Result) document(name string, data []byte) *userdata.Document {
	doc, problems := userdata.Parse(name, data, userdata.Options{Mode: userdata.Seed, AllowSecrets: r.opts.AllowSecrets})
	r.add(problems)
	r.add(seed.CheckSize(r.opts.Provider, data))
	return doc
}

// inner names a file inside the one that is being checked, and keeps its text.
func (r *Result) inner(name string, data []byte) string {
	name = fmt.Sprintf("%s(%s)", r.File, name)
	r.sources[name] = data
	return name
}
