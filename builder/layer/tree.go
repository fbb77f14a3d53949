package layer

import (
	"archive/tar"
	"bytes"
	"fmt"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/routerd-iso/routerd-iso/builder/digest"
)

// File is one entry of a Tree: a folder, a link, or a file whose content is at
// Source on the host or else in Data. In a stream it can also be SameAs an earlier
// file, by that one's path.
type File struct {
	Path   string `json:"path"`
	Dir    bool   `json:"dir,omitempty"`
	Link   string `json:"link,omitempty"`
	Mode   int64  `json:"mode"`
	UID    int    `json:"uid,omitempty"`
	GID    int    `json:"gid,omitempty"`
	SHA256 string `json:"sha256,omitempty"`
	Size   int64  `json:"size,omitempty"`

	Source string `json:"-"`
	Data   []byte `json:"-"`
	SameAs string `json:"-"`
}

// Tree is a layer that will lie on top of another.
//
// In overlayfs an upper folder hides a lower link of its name, and its owner and
// mode replace a lower folder's. So each path is resolved through the lower
// layer's links, and the lower layer's folders keep their owner and mode.
type Tree struct {
	lower  Index
	files  map[string]File
	stream func(File) error
}

// NewTree returns an empty tree over lower, which may be nil.
func NewTree(lower Index) *Tree { return &Tree{lower: lower, files: map[string]File{}} }

// NewStream returns an empty tree that passes each entry to take as it joins, so
// that a layer can be compressed while its files are still arriving.
func NewStream(take func(File) error) *Tree { return &Tree{files: map[string]File{}, stream: take} }

// Add puts f in the tree, with its parents. It replaces an earlier file of its
// path; in a stream, where that has gone already, the two must be the same.
func (t *Tree) Add(f File) error {
	dir, base := path.Split(strings.TrimPrefix(path.Clean("/"+f.Path), "/"))
	if f.Dir {
		dir, base = dir+base, ""
	}
	resolved, err := t.lower.Resolve(dir)
	if err != nil {
		return err
	}
	if f.Path = path.Join(resolved, base); f.Dir {
		return t.addDir(f.Path, f.Mode)
	}
	if target, _ := t.lower.Resolve(f.Path); t.files[f.Path].Dir || t.lower.IsDir(target) {
		return fmt.Errorf("cannot add the file /%s: the image has a folder there", f.Path)
	}
	if err := t.addDir(resolved, 0o755); err != nil {
		return err
	}
	if err := t.measure(&f); err != nil {
		return err
	}
	return t.put(f)
}

func (t *Tree) put(f File) error {
	old, repeated := t.files[f.Path]
	t.files[f.Path] = f
	switch {
	case t.stream == nil:
		return nil
	case !repeated:
		return t.stream(f)
	case old.SHA256 != f.SHA256 || old.Link != f.Link || old.Mode != f.Mode:
		return fmt.Errorf("cannot add /%s twice, with different content or modes", f.Path)
	}
	return nil
}

func (t *Tree) measure(f *File) (err error) {
	var sum digest.Sum
	switch {
	case f.Link != "":
		f.Mode = 0o777
	case f.SameAs != "":
		first := t.files[f.SameAs]
		if first.SHA256 == "" {
			return fmt.Errorf("cannot add /%s: it is a hard link to a file that is not installed", f.Path)
		}
		f.Mode, sum = first.Mode, digest.Sum{SHA256: first.SHA256, Size: first.Size}
	case f.Source != "":
		sum, err = digest.File(f.Source)
	default:
		sum = digest.Bytes(f.Data)
	}
	f.SHA256, f.Size = sum.SHA256, sum.Size
	return err
}

func (t *Tree) addDir(name string, mode int64) error {
	if old, ok := t.files[name]; name == "." || old.Dir {
		return nil
	} else if ok {
		return fmt.Errorf("cannot add the folder /%s: the image has a file there", name)
	}
	dir := File{Path: name, Dir: true, Mode: mode}
	if node, ok := t.lower[name]; ok {
		dir.Mode, dir.UID, dir.GID = node.Mode, node.UID, node.GID
	}
	if err := t.addDir(path.Dir(name), 0o755); err != nil {
		return err
	}
	return t.put(dir)
}

// Has reports whether the tree has an entry at a resolved path.
func (t *Tree) Has(name string) bool {
	_, ok := t.files[name]
	return ok
}

// Files returns the entries in order of their paths, which puts parents first.
func (t *Tree) Files() []File {
	return slices.SortedFunc(maps.Values(t.files), func(a, b File) int { return strings.Compare(a.Path, b.Path) })
}

// Fill is the tree in the form that Write takes.
func (t *Tree) Fill(add AddFunc) error {
	for _, f := range t.Files() {
		if err := f.AddTo(add); err != nil {
			return err
		}
	}
	return nil
}

// AddTo passes the entry, with its content, to add.
func (f File) AddTo(add AddFunc) error {
	hdr := &tar.Header{Typeflag: tar.TypeReg, Name: f.Path, Linkname: f.Link, Mode: f.Mode, Uid: f.UID, Gid: f.GID, Size: f.Size}
	switch {
	case f.Dir:
		hdr.Typeflag = tar.TypeDir
	case f.Link != "":
		hdr.Typeflag = tar.TypeSymlink
	case f.SameAs != "":
		hdr.Typeflag, hdr.Linkname, hdr.Size = tar.TypeLink, f.SameAs, 0
	case f.Source != "":
		content, err := os.Open(f.Source)
		if err != nil {
			return err
		}
		defer content.Close()
		return add(hdr, content)
	}
	return add(hdr, bytes.NewReader(f.Data))
}
