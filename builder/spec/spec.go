// Package spec reads image.yaml.
package spec

import (
	_ "embed"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/yamldoc"
	"github.com/routerd-iso/routerd-iso/builder/distro"
	"github.com/routerd-iso/routerd-iso/builder/lock"
	"github.com/routerd-iso/routerd-iso/builder/rootfs"
	"github.com/routerd-iso/routerd-iso/builder/userpath"
	"github.com/routerd-iso/routerd-iso/internal/code"
)

// Version is the version of image.yaml that this release reads.
const Version = 1

// DefaultFile is the spec that is used, if it exists, when none is named.
const DefaultFile = "image.yaml"

// Stdin is the path of a spec that is piped in. Its paths are relative to the
// working directory.
const Stdin = "/dev/stdin"

// Starter is a commented image.yaml to begin from.
//
//go:embed starter.yaml
var Starter []byte

// Spec is the content of image.yaml. Every key is optional.
type Spec struct {
	Version int    `yaml:"version" jsonschema_description:"The version of this file's format: 1."`
	Name    string `yaml:"name" jsonschema_description:"The image's name, in its file name and boot menu."`
	Release string `yaml:"release" jsonschema_description:"The image's version. The default is v and the date of the build's time."`

	Distro          string   `yaml:"distro" jsonschema:"enum=ubuntu,enum=debian" jsonschema_description:"The distribution."`
	Suite           string   `yaml:"suite" jsonschema_description:"noble, jammy or resolute for Ubuntu; trixie or bookworm for Debian."`
	Arch            string   `yaml:"arch" jsonschema:"enum=amd64,enum=arm64" jsonschema_description:"The architecture."`
	Mirror          string   `yaml:"mirror" jsonschema_description:"The archive to fetch packages from."`
	SecurityMirror  string   `yaml:"security_mirror" jsonschema_description:"The archive of security updates."`
	FallbackMirrors []string `yaml:"fallback_mirrors" jsonschema_description:"Where to look for a locked package that has left the mirror. {time} stands for the lock's date."`
	NodeMirror      string   `yaml:"node_mirror" jsonschema_description:"The archive that apt uses on the node."`
	Keyring         string   `yaml:"keyring" jsonschema_description:"A file with the OpenPGP keys that sign the mirror, if not the distribution's."`
	Engine          string   `yaml:"engine" jsonschema:"enum=mmdebstrap,enum=debootstrap" jsonschema_description:"The program that installs the first packages."`

	Features     []string     `yaml:"features" jsonschema:"enum=aws,enum=azure,enum=bfd,enum=dpi,enum=python" jsonschema_description:"Extras that some routerd configs need, and that the default image leaves out."`
	Packages     Packages     `yaml:"packages" jsonschema_description:"Changes to the list of router packages."`
	Repositories []Repository `yaml:"repositories" jsonschema_description:"Other signed apt archives that packages may come from."`
	Kernel       string       `yaml:"kernel" jsonschema_description:"default, a package name, or none for --format tar."`
	Hardware     string       `yaml:"hardware" jsonschema:"enum=any,enum=virtual" jsonschema_description:"virtual leaves out the drivers that no hypervisor or cloud needs."`
	Keep         []string     `yaml:"keep" jsonschema_description:"What to keep of the files that are trimmed away: docs, graphics, hwdb, locales, media, sensors, sound."`

	Payload        string   `yaml:"payload" jsonschema_description:"routerd's release archive: a file, an unpacked folder, or a URL."`
	PayloadSHA256  string   `yaml:"payload_sha256" jsonschema_description:"The archive's SHA-256. A URL needs it."`
	Overlay        []string `yaml:"overlay" jsonschema_description:"Folders that are laid over the root filesystem, in order."`
	OverlayModes   string   `yaml:"overlay_modes" jsonschema:"enum=host,enum=fixed" jsonschema_description:"host, the default, keeps the modes of the overlays' files. fixed makes them 0644, or 0755 for folders and programs, whatever the umask."`
	OverlayPrivate []string `yaml:"overlay_private" jsonschema_description:"Files and folders of the overlays, by their path on the node, that only root may read."`
	DefaultConfig  string   `yaml:"default_config" jsonschema_description:"The router.yaml of a node that gets no other."`

	LoginUser        string   `yaml:"login_user" jsonschema_description:"Who gets the SSH keys. A name other than root is created, with sudo."`
	Console          string   `yaml:"console" jsonschema:"enum=autologin,enum=locked" jsonschema_description:"Whether the local console gives root. The default is autologin for the ISO, and locked for disks."`
	TrustedKeys      []string `yaml:"trusted_keys" jsonschema_description:"minisign public key files whose signatures on configs a node accepts."`
	RequireSignature bool     `yaml:"require_signature" jsonschema_description:"Refuse every fetched config that a trusted key has not signed."`
	KernelArgs       []string `yaml:"kernel_args" jsonschema_description:"More kernel arguments, one an item."`

	// file is where the spec was read from, and doc has its positions.
	file string
	doc  *yamldoc.Document
}

