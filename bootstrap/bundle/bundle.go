// Package bundle holds a router's config together with its secrets, and reads
// and writes the forms in which they travel: a lone router.yaml, a folder, or a
// tar archive that is plain or compressed with gzip or zstd.
//
// Archives are read into memory and never unpacked onto a filesystem. An error
// about their content is a diag.Problem with the code CodeInvalid.
package bundle

import (
	"crypto/sha256"
	"encoding/hex"
	"io/fs"
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/internal/code"
)

// CodeInvalid is the code of a problem with a bundle's form or content.
const CodeInvalid = code.BundleInvalid

// The names of a bundle's parts.
const (
	ConfigName   = "router.yaml"
	SecretsDir   = "secrets"
	MetadataName = "metadata.json"
)

// MaxSize is the largest object that a node fetches.
const MaxSize = 64 << 20

// MaxConfigSize is the largest router.yaml.
const MaxConfigSize = 4 << 20

const (
	maxUnpacked = 256 << 20
	maxEntries  = 10_000
	// maxKept bounds the config and secrets, which a node holds in RAM twice.
	maxKept       = 64 << 20
	maxPathLength = 1024
	maxPathDepth  = 16
	maxNameLength = 255
)

// Bundle is what a node installs, all of it or none.
type Bundle struct {
	// Config is router.yaml, byte for byte, except that UTF-16 is read as UTF-8.
	Config []byte
	// Secrets are in order of name.
	Secrets  []Secret
	Metadata Metadata
}

// Secret is one file under secrets/.
type Secret struct {
	// Name is a slash-separated path relative to secrets/.
	Name string
	Data []byte
}

// Digest returns the SHA-256 of data in the form that config_sha256 takes.
func Digest(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

// Check returns an error if the bundle is past a limit, or if its secrets
// cannot all be files of one folder. What Read and Load return has passed it.
func (b *Bundle) Check() error {
	if len(b.Config) > MaxConfigSize {
		return tooLarge(ConfigName, MaxConfigSize)
	}
	size := len(b.Config)
	files := make(map[string]bool, len(b.Secrets))
	for _, secret := range b.Secrets {
		if err := checkPath(SecretsDir + "/" + secret.Name); err != nil {
			return err
		}
		if files[secret.Name] {
			return invalid("it holds the secret %q twice", secret.Name)
		}
		files[secret.Name] = true
		size += len(secret.Data)
	}
	if size > maxKept {
		return tooMuchKept()
	}
	for _, secret := range b.Secrets {
		for dir := path.Dir(secret.Name); dir != "."; dir = path.Dir(dir) {
			if files[dir] {
				return invalid("the secret %q is both a file and a folder", dir)
			}
		}
	}
	return nil
}

func checkPath(name string) error {
	parts := strings.Split(name, "/")
	switch {
	case len(name) > maxPathLength || slices.ContainsFunc(parts, func(p string) bool { return len(p) > maxNameLength }):
		return invalid("the path %.40q... is too long: the limit is %d bytes, and %d for one name", name, maxPathLength, maxNameLength)
	case parts[0] == "" || slices.Contains(parts, ".."):
		return invalid("the path %q leaves the bundle", name)
	case len(parts) > maxPathDepth:
		return invalid("the path %q is more than %d folders deep", name, maxPathDepth)
	case !fs.ValidPath(name) || strings.ContainsFunc(name, unicode.IsControl):
		return invalid("the path %q is not a plain UTF-8 name", name)
	case strings.Contains(name, `\`):
		return invalid("the path %q has a backslash, where folders are separated by /", name)
	}
	return nil
}

// isLitter reports whether a path is one that desktops and git add by themselves.
func isLitter(name string) bool {
	for part := range strings.SplitSeq(name, "/") {
		switch part {
		case "__MACOSX", ".DS_Store", "Thumbs.db", "desktop.ini", ".gitkeep", ".gitignore":
			return true
		}
		if strings.HasPrefix(part, "._") {
			return true
		}
	}
	return false
}

func sortSecrets(secrets []Secret) {
	slices.SortFunc(secrets, func(a, b Secret) int { return strings.Compare(a.Name, b.Name) })
}

func invalid(format string, args ...any) diag.Problem {
	return diag.Errorf(CodeInvalid, "cannot use the bundle: "+format, args...)
}

func withHint(p diag.Problem, hint string) diag.Problem {
	p.Hint = hint
	return p
}

func tooLarge(what string, limit int64) diag.Problem {
	if limit < 1<<20 {
		return invalid("%s is larger than the limit of %d KiB", what, limit>>10)
	}
	return invalid("%s is larger than the limit of %d MiB", what, limit>>20)
}

func tooMuchKept() diag.Problem { return tooLarge("the config with its secrets", maxKept) }

func tooManyEntries() diag.Problem { return invalid("it has more than %d entries", maxEntries) }

func notPlainFile(name, kind string) diag.Problem {
	return withHint(invalid("%q is %s", name, kind), "a bundle holds only plain files and folders")
}
