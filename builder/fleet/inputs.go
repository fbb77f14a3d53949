package fleet

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"filippo.io/age"

	"github.com/routerd-iso/routerd-iso/bootstrap/bundle"
	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/routerconfig"
	"github.com/routerd-iso/routerd-iso/bootstrap/userdata"
	"github.com/routerd-iso/routerd-iso/bootstrap/yamldoc"
	"github.com/routerd-iso/routerd-iso/builder/internal/imagecheck"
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
	path := c.path(key, name)
	if c.run.isOutput(path) {
		c.fail(key, key+" names a node's output folder, or a file that this run would overwrite", "move it, or write to another folder")
		return value
	}
	file := from.get(path, read)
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
		}
		return file
	}
}

func (r *run) parseUserData(path string, data []byte) (*userdata.Document, diag.List) {
	return seed.ParseDocument(path, data, r.AllowSecrets)
}

// config is a node's router.yaml and secrets, decrypted.
type config struct {
	bundle.Bundle
	// wasEncrypted and inlineSecret say that router.yaml itself is to be kept secret.
	wasEncrypted bool
	inlineSecret diag.List
	forImage     imagecheck.Config
}

func (r *run) readConfig(path string) (file parsed[*config]) {
	if _, err := os.Stat(path); err != nil {
		return parsed[*config]{err: err}
	}
	b, err := bundle.Load(path)
	if err == nil {
		file.value = &config{Bundle: *b}
		err = r.decryptConfig(file.value)
	}
	if problem, ok := errors.AsType[diag.Problem](err); ok {
		problem.File = path
		return parsed[*config]{problems: diag.List{problem}}
	}
	for _, left := range pack.LeftOut(path, pack.Parts) {
		file.problems = append(file.problems, diag.Problem{
			Code: code.ConfigFileLeftOut, Severity: diag.Warning, File: left.Path, Message: "this is not delivered with the config", Hint: left.Hint,
		})
	}
	if err != nil {
		file.err = err
		return file
	}
	name := pack.ConfigPath(path)
	file.problems = append(file.problems, routerconfig.Check(name, file.value.Config)...)
	file.value.inlineSecret = pack.InlineSecret(name, file.value.Config)
	file.value.forImage = imagecheck.NewConfig(name, &file.value.Bundle)
	return file
}

// decryptConfig also drops ".age" from the names of the secrets that it decrypts.
func (r *run) decryptConfig(b *config) (err error) {
	if b.Config, b.wasEncrypted, err = decrypt(b.Config, r.identities); err != nil {
		return err
	}
	for i, secret := range b.Secrets {
		plain, encrypted, err := decrypt(secret.Data, r.identities)
		if err != nil {
			return fmt.Errorf("%s/%s: %w", bundle.SecretsDir, secret.Name, err)
		}
		if encrypted {
			b.Secrets[i] = bundle.Secret{Name: strings.TrimSuffix(secret.Name, ".age"), Data: plain}
		}
	}
	return b.Check()
}
