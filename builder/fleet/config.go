package fleet

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/routerd-iso/routerd-iso/bootstrap/bundle"
	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/routerconfig"
	"github.com/routerd-iso/routerd-iso/builder/internal/imagecheck"
	"github.com/routerd-iso/routerd-iso/builder/pack"
	"github.com/routerd-iso/routerd-iso/internal/code"
	"github.com/routerd-iso/routerd-iso/internal/template"
)

// config is a node's router.yaml and secrets, decrypted.
type config struct {
	bundle.Bundle
	// name is what problems call router.yaml.
	name string
	// template is set if router.yaml is yet to be filled in, and filled once it has been.
	template *template.Template
	filled   *template.Config
	// wasEncrypted and inlineSecret say that router.yaml itself is to be kept secret.
	wasEncrypted bool
	inlineSecret diag.List
	forImage     imagecheck.Config
}

// config returns the node's own config, or nil if it has none or there is an error.
func (c *checker) config() *config {
	shared := use(c, "config", c.Config, &c.run.configs, c.run.readConfig)
	if shared == nil || shared.template == nil {
		return shared
	}
	own := *shared
	var problems diag.List
	if own.filled, problems = shared.template.Fill(&c.member); own.filled != nil {
		own.Config = own.filled.Text
		problems = append(problems, own.check()...)
	}
	if c.problems = append(c.problems, problems...); problems.HasErrors() {
		return nil
	}
	return &own
}

func (b *config) check() diag.List {
	b.inlineSecret, b.forImage = b.locate(pack.InlineSecret(b.name, b.Config)), imagecheck.NewConfig(b.name, &b.Bundle)
	if b.filled != nil {
		return b.filled.Check(b.name)
	}
	return routerconfig.Check(b.name, b.Config)
}

// locate places the problems of a filled-in config in its template.
func (b *config) locate(problems diag.List) diag.List {
	if b.filled == nil {
		return problems
	}
	return b.filled.Locate(problems)
}

func (r *run) readConfig(path string) (file parsed[*config]) {
	if _, err := os.Stat(path); err != nil {
		return parsed[*config]{err: err}
	}
	b, parts, err := loadConfig(path)
	if err == nil {
		err = r.decryptConfig(b)
	}
	if problem, ok := errors.AsType[diag.Problem](err); ok {
		problem.File = path
		return parsed[*config]{problems: diag.List{problem}}
	}
	for _, left := range pack.LeftOut(path, parts) {
		file.problems = append(file.problems, diag.Problem{
			Code: code.ConfigFileLeftOut, Severity: diag.Warning, File: left.Path, Message: "this is not delivered with the config", Hint: left.Hint,
		})
	}
	var found diag.List
	switch file.value, file.err = b, err; {
	case err != nil:
	case template.Is(b.name):
		b.template, found = template.Parse(b.name, b.Config)
	default:
		found = b.check()
	}
	file.problems = slices.Concat(file.problems, found)
	return file
}

// loadConfig also returns the names that it takes from a folder.
func loadConfig(path string) (c *config, parts []string, err error) {
	has := func(name string) bool {
		_, err := os.Lstat(filepath.Join(path, name))
		return err == nil
	}
	var b *bundle.Bundle
	name, parts := pack.ConfigPath(path), pack.Parts
	switch {
	case !has(template.ConfigName):
		b, err = bundle.Load(path)
	case has(bundle.ConfigName) || has("router.yml"):
		err = diag.Errorf(bundle.CodeInvalid, "it holds both %s and %s", bundle.ConfigName, template.ConfigName).WithHint("remove one")
	default:
		name, parts = filepath.Join(path, template.ConfigName), []string{template.ConfigName, bundle.SecretsDir}
		b, err = bundle.LoadFS(os.DirFS(path), template.ConfigName, bundle.SecretsDir)
	}
	if err != nil {
		return nil, parts, err
	}
	return &config{Bundle: *b, name: name}, parts, nil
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
