// Package payload lays routerd's release archive out as the node has it.
package payload

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/routerd-iso/routerd-iso/builder/digest"
	"github.com/routerd-iso/routerd-iso/builder/distro"
	"github.com/routerd-iso/routerd-iso/builder/guest"
	"github.com/routerd-iso/routerd-iso/builder/layer"
)

// UnitDir is where the payload's systemd units go.
const UnitDir = "etc/systemd/system/"

const routerd = "bin/routerd"

// places maps the archive's folders and files to the node's.
var places = [][2]string{
	{"bin/", "usr/local/sbin/"},
	{"libexec/routerd/", "usr/local/libexec/routerd/"},
	{"systemd/routerd.service", UnitDir + "routerd.service"},
	{"systemd/routerd-bgp.service", UnitDir + "routerd-bgp.service"},
	{"etc/routerd/router.yaml.sample", "usr/local/etc/routerd/router.yaml.sample"},
	{"share/doc/", "usr/local/share/doc/routerd/"},
}

// place returns where the node has one of the archive's files, or "" if nowhere.
func place(name string) string {
	for _, p := range places {
		if rest, ok := strings.CutPrefix(name, p[0]); ok && (rest != "") == strings.HasSuffix(p[0], "/") {
			return p[1] + rest
		}
	}
	return ""
}

// Info describes a payload.
type Info struct {
	// SHA256 is that of the archive or, for a folder, of a listing of its files.
	SHA256  string `json:"sha256"`
	Version string `json:"version,omitempty"`
	// Units are the systemd units that it brings.
	Units    []string        `json:"units,omitempty"`
	Programs []guest.Program `json:"programs"`
}

// Payload is a release archive, or a folder that holds an unpacked one.
type Payload struct {
	// SHA256 identifies its content.
	SHA256 string

	name, path string
	tree       *layer.Tree // set for a folder
}

// Open identifies the payload at path, which errors call name.
func Open(path, name string) (*Payload, error) {
	p := &Payload{name: name, path: path}
	if err := p.identify(); err != nil {
		return nil, p.cannotUse(err)
	}
	return p, nil
}

func (p *Payload) identify() error {
	info, err := os.Stat(p.path)
	if err != nil {
		return errors.Unwrap(err)
	}
	if !info.IsDir() {
		sum, err := digest.File(p.path)
		p.SHA256 = sum.SHA256
		return err
	}
	if p.tree, err = readDir(p.path); err == nil {
		p.SHA256 = digest.Key(p.tree.Files())
	}
	return err
}

func (p *Payload) cannotUse(err error) error {
	return fmt.Errorf("cannot use the payload %s: %w", p.name, err)
}

// Fill passes the payload's files to add, checking that they can run on arch. An
// archive is unpacked through workDir.
func (p *Payload) Fill(ctx context.Context, arch distro.Arch, workDir string, add layer.AddFunc) (Info, error) {
	s := survey{arch: arch, info: Info{SHA256: p.SHA256}}
	err := p.each(ctx, workDir, func(f layer.File) error {
		if err := s.add(f); err != nil {
			return err
		}
		return f.AddTo(add)
	})
	if err == nil {
		err = s.finish()
	}
	if err != nil {
		return Info{}, p.cannotUse(err)
	}
	return s.info, nil
}

func (p *Payload) each(ctx context.Context, workDir string, take func(layer.File) error) error {
	if p.tree == nil {
		return unpack(ctx, p.path, workDir, layer.NewStream(take))
	}
	for _, f := range p.tree.Files() {
		if err := take(f); err != nil {
			return err
		}
	}
	return nil
}

func readDir(dir string) (*layer.Tree, error) {
	tree := layer.NewTree(nil)
	return tree, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || place(name) == "" {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		f := layer.File{Path: place(name), Mode: mode(name, info.Mode())}
		switch source := filepath.Join(dir, name); entry.Type() {
		case 0:
			f.Source = source
		case fs.ModeSymlink:
			if f.Link, err = os.Readlink(source); err != nil {
				return err
			}
		default:
			return fmt.Errorf("%s is not a file", name)
		}
		return tree.Add(f)
	})
}

// mode keeps only the executable bit, so that no umask reaches the image.
func mode(name string, m fs.FileMode) int64 {
	if m&0o111 != 0 || strings.HasPrefix(name, "bin/") {
		return 0o755
	}
	return 0o644
}
