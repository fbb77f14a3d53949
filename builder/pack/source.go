package pack

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/routerd-iso/routerd-iso/bootstrap/bundle"
	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/routerconfig"
	"github.com/routerd-iso/routerd-iso/builder/sign"
	"github.com/routerd-iso/routerd-iso/internal/code"
)

func (o Options) load() (*bundle.Bundle, diag.List, error) {
	b, err := o.read()
	if err != nil {
		return nil, nil, err
	}
	problems := append(Check(ConfigPath(o.Source), b), CheckFolder(o.Source, o.Output, o.Output+sign.Extension)...)
	return b, problems, problems.Err()
}

// Check reports what is wrong with a bundle's content. Problems call its router.yaml name.
func Check(name string, b *bundle.Bundle) diag.List {
	return slices.Concat(routerconfig.Check(name, b.Config), InlineSecret(name, b.Config), stillEncrypted(b.Secrets))
}

func (o Options) read() (*bundle.Bundle, error) {
	if o.Source != "-" {
		return bundle.Load(o.Source)
	}
	data, err := io.ReadAll(io.LimitReader(o.Stdin, bundle.MaxSize+1))
	if err != nil {
		return nil, fmt.Errorf("cannot read standard input: %w", err)
	}
	return bundle.Read(data)
}

// CheckFolder warns of what is left out of the bundle of a source, other than the outputs.
func CheckFolder(source string, outputs ...string) (warnings diag.List) {
	for _, left := range LeftOut(source, Parts) {
		if !slices.ContainsFunc(outputs, func(output string) bool { return filepath.Base(output) == filepath.Base(left.Path) }) {
			warnings = append(warnings, diag.Warningf(code.BundleFileLeftOut, "%s is not in the bundle", left.Path).WithHint("%s", left.Hint))
		}
	}
	return warnings
}

// stillEncrypted warns of secrets that are kept for a fleet, which decrypts them.
func stillEncrypted(secrets []bundle.Secret) diag.List {
	var warnings diag.List
	for _, secret := range secrets {
		if IsEncrypted(secret.Data) {
			warnings = append(warnings, diag.Warningf(code.BundleSecretEncrypted, "the secret %q is encrypted with age, and a node does not decrypt it", secret.Name).
				WithHint("decrypt it first, or use `routerd-iso fleet --identity`"))
		}
	}
	return warnings
}

// staleSignature warns of an earlier signature that the new content will not match.
func staleSignature(output string, data []byte) diag.List {
	if _, err := os.Stat(output + sign.Extension); err != nil {
		return nil
	}
	if old, err := os.ReadFile(output); err == nil && bytes.Equal(old, data) {
		return nil
	}
	return diag.List{diag.Warningf(code.SignatureStale, "%s is from an earlier bundle", output+sign.Extension).WithHint("pass --sign-key, or delete it")}
}
