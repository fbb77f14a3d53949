//go:build linux

package platform

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"syscall"

	"golang.org/x/sys/unix"
)

// Tether has a command, and all that it starts, end with its context or with this process.
func Tether(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
}

// AsOwnRoot gives a tethered command a user namespace in which the caller's ids read as 0.
func AsOwnRoot(cmd *exec.Cmd) *exec.Cmd {
	cmd.SysProcAttr.Cloneflags = syscall.CLONE_NEWUSER
	cmd.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}}
	cmd.SysProcAttr.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}}
	return cmd
}

// WidenPipe lets the two ends of a pipe take turns less often, if the system allows.
func WidenPipe(fd uintptr) { _, _ = unix.FcntlInt(fd, unix.F_SETPIPE_SZ, 1<<20) }

// Reserve gives a new file its blocks in one go, if the filesystem can. ext4 would otherwise do that
// page by page, and start to write them out when the file replaces another.
func Reserve(f *os.File, size int64) {
	_ = unix.Fallocate(int(f.Fd()), unix.FALLOC_FL_KEEP_SIZE, 0, size)
}

// LeadingHole returns how many of a file's first bytes are known to be zeros. It moves the file's offset.
func LeadingHole(f *os.File) int {
	offset, _ := f.Seek(0, unix.SEEK_DATA)
	return int(offset)
}

// CreateUnnamed makes a file in dir that has no name until Name gives it one.
func CreateUnnamed(dir string) (*os.File, error) {
	// O_NONBLOCK means nothing to a plain file, and saves Go four calls of fcntl.
	return os.OpenFile(dir, os.O_RDWR|unix.O_TMPFILE|unix.O_NONBLOCK, 0o600)
}

// Name links an unnamed file. Before Linux 6.10, a plain user has only the slower way through /proc.
func Name(f *os.File, path string) error {
	if err := unix.Linkat(int(f.Fd()), "", unix.AT_FDCWD, path, unix.AT_EMPTY_PATH); !errors.Is(err, unix.ENOENT) {
		return err
	}
	return unix.Linkat(unix.AT_FDCWD, fmt.Sprint("/proc/self/fd/", f.Fd()), unix.AT_FDCWD, path, unix.AT_SYMLINK_FOLLOW)
}

// Exchange swaps two names in one step.
func Exchange(a, b string) error {
	return unix.Renameat2(unix.AT_FDCWD, a, unix.AT_FDCWD, b, unix.RENAME_EXCHANGE)
}

// CopyAccess gives to the owner and mode of from.
func CopyAccess(from, to string) error {
	var info syscall.Stat_t
	if err := syscall.Stat(from, &info); err != nil {
		return err
	}
	return errors.Join(os.Chown(to, int(info.Uid), int(info.Gid)), syscall.Chmod(to, info.Mode&0o7777))
}

// NextData returns where the first data at or after an offset is, in a file with holes.
func NextData(f *os.File, offset int64) (int64, error) { return f.Seek(offset, unix.SEEK_DATA) }

// Stamp changes when a file does, even if it keeps its size and is given its old time.
func Stamp(info fs.FileInfo) string {
	stat := info.Sys().(*syscall.Stat_t)
	return fmt.Sprintf("%x-%x-%x", stat.Ino, stat.Size, stat.Ctim.Nano())
}

// DropCache has what is next read from a file come from its disk.
func DropCache(f *os.File) error { return unix.Fadvise(int(f.Fd()), 0, 0, unix.FADV_DONTNEED) }

// MemoryFile returns an empty file that is on no disk.
func MemoryFile() (*os.File, error) {
	fd, err := unix.MemfdCreate("routerd-iso", unix.MFD_CLOEXEC)
	return os.NewFile(uintptr(fd), "memory"), err
}

// SocketPair returns the two ends of a stream.
func SocketPair() (a, b *os.File, err error) {
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, nil, err
	}
	return os.NewFile(uintptr(fds[0]), "socket"), os.NewFile(uintptr(fds[1]), "socket"), nil
}

// FreeSpace returns how many bytes this user can add to a folder.
func FreeSpace(dir string) (int64, error) {
	var fs unix.Statfs_t
	err := unix.Statfs(dir, &fs)
	return int64(fs.Bavail) * fs.Bsize, err
}

// Writable returns why this user cannot write to a folder.
func Writable(dir string) error { return unix.Access(dir, unix.W_OK) }
