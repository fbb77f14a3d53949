// Package lock pins the exact packages of an image.
package lock

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/routerd-iso/routerd-iso/builder/digest"
	"github.com/routerd-iso/routerd-iso/builder/outfile"
)

// Format is the version of the lock file that this release writes.
const Format = 1

const (
	maxSize     = 16 << 20
	maxPackages = 20000
)

// Lock is the content of image.lock.json. It names no host.
type Lock struct {
	Format int `json:"format"`
	// SpecSHA256 is the checksum of the part of the spec that chose the packages.
	SpecSHA256 string `json:"spec_sha256"`
	Distro     string `json:"distro"`
	Suite      string `json:"suite"`
	Arch       string `json:"arch"`
	// Features are the extras that the spec asked for.
	Features []string `json:"features,omitempty"`
	// Date is that of the newest index in which the packages were found.
	Date time.Time `json:"date"`
	// Kernel names the package that holds the kernel, if there is one.
	Kernel   string    `json:"kernel,omitempty"`
	Packages []Package `json:"packages"`
	// BootPackages supply the boot loaders, and are not installed.
	BootPackages []Package `json:"boot_packages,omitempty"`
}

// Package is one file in the archive.
type Package struct {
	Name    string `json:"name"`
	Version string `json:"version"`
	Arch    string `json:"arch"`
	// Source is the source package, if it has another name or version.
	Source string `json:"source,omitempty"`
	// Repository is where Path is: a name among the spec's repositories, Local, or "" for the distribution.
	Repository string `json:"repository,omitempty"`
	Path       string `json:"path"`
	Size       int64  `json:"size"`
	SHA256     string `json:"sha256"`
}

// All returns the installed packages, then the boot loaders'.
func (l *Lock) All() []Package { return slices.Concat(l.Packages, l.BootPackages) }

// Read reads the lock file at path.
func Read(path string) (*Lock, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read the lock file: %w", err)
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, maxSize+1))
	if err != nil {
		return nil, fmt.Errorf("cannot read the lock file: %w", err)
	}
	l, err := Parse(data)
	if err != nil {
		return nil, fmt.Errorf("cannot read the lock file %s: %w", path, err)
	}
	return l, nil
}

// ErrNewer marks a lock that only a later release can read, or should replace.
var ErrNewer = errors.New("upgrade routerd-iso")

// Parse reads and checks a lock.
func Parse(data []byte) (*Lock, error) {
	if len(data) > maxSize {
		return nil, fmt.Errorf("it is larger than %d MiB", maxSize>>20)
	}
	data = bytes.TrimPrefix(data, []byte("\ufeff"))
	var l Lock
	err := json.Unmarshal(data, &l)
	var syntax *json.SyntaxError
	switch {
	case l.Format > Format:
		return nil, fmt.Errorf("it has format %d, and this release reads %d; %w", l.Format, Format, ErrNewer)
	case errors.As(err, &syntax):
		err = fmt.Errorf("line %d: %w", 1+bytes.Count(data[:syntax.Offset], []byte("\n")), err)
	case err == nil:
		err = l.check()
	}
	if err != nil {
		return nil, fmt.Errorf("%w; 'routerd-iso lock' writes a new one", err)
	}
	return &l, nil
}

var packageName = regexp.MustCompile(`^[a-z0-9][a-z0-9+.-]*[a-z0-9+]$`)

// ValidName reports whether name can be a Debian package's.
func ValidName(name string) bool { return packageName.MatchString(name) }

func (l *Lock) check() error {
	switch {
	case l.Format < 1:
		return errors.New("it has no format version")
	case len(l.Packages) == 0:
		return errors.New("it lists no packages")
	case len(l.Packages)+len(l.BootPackages) > maxPackages:
		return fmt.Errorf("it lists more than %d packages", maxPackages)
	case l.Date.Unix() <= 0 || l.Date.Year() > 2105:
		return errors.New("its date is missing or out of range")
	}
	for _, list := range [][]Package{l.Packages, l.BootPackages} {
		seen := map[string]bool{}
		for _, p := range list {
			if err := p.check(); err != nil {
				return err
			}
			if seen[p.Name] {
				return fmt.Errorf("it lists %s twice", p.Name)
			}
			seen[p.Name] = true
		}
	}
	return nil
}

func (p Package) check() error {
	switch sum, ok := digest.Parse(p.SHA256); {
	case !ValidName(p.Name):
		return fmt.Errorf("%q is not a package name", p.Name)
	case !ok || sum != p.SHA256:
		return fmt.Errorf("package %s has no valid sha256", p.Name)
	case !fs.ValidPath(p.Path) || p.Path == ".":
		return fmt.Errorf("package %s has a path that is not inside the archive", p.Name)
	case p.Size <= 0 || p.Version == "":
		return fmt.Errorf("package %s has no size or version", p.Name)
	}
	return nil
}

// Encode returns the lock as its file holds it.
func (l *Lock) Encode() ([]byte, error) {
	data, err := json.MarshalIndent(l, "", "  ")
	return append(data, '\n'), err
}

// Write writes the lock file at path.
func (l *Lock) Write(path string) error {
	data, err := l.Encode()
	if err != nil {
		return err
	}
	return outfile.WriteBytes(path, data, 0o644)
}

// Change is one package, or other part of an image, that differs between two
// builds. From is empty for one that was added, and To for one that was removed.
type Change struct {
	Name string `json:"name"`
	From string `json:"from,omitempty"`
	To   string `json:"to,omitempty"`
}

func (c Change) String() string {
	switch {
	case c.From == "":
		return "+ " + c.Name + " " + c.To
	case c.To == "":
		return "- " + c.Name + " " + c.From
	case c.From == c.To:
		return "~ " + c.Name + " " + c.To + " (same version, other bytes)"
	}
	return "~ " + c.Name + " " + c.From + " -> " + c.To
}

// Diff returns the changes from one list of packages to another, by name.
func Diff(from, to []Package) []Change {
	index := func(list []Package) map[string]Package {
		byName := map[string]Package{}
		for _, p := range list {
			byName[p.Name] = p
		}
		return byName
	}
	before, after := index(from), index(to)
	changes := []Change{}
	for name := range index(slices.Concat(from, to)) {
		if before[name].SHA256 != after[name].SHA256 {
			changes = append(changes, Change{Name: name, From: before[name].Version, To: after[name].Version})
		}
	}
	slices.SortFunc(changes, func(a, b Change) int { return strings.Compare(a.Name, b.Name) })
	return changes
}
