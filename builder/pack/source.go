package pack

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/routerd-iso/routerd-iso/bootstrap/bundle"
	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/routerconfig"
	"github.com/routerd-iso/routerd-iso/builder/sign"
)

// The codes of this package's warnings.
const (
	codeLeftOut        = "bundle_file_left_out"
	codeEncrypted      = "bundle_secret_encrypted"
	codeStaleSignature = "signature_stale"
)

func (o Options) load() (*bundle.Bundle, diag.List, error) {
	b, err := o.read()
	if err != nil {
		return nil, nil, err
	}
	name, others := o.Source, o.leftOut()
	if info, err := os.Stat(o.Source); err == nil && info.IsDir() {
		name = filepath.Join(o.Source, bundle.ConfigName)
	}
	problems := append(routerconfig.Check(name, b.Config), others...)
	problems = append(problems, stillEncrypted(b.Secrets)...)
	return b, problems, problems.Err()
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

// leftOut warns of what the operator may think is in the bundle, and is not.
func (o Options) leftOut() diag.List {
	var warnings diag.List
	warn := func(path, hint string) {
		warnings = append(warnings, diag.Warningf(codeLeftOut, "%s is not in the bundle", path).WithHint("%s", hint))
	}
	entries, err := os.ReadDir(o.Source)
	if beside := filepath.Join(filepath.Dir(o.Source), bundle.SecretsDir); err != nil && o.Source != "-" {
		if _, err := os.Stat(beside); err == nil {
			warn(beside, "name the folder, not the file, to include it")
		}
	}
	known := []string{bundle.ConfigName, "router.yml", bundle.SecretsDir, bundle.MetadataName, filepath.Base(o.Output), filepath.Base(o.Output) + sign.Extension}
	for _, entry := range entries {
		if name := entry.Name(); !slices.Contains(known, name) && !strings.HasPrefix(name, ".") {
			warn(filepath.Join(o.Source, name), "only router.yaml and secrets/ are packed")
		}
	}
	return warnings
}

// stillEncrypted warns of secrets that are kept for a fleet, which decrypts them.
func stillEncrypted(secrets []bundle.Secret) diag.List {
	var warnings diag.List
	for _, secret := range secrets {
		if bytes.HasPrefix(secret.Data, []byte("age-encryption.org/")) || bytes.HasPrefix(bytes.TrimSpace(secret.Data), []byte("-----BEGIN AGE ")) {
			warnings = append(warnings, diag.Warningf(codeEncrypted, "the secret %q is encrypted with age, and a node does not decrypt it", secret.Name).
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
	return diag.List{diag.Warningf(codeStaleSignature, "%s is from an earlier bundle", output+sign.Extension).WithHint("pass --sign-key, or delete it")}
}
