// Package mkfs writes filesystems whose bytes depend only on their content.
//
// ISO 9660, FAT and ext4 are written here, in memory, and so alike on any system. go-diskfs stages an ISO's files
// in a folder, which costs 3 ms a seed, breaks Joliet, and stamps both formats
// with the clock unless the process's environment says otherwise. Its FAT also
// fails fsck.vfat, with a lost cluster, and its ext4 neither repeats nor passes e2fsck at every size.
package mkfs

import (
	"encoding/binary"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf16"
)

// Limits on a set of files.
const (
	MaxSize  = 256 << 20
	MaxFiles = 10_000
	maxDepth = 8 // ISO 9660's
	// maxName is Joliet's limit of 64 characters, stretched as `genisoimage -joliet-long` does.
	maxName = 103
)

// stamp is the time of every file on every disk.
var stamp = time.Date(2020, time.January, 1, 0, 0, 0, 0, time.UTC)

var le, be = binary.LittleEndian, binary.BigEndian

// Files maps slash-separated paths to their content.
type Files map[string][]byte

// node is a file or folder of the tree that a writer lays out.
type node struct {
	name     string
	data     []byte
	isDir    bool
	parent   *node // the root is its own parent
	children []*node
}

// tree checks the names and returns the folders, parents before their children.
func (f Files) tree() ([]*node, error) {
	root := &node{isDir: true}
	root.parent = root
	nodes, size := map[string]*node{}, 0
	for _, path := range slices.Sorted(maps.Keys(f)) {
		if err := checkPath(path); err != nil {
			return nil, err
		}
		dir, end := root, -1
		for name := range strings.SplitSeq(path, "/") {
			end += 1 + len(name)
			n := nodes[path[:end]]
			if n == nil {
				n = &node{name: name, parent: dir, isDir: end < len(path)}
				nodes[path[:end]], dir.children = n, append(dir.children, n)
			} else if !n.isDir {
				return nil, fmt.Errorf("cannot put %q on a disk: %q is a file", path, path[:end])
			}
			dir = n
		}
		dir.data, size = f[path], size+len(f[path])
	}
	if size > MaxSize || len(nodes) > MaxFiles {
		return nil, fmt.Errorf("cannot put more than %d MiB or %d files on a disk", MaxSize>>20, MaxFiles)
	}
	return breadthFirst(root, func(dir *node) []*node { return dir.children }), nil
}

func breadthFirst(root *node, children func(*node) []*node) []*node {
	dirs := []*node{root}
	for i := 0; i < len(dirs); i++ {
		for _, child := range children(dirs[i]) {
			if child.isDir {
				dirs = append(dirs, child)
			}
		}
	}
	return dirs
}

func checkPath(path string) error {
	switch {
	case path == "." || !fs.ValidPath(path) || strings.ContainsFunc(path, unicode.IsControl):
		return fmt.Errorf("cannot put %q on a disk: it is not a plain relative path", path)
	case strings.Count(path, "/") >= maxDepth:
		return fmt.Errorf("cannot put %q on a disk: it is more than %d folders deep", path, maxDepth-1)
	case slices.ContainsFunc(strings.Split(path, "/"), func(name string) bool { return len(name) > maxName }):
		return fmt.Errorf("cannot put %q on a disk: a name is longer than %d bytes", path, maxName)
	}
	return nil
}

// shortName returns an 8.3 name for n that is not yet taken, and takes it.
func shortName(n *node, taken map[string]bool) (base, extension string) {
	base = n.name
	if dot := strings.LastIndexByte(base, '.'); dot > 0 && !n.isDir {
		base, extension = base[:dot], base[dot+1:]
	}
	base, extension = portable(base, 8), portable(extension, 3)
	for i := len(taken); taken[base+"."+extension]; i++ {
		base = fmt.Sprintf("%.3s%05d", base, i)
	}
	taken[base+"."+extension] = true
	return base, extension
}

func portable(name string, limit int) string {
	name = strings.Map(func(r rune) rune {
		if r = unicode.ToUpper(r); r >= 'A' && r <= 'Z' || r >= '0' && r <= '9' {
			return r
		}
		return '_'
	}, name)
	return name[:min(len(name), limit)]
}

func encodeUTF16(text string, order binary.AppendByteOrder) []byte {
	data := make([]byte, 0, 2*len(text))
	for _, unit := range utf16.Encode([]rune(text)) {
		data = order.AppendUint16(data, unit)
	}
	return data
}

// blocks returns how many blocks size bytes take.
func blocks(size, blockSize int) int { return (size + blockSize - 1) / blockSize }
