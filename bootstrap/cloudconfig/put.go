package cloudconfig

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/routerd-iso/routerd-iso/internal/atomicfile"
)

// makeDirs creates dir and its parents for o. In a user's home they are that
// user's, whoever o is, and the folders above a home are root's.
func (s *step) makeDirs(dir string, o owner) error {
	if _, err := os.Stat(s.path(dir)); !errors.Is(err, fs.ErrNotExist) || dir == "/" {
		return err
	}
	if err := s.makeDirs(path.Dir(dir), o); err != nil {
		return err
	}
	for _, a := range s.accounts() {
		if strings.HasPrefix(a.home, "/home/") && strings.HasPrefix(dir+"/", a.home+"/") {
			o = a.owner
			break
		}
		if strings.HasPrefix(a.home, dir+"/") {
			o = s.rootOwner()
		}
	}
	if err := os.Mkdir(s.path(dir), 0o755); err != nil {
		return err
	}
	return errors.Join(os.Lchown(s.path(dir), o.uid, o.gid), os.Chmod(s.path(dir), 0o755))
}

func (s *step) putSystemFile(name, content string, mode uint32) error {
	if err := s.makeDirs(path.Dir(name), s.rootOwner()); err != nil {
		return err
	}
	return putFile(s.path(name), []byte(content), false, s.rootOwner(), mode)
}

// putFile writes through a link, and into a device or kernel setting. Any other
// file is replaced whole, so that a failure leaves it as it was.
func putFile(name string, content []byte, add bool, o owner, mode uint32) error {
	if target, err := filepath.EvalSymlinks(name); err == nil {
		name = target
	}
	info, err := os.Stat(name)
	if err == nil && (!info.Mode().IsRegular() || isKernelFile(name)) {
		f, err := os.OpenFile(name, os.O_WRONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
		if err != nil {
			return err
		}
		_, err = f.Write(content)
		return errors.Join(err, f.Close())
	}
	if err == nil && add {
		old, err := os.ReadFile(name)
		if err != nil {
			return err
		}
		content = append(old, content...)
	}
	return replaceFile(name, content, o, mode)
}

func isKernelFile(name string) bool {
	var info unix.Statfs_t
	return unix.Statfs(name, &info) == nil && (info.Type == unix.PROC_SUPER_MAGIC || info.Type == unix.SYSFS_MAGIC)
}

func replaceFile(name string, content []byte, o owner, mode uint32) error {
	f, err := atomicfile.Create(name, 0o600)
	if err != nil {
		return err
	}
	defer f.Discard()
	_, err = f.Write(content)
	// chown clears setuid, so chmod comes second; and it is the system call,
	// since fs.FileMode keeps setuid in another bit.
	if err = errors.Join(err, f.Chown(o.uid, o.gid), syscall.Fchmod(int(f.Fd()), mode)); err != nil {
		return atomicfile.Blame(name, err)
	}
	return f.Commit(atomicfile.Cached)
}
