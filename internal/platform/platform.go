// Package platform is what differs between Linux and the systems on which routerd-iso
// only prepares and steers a fleet. Elsewhere each function does the nearest that it can.
package platform

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/gofrs/flock"
)

const windows = runtime.GOOS == "windows"

// HasModes says whether a file keeps the permission bits that it is given.
const HasModes = !windows

// Shell returns the command line that runs a script of the user's.
func Shell(script string) []string {
	if windows {
		return []string{"powershell", "-NoProfile", "-Command", script}
	}
	return []string{"sh", "-c", script}
}

// DirLock returns the lock of a folder, which adds nothing to that. It cannot be had if there is no such folder.
func DirLock(dir string) *flock.Flock {
	if _, err := os.Stat(dir); !windows || err != nil {
		return flock.New(dir, flock.SetFlag(os.O_RDONLY))
	}
	// Windows locks only files.
	whole, _ := filepath.Abs(dir)
	return flock.New(filepath.Join(os.TempDir(), fmt.Sprintf("routerd-iso-%x.lock", sha256.Sum256([]byte(strings.ToLower(whole))))))
}
