package fleet

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"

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
	// check runs once, and sets inlineSecret and forImage.
	check func() diag.List
	// wasEncrypted and inlineSecret say that router.yaml itself is to be kept secret.
	wasEncrypted bool
	inlineSecret diag.List
	forImage     imagecheck.Config
}

// config returns the node's own config, which is yet to be checked, or nil if it has none or there is an error.
func (c *checker) config() *config {
	shared := use(c, "config", c.Config, &c.run.configs, c.run.readConfig)
	if shared == nil || shared.template == nil {
		return shared
	}
	own := *shared
	var problems diag.List
	if own.filled, problems = shared.template.Fill(&c.member); own.filled != nil {
		own.Config, own.check = own.filled.Text, sync.OnceValue(own.inspect)
		c.read.add(own.Config)
	}
	if c.problems = append(c.problems, problems...); problems.HasErrors() {
		return nil
	}
	return &own
}

func (b *config) inspect() diag.List {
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
	info, err := os.Stat(path)
	if err != nil {
		return parsed[*config]{err: err}
	}
	b, parts, err := loadConfig(path, info.IsDir())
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
	if file.value, file.err = b, err; err != nil {
		return file
	}
	file.content.add(b.Config, fmt.Appendln(nil, b.name, b.wasEncrypted, b.Metadata))
	for _, secret := range b.Secrets {
		file.content.add([]byte(secret.Name), secret.Data)
	}
	if b.check = sync.OnceValue(b.inspect); template.Is(b.name) {
		var found diag.List
		b.template, found = template.Parse(b.name, b.Config)
		file.problems = append(file.problems, found...)
	}
	return file
}

// loadConfig also returns the names that it takes from a folder.
func loadConfig(path string, isFolder bool) (c *config, parts []string, err error) {
	has := func(name string) bool {
		_, err := os.Lstat(filepath.Join(path, name))
		return err == nil
	}
	var b *bundle.Bundle
	name, parts := filepath.Join(path, bundle.ConfigName), pack.Parts
	switch {
	case !isFolder:
		name = path
		b, err = bundle.Load(path)
	case !has(template.ConfigName):
		b, err = bundle.LoadDir(os.DirFS(path))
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
