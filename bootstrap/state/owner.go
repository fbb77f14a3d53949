package state

import (
	"cmp"
	"io/fs"
	"net/url"
	"path"
	"strings"

	"github.com/routerd-iso/routerd-iso/bootstrap/bundle"
)

// owner returns the fullest name of the disk's owner.
func (r record) owner() string { return cmp.Or(r.FQDN, r.Hostname) }

// isClone reports whether the disk belongs to another node than the named one.
// Names are compared as they are for a bundle: a domain counts if both have one.
func (r record) isClone(name string) bool {
	return r.Hostname != "" && name != "" && !bundle.Metadata{Node: r.owner()}.IsFor(name)
}

// next returns the record of the disk once id has claimed it. A node that gives no
// domain keeps the one by which the disk knows it.
func (r record) next(fsys fs.FS, id Identity) record {
	next := record{Format: format, Hostname: id.Hostname, FQDN: id.FQDN}
	switch name := next.owner(); {
	case strings.Contains(name, "."):
	case !r.isClone(name):
		next.FQDN = r.owner()
	case !exists(fsys, aside(name)):
		if found, _ := fs.Glob(fsys, aside(name)+".*"); len(found) == 1 {
			next.FQDN = path.Base(found[0])
		}
	}
	if strings.EqualFold(next.FQDN, next.Hostname) {
		next.FQDN = ""
	}
	return next
}

// asides returns the folders that may hold the owner's files, best first. Files that
// were set aside before its domain was known are under the first label alone.
func (r record) asides() []string {
	switch label, _, dotted := strings.Cut(r.owner(), "."); {
	case dotted:
		return []string{aside(r.owner()), aside(label)}
	case label != "":
		return []string{aside(label)}
	}
	return nil
}

// aside returns the folder that holds a node's files while another has the disk.
func aside(hostname string) string {
	name := url.PathEscape(strings.ToLower(hostname))
	if strings.HasPrefix(name, ".") {
		name = "%2E" + name[1:]
	}
	return path.Join(asideDir, name)
}

func exists(fsys fs.FS, name string) bool {
	_, err := fs.Lstat(fsys, name)
	return err == nil
}
