package fleet

import (
	"errors"
	"sync"
	"time"

	"filippo.io/age"

	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/userdata"
	"github.com/routerd-iso/routerd-iso/bootstrap/yamldoc"
	"github.com/routerd-iso/routerd-iso/builder/pack"
	"github.com/routerd-iso/routerd-iso/builder/seed"
	"github.com/routerd-iso/routerd-iso/internal/code"
)

// maxShared bounds the parsed files of one kind that are kept for other nodes.
const maxShared = 32

// inputs reads the files that nodes name.
type inputs struct {
	identities []age.Identity
	created    time.Time

	keys      shared[[]string]
	networks  shared[[]byte]
	documents shared[*userdata.Document]
	configs   shared[*config]
	hostKeys  shared[hostKey]
	releases  shared[*release]
}

func (in *inputs) readSettings(opts Options) (err error) {
	if in.created, err = pack.Created(); err != nil {
		return err
	}
	in.identities, err = loadIdentities(opts.Identities)
	return err
}

// parsed is a file's value and problems, or the reason that it could not be read.
type parsed[T any] struct {
	value    T
	problems diag.List
	err      error
	// content covers all that the value was made from.
	content fingerprint
}

// shared remembers the first files that it is asked for: one that many nodes
// name is among them, and one for each node would fill memory.
type shared[T any] struct {
	mu    sync.Mutex
	files map[string]func() parsed[T]
}

func (s *shared[T]) get(path string, read func(string) parsed[T]) parsed[T] {
	s.mu.Lock()
	get := s.files[path]
	if get == nil {
		get = sync.OnceValue(func() parsed[T] { return read(path) })
		if s.files == nil {
			s.files = map[string]func() parsed[T]{}
		}
		if len(s.files) < maxShared {
			s.files[path] = get
		}
	}
	s.mu.Unlock()
	return get()
}

// use returns the value of the file that a key names, or the zero value if there
// is an error, which it reports.
func use[T any](c *checker, key, name string, from *shared[T], read func(string) parsed[T]) (value T) {
	if name == "" {
		return value
	}
	return usePath(c, key, c.path(key, name), from, read)
}

func usePath[T any](c *checker, key, path string, from *shared[T], read func(string) parsed[T]) (value T) {
	if c.run.isOutput(path) {
		c.fail(key, key+" names a node's output folder, or a file that this run would overwrite", "move it, or write to another folder")
		return value
	}
	file := from.get(path, read)
	c.read.add([]byte(key), []byte(path), file.content[:])
	switch {
	case errors.Is(file.err, errNoIdentity) && c.run.checkOnly:
		c.report(key, diag.Problem{Code: code.EncryptedInput, Severity: diag.Info, Message: key + " is encrypted, and was not checked", Hint: "run 'routerd-iso fleet --dry-run --identity KEY'"})
	case errors.Is(file.err, errNoIdentity):
		c.report(key, diag.Errorf(code.EncryptedInput, "cannot read %s: %v", key, file.err).WithHint("pass --identity"))
	case file.err != nil:
		c.report(key, seed.Unreadable(key, path, file.err))
	}
	if c.problems = append(c.problems, file.problems...); file.err != nil || file.problems.HasErrors() {
		return value
	}
	return file.value
}

// parseFile reads a text file of any kind, decrypting it if need be.
func parseFile[T any](r *run, parse func(string, []byte) (T, diag.List)) func(string) parsed[T] {
	return func(path string) (file parsed[T]) {
		data, err := yamldoc.ReadFile(path, yamldoc.Options{MaxSize: userdata.MaxEncodedSize})
		if err == nil {
			data, _, err = decrypt(data, r.identities)
		}
		if file.err = err; err == nil {
			file.value, file.problems = parse(path, data)
			file.content.add(data)
		}
		return file
	}
}

func (r *run) parseUserData(path string, data []byte) (*userdata.Document, diag.List) {
	return seed.ParseDocument(path, data, r.AllowSecrets)
}
