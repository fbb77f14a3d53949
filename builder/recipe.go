package builder

import (
	"embed"
	"fmt"
	"go/scanner"
	"go/token"
	"io/fs"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/routerd-iso/routerd-iso/builder/digest"
	"github.com/routerd-iso/routerd-iso/internal/verity"
)

// ownSource is the code that makes what the cache holds.
//
//go:embed layers.go deb guest initramfs layer payload proc rootfs
var ownSource embed.FS

// recipe names the code of a cached step. Its digest is in the step's key, so a change
// to that code never meets an old entry, and a change elsewhere costs no rebuild.
type recipe struct {
	name string
	// source has files and folders of ownSource, and modules the libraries that shape the output.
	source, modules []string
}

var (
	everyStep = []string{"layers.go", "layer", "proc"}

	baseRecipe      = recipe{name: "base", source: []string{"rootfs", "deb"}}
	payloadRecipe   = recipe{name: "payload", source: []string{"payload", "guest"}}
	overlayRecipe   = recipe{name: "overlay"} // Its inputs are its very files.
	initramfsRecipe = recipe{name: "initramfs", source: []string{"initramfs"}, modules: []string{"github.com/klauspost/compress"}}
)

func (r recipe) digest(source fs.FS) (string, error) {
	parts := []any{runtime.Version(), moduleVersions(r.modules), essence("tree.go", []byte(verity.Source))}
	for _, root := range slices.Concat(everyStep, r.source) {
		err := fs.WalkDir(source, root, func(name string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() || strings.HasSuffix(name, "_test.go") || strings.Contains(name, "/testdata/") {
				return err
			}
			data, err := fs.ReadFile(source, name)
			parts = append(parts, name, essence(name, data))
			return err
		})
		if err != nil {
			return "", fmt.Errorf("cannot read the recipe of the %s: %w", r.name, err)
		}
	}
	return digest.Key(parts...), nil
}

// essence leaves out the layout of Go code, and the comments that the compiler ignores.
func essence(name string, data []byte) (kept []byte) {
	if !strings.HasSuffix(name, ".go") {
		return data
	}
	var s scanner.Scanner
	s.Init(token.NewFileSet().AddFile(name, -1, len(data)), data, nil, scanner.ScanComments)
	for {
		switch _, kind, text := s.Scan(); {
		case kind == token.EOF:
			return kept
		case kind != token.COMMENT || strings.HasPrefix(text, "//go:"):
			kept = append(kept, kind.String()+" "+text+"\x00"...)
		}
	}
}

func moduleVersions(paths []string) (found []*debug.Module) {
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, module := range info.Deps {
			if slices.Contains(paths, module.Path) {
				found = append(found, module)
			}
		}
	}
	return found
}