// Packages changes the list of router packages.
type Packages struct {
	Add    []string  `yaml:"add" jsonschema_description:"Packages to install as well: names, or paths of .deb files."`
	Remove []string  `yaml:"remove" jsonschema_description:"Packages to leave out."`
	Only   *[]string `yaml:"only" jsonschema_description:"A list that replaces the router packages."`
}

// Default returns the spec that an empty file gives.
func Default() *Spec {
	return &Spec{Version: Version, Name: "routerd-live", Engine: string(rootfs.Mmdebstrap), Kernel: lock.KernelDefault, LoginUser: "root"}
}

// Parse reads and checks a spec. Its paths are made relative to the folder of name.
func Parse(name string, data []byte) (*Spec, diag.List) {
	s, problems := decode(name, data)
	if s.doc != nil {
		problems = append(problems, s.Check()...)
	}
	problems.Sort()
	return s, problems
}

// Load reads the spec at path, or takes the defaults if path is empty. It lets
// override apply the command line, and then checks the result.
func Load(path string, override func(*Spec)) (*Spec, error) {
	s, problems := Default(), diag.List{}
	if path != "" {
		data, err := yamldoc.ReadFile(path, yamldoc.Options{})
		if err != nil {
			return nil, fmt.Errorf("cannot read the spec: %w", err)
		}
		if s, problems = decode(path, data); s.doc == nil {
			return nil, problems
		}
	}
	override(s)
	problems = append(problems, s.Check()...)
	problems.Sort()
	return s, problems.Err()
}

func decode(name string, data []byte) (*Spec, diag.List) {
	s := Default()
	doc, problems := yamldoc.Parse(name, data, yamldoc.Options{})
	if doc == nil {
		return s, problems
	}
	problems = append(problems, doc.Decode(s)...)
	s.file, s.doc = name, doc
	paths := []*string{&s.Keyring, &s.DefaultConfig}
	if !IsURL(s.Payload) {
		paths = append(paths, &s.Payload)
	}
	for _, list := range [][]string{s.Overlay, s.TrustedKeys} {
		for i := range list {
			paths = append(paths, &list[i])
		}
	}
	for i, name := range s.Packages.Add {
		if isDeb(name) && !IsURL(name) {
			paths = append(paths, &s.Packages.Add[i])
		}
	}
	for i := range s.Repositories {
		if key := &s.Repositories[i].Key; !IsURL(*key) {
			paths = append(paths, key)
		}
	}
	dir := filepath.Dir(name)
	if name == Stdin {
		dir = "."
	}
	for _, path := range paths {
		if *path != "" {
			*path = userpath.Resolve(dir, *path)
		}
	}
	return s, problems
}

// IsURL tells a URL from a path.
func IsURL(text string) bool { return strings.Contains(text, "://") }

// File returns the path that the spec was read from, or "".
func (s *Spec) File() string { return s.file }

// LockFile returns the path of the spec's lock: image.lock.json for image.yaml.
func (s *Spec) LockFile() string {
	file := s.file
	if file == "" || file == Stdin {
		file = DefaultFile
	}
	return strings.TrimSuffix(file, filepath.Ext(file)) + ".lock.json"
}

// Selection returns the part of the spec that chooses packages.
func (s *Spec) Selection() (lock.Selection, error) {
	target, err := distro.Find(s.Distro, s.Suite, s.Arch)
	sel := lock.Selection{Target: target, Add: slices.DeleteFunc(slices.Clone(s.Packages.Add), isDeb), Remove: s.Packages.Remove, Kernel: s.Kernel, Features: s.Features}
	if s.Packages.Only != nil {
		sel.Only = append([]string{}, *s.Packages.Only...)
	}
	s.addElsewhere(&sel)
	return sel, err
}

// Locate points an error about unknown packages at the lines that name them.
func (s *Spec) Locate(err error) error {
	var unknown *lock.UnknownError
	if !errors.As(err, &unknown) {
		return err
	}
	var problems diag.List
	for _, list := range s.Packages.lists() {
		for i, name := range list.names {
			for _, missing := range unknown.Names {
				if name == missing {
					one := lock.UnknownError{Names: []string{name}, Target: unknown.Target}
					problems = append(problems, s.doc.At(diag.Errorf(code.PackageUnknown, "%v", &one), "packages", list.key, i))
				}
			}
		}
	}
	if len(problems) < len(unknown.Names) {
		return err
	}
	return problems
}

type packageList struct {
	key   string
	names []string
}

func (p Packages) lists() []packageList {
	lists := []packageList{{"add", p.Add}, {"remove", p.Remove}}
	if p.Only != nil {
		lists = append(lists, packageList{"only", *p.Only})
	}
	return lists
}
