package layer

import (
	"archive/tar"
	"fmt"
	"path"
	"strings"
)

// Node is a folder or, if it has a Link, a symbolic link.
type Node struct {
	Mode int64  `json:"m,omitempty"`
	UID  int    `json:"u,omitempty"`
	GID  int    `json:"g,omitempty"`
	Link string `json:"l,omitempty"`
}

// Index holds a layer's folders and symbolic links by path: all that an upper
// layer needs to know in order not to hide them.
type Index map[string]Node

func (x Index) add(hdr *tar.Header) {
	switch hdr.Typeflag {
	case tar.TypeDir:
		x[hdr.Name] = Node{Mode: hdr.Mode & 0o7777, UID: hdr.Uid, GID: hdr.Gid}
	case tar.TypeSymlink:
		x[hdr.Name] = Node{Link: hdr.Linkname}
	}
}

// IsDir reports whether name is a folder, and not a link to one.
func (x Index) IsDir(name string) bool {
	node, ok := x[name]
	return ok && node.Link == ""
}

// Resolve follows every link in name, as the node's kernel will. The root is ".".
func (x Index) Resolve(name string) (string, error) {
	const maxLinks = 40
	done, todo := "/", strings.Split(name, "/")
	for links := 0; len(todo) > 0; {
		next := path.Join(done, todo[0])
		todo = todo[1:]
		target := x[next[1:]].Link
		if target == "" {
			done = next
			continue
		}
		if links++; links > maxLinks {
			return "", fmt.Errorf("cannot resolve /%s: its symbolic links form a loop", name)
		}
		if path.IsAbs(target) {
			done = "/"
		}
		todo = append(strings.Split(target, "/"), todo...)
	}
	return path.Clean("./" + done), nil
}
