// Package userpath resolves the paths that people write in image.yaml and fleet files.
package userpath

import (
	"os"
	"path/filepath"
	"strings"
)

// Resolve makes path relative to dir. It also takes "~/" and, if no file is
// really called so, a path as Windows writes it.
func Resolve(dir, path string) string {
	if home, err := os.UserHomeDir(); err == nil && (strings.HasPrefix(path, "~/") || strings.HasPrefix(path, `~\`)) {
		dir, path = home, path[2:]
	} else if filepath.IsAbs(path) {
		dir = ""
	}
	if strings.Contains(path, `\`) {
		if _, err := os.Lstat(filepath.Join(dir, path)); err != nil {
			path = strings.ReplaceAll(path, `\`, "/")
		}
	}
	return filepath.Join(dir, path)
}
