//go:build !linux

package platform

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
)

// linux.go says what these are for.

func Tether(*exec.Cmd)                       {}
func AsOwnRoot(cmd *exec.Cmd) *exec.Cmd      { return cmd }
func WidenPipe(uintptr)                      {}
func Reserve(*os.File, int64)                {}
func LeadingHole(*os.File) int               { return 0 }
func CreateUnnamed(string) (*os.File, error) { return nil, errors.ErrUnsupported }
func Name(*os.File, string) error            { return errors.ErrUnsupported }
func Exchange(string, string) error          { return errors.ErrUnsupported }
func CopyAccess(string, string) error        { return errors.ErrUnsupported }
func DropCache(*os.File) error               { return nil }
func MemoryFile() (*os.File, error)          { return nil, errors.ErrUnsupported }
func SocketPair() (a, b *os.File, err error) { return nil, nil, errors.ErrUnsupported }
func FreeSpace(string) (int64, error)        { return 0, errors.ErrUnsupported }
func Writable(string) error                  { return nil }

func NextData(_ *os.File, offset int64) (int64, error) { return offset, nil }

func Stamp(info fs.FileInfo) string {
	return fmt.Sprintf("%x-%x", info.Size(), info.ModTime().UnixNano())
}
