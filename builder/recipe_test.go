package builder

import (
	"go/parser"
	"go/token"
	"io/fs"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/routerd-iso/routerd-iso/bootstrap/testenv"
)

var recipes = []recipe{baseRecipe, payloadRecipe, overlayRecipe, initramfsRecipe}

func copyOfSource(t *testing.T) fstest.MapFS {
	files := fstest.MapFS{}
	testenv.Must(t, fs.WalkDir(ownSource, ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files[name] = new(fstest.MapFile)
			files[name].Data, err = ownSource.ReadFile(name)
		}
		return err
	}))
	return files
}

func TestAnEditRebuildsOnlyWhatItCanChange(t *testing.T) {
	const code, all = "\nvar more = 1\n", "base payload overlay initramfs"
	for _, c := range []struct{ file, added, rebuilt string }{
		{"rootfs/rootfs.go", code, "base"},
		{"rootfs/new.go", code, "base"},
		{"rootfs/scripts/install.sh", "true\n", "base"},
		{"rootfs/rootfs.go", "//go:embed more\n", "base"},
		{"deb/repack.go", code, "base"},
		{"payload/unpack.go", code, "payload"},
		{"initramfs/cpio.go", code, "initramfs"},
		{"layer/layer.go", code, all},
		{"layers.go", code, all},
		{"rootfs/rootfs.go", "\n\n// A remark.\n", ""},
		{"rootfs/rootfs_test.go", code, ""},
		{"buildinfo/buildinfo.go", code, ""},
	} {
		edited := copyOfSource(t)
		old, _ := edited.ReadFile(c.file)
		edited[c.file] = &fstest.MapFile{Data: append(old, c.added...)}
		var rebuilt []string
		for _, r := range recipes {
			before, err := r.digest(ownSource)
			testenv.Must(t, err)
			after, err := r.digest(edited)
			if testenv.Must(t, err); before != after {
				rebuilt = append(rebuilt, r.name)
			}
		}
		if got := strings.Join(rebuilt, " "); got != c.rebuilt {
			t.Errorf("%q in %s rebuilds %q, want %q", c.added, c.file, got, c.rebuilt)
		}
	}
}

// Code that moves to another package must not slip out of the key.
func TestARecipeCoversWhatItsCodeImports(t *testing.T) {
	const module = "github.com/routerd-iso/routerd-iso/"
	accountedFor := []string{
		"builder/distro", "builder/lock", // What a step takes from these is among its inputs.
		"bootstrap/early", "internal/medium", // These are in routerd-init, whose digest is an input.
		"builder/cache", "builder/digest", "internal/platform", "golang.org/x/sync/errgroup", // These shape no output.
		"github.com/klauspost/compress/gzip", // It only unpacks.
	}
	files := copyOfSource(t)
	for _, r := range recipes {
		covered := slices.Concat(everyStep, r.source)
		for name, file := range files {
			if dir, _, nested := strings.Cut(name, "/"); !nested || !slices.Contains(covered, dir) || !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go") {
				continue
			}
			parsed, err := parser.ParseFile(token.NewFileSet(), name, file.Data, parser.ImportsOnly)
			testenv.Must(t, err)
			for _, spec := range parsed.Imports {
				path := strings.Trim(spec.Path.Value, `"`)
				short, isStandard := strings.TrimPrefix(path, module), !strings.Contains(path, ".")
				isModule := slices.ContainsFunc(r.modules, func(m string) bool { return strings.HasPrefix(path, m) })
				if !isStandard && !isModule && !slices.Contains(accountedFor, short) && !slices.Contains(covered, strings.TrimPrefix(short, "builder/")) {
					t.Errorf("%s imports %s, which the recipe of the %s leaves out", name, short, r.name)
				}
			}
		}
	}
}
