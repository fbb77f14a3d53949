package lock

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/routerd-iso/routerd-iso/builder/deb"
	"github.com/routerd-iso/routerd-iso/builder/digest"
	"github.com/routerd-iso/routerd-iso/builder/distro"
	"github.com/routerd-iso/routerd-iso/builder/download"
	"github.com/routerd-iso/routerd-iso/builder/progress"
	"github.com/routerd-iso/routerd-iso/internal/feature"
)

// The values of Selection.Kernel that are not package names.
const (
	KernelDefault = "default"
	KernelNone    = "none"
)

// Selection is the part of a spec that chooses packages.
type Selection struct {
	Target      distro.Target
	Add, Remove []string
	// Only, unless nil, replaces the router packages.
	Only   []string
	Kernel string
	// Features are the words of the spec's `features`.
	Features []string
	// Files are .deb files to install, and Repositories further archives to choose from.
	Files        []File
	Repositories []Repository
}

// Sum returns the checksum that ties a lock to its spec. It covers what the user
// wrote and not this release's default lists, so that a lock outlives an upgrade.
func (s Selection) Sum() string {
	inputs := []any{s.Target.Distro, s.Target.Suite, s.Target.Arch.Name, s.Kernel, set(s.Add), set(s.Remove), s.Only != nil, set(s.Only)}
	if len(s.Features) > 0 { // without any, the sum is that of a lock older than the key
		inputs = append(inputs, set(s.Features))
	}
	// Addresses, paths and keys may differ between machines.
	for _, r := range s.Repositories {
		inputs = append(inputs, r.Name, r.Suite, set(r.Components))
	}
	for _, f := range s.Files {
		inputs = append(inputs, f.SHA256)
	}
	return digest.Key(inputs...)
}

// Wanted returns the packages to ask for by name, but for the kernel.
func (s Selection) Wanted() []string {
	chosen := s.Only
	if chosen == nil {
		chosen = s.defaults()
	}
	chosen = slices.DeleteFunc(slices.Concat(chosen, s.Add, feature.Packages(s.Features)), func(name string) bool { return slices.Contains(s.Remove, name) })
	return set(slices.Concat(s.Required(), chosen))
}

// rivals maps a router package to one that cannot be installed beside it.
var rivals = map[string]string{"iputils-arping": "arping"}

// defaults returns the router packages, less those whose rival the spec adds.
func (s Selection) defaults() []string {
	return slices.DeleteFunc(s.Target.RouterPackages(), func(name string) bool { return slices.Contains(s.Add, rivals[name]) })
}

// Required returns the packages that the spec cannot remove.
func (s Selection) Required() []string {
	if s.Kernel == KernelNone {
		return s.Target.BasePackages()
	}
	return slices.Concat(s.Target.BasePackages(), s.Target.SystemPackages())
}

func set(names []string) []string {
	return append([]string{}, slices.Compact(slices.Sorted(slices.Values(names)))...)
}

// Archive says where to resolve.
type Archive struct {
	Mirrors distro.Mirrors
	// Keyring holds the keys that may sign it, armored or not.
	Keyring []byte
	Gate    *download.Gate
	// WorkDir is an empty folder for apt's state.
	WorkDir string
	Report  *progress.Reporter
}

// Resolve asks apt which files make up the selection today.
func Resolve(ctx context.Context, sel Selection, archive Archive) (*Lock, error) {
	target := sel.Target
	a, err := openApt(ctx, sel, archive)
	if err != nil {
		return nil, err
	}
	l := &Lock{Format: Format, SpecSHA256: sel.Sum(), Distro: target.Distro, Suite: target.Suite, Arch: target.Arch.Name, Features: slices.Compact(slices.Sorted(slices.Values(sel.Features)))}
	l.Date = a.date
	wanted := sel.Wanted()
	for _, p := range a.local {
		wanted = append(slices.DeleteFunc(wanted, func(name string) bool { return name == p.Name }), p.Name+"="+p.Version)
	}
	if sel.Kernel != KernelNone {
		kernel, err := a.kernelPackages(ctx, sel.Kernel)
		if err != nil {
			return nil, err
		}
		l.Kernel, wanted = kernel[0], append(wanted, kernel...)
		if l.BootPackages, err = a.bootPackages(ctx); err != nil {
			return nil, err
		}
	}
	versions, err := a.choose(ctx, wanted, sel.Remove)
	if err != nil {
		return nil, err
	}
	if l.Packages, err = a.packages(ctx, versions); err != nil {
		return nil, err
	}
	if len(l.Packages) != len(versions) {
		return nil, fmt.Errorf("cannot lock %s: apt chose %d packages but describes %d", target, len(versions), len(l.Packages))
	}
	if err := l.check(); err != nil {
		return nil, fmt.Errorf("cannot lock %s: %w", target, err)
	}
	return l, nil
}

var kernelImage = regexp.MustCompile(`^linux-image-(?:unsigned-)?(\d.*)$`)

// kernelPackages follows a meta-package down to one kernel, and returns that and
// its extra modules. The meta-package itself would bring 500 MB of firmware.
func (a *apt) kernelPackages(ctx context.Context, kernel string) ([]string, error) {
	if kernel == KernelDefault {
		kernel = a.target.DefaultKernel()
	}
	name := kernel
	for range 4 {
		names := []string{name}
		match := kernelImage.FindStringSubmatch(name)
		if match != nil {
			// Where Ubuntu splits its modules, VRF and many NICs are in this half.
			names = append(names, "linux-modules-extra-"+match[1])
		}
		stanzas, err := a.show(ctx, names...)
		if err != nil {
			return nil, err
		}
		if len(stanzas) == 0 || stanzas[0].Field("Package") != name {
			return nil, fmt.Errorf("cannot find the kernel package %s in %s", name, a.target)
		}
		if match != nil {
			return names[:min(len(stanzas), len(names))], nil
		}
		depends := stanzas[0].Depends()
		i := slices.IndexFunc(depends, func(d string) bool { return strings.HasPrefix(d, "linux-image-") })
		if i < 0 {
			break
		}
		name = depends[i]
	}
	return nil, fmt.Errorf("cannot use %s as the kernel: it leads to no linux-image package", kernel)
}

func (a *apt) bootPackages(ctx context.Context) ([]Package, error) {
	arch := a.target.Arch
	found, err := a.packages(ctx, slices.Concat(arch.BootPackages, arch.BootTools))
	if err != nil {
		return nil, err
	}
	for _, name := range arch.BootPackages {
		if !slices.ContainsFunc(found, func(p Package) bool { return p.Name == name }) {
			return nil, fmt.Errorf("cannot find the boot loader package %s in %s", name, a.target)
		}
	}
	return found, nil
}

// packages describes those of the names, or name=version pairs, that exist.
func (a *apt) packages(ctx context.Context, names []string) ([]Package, error) {
	stanzas, err := a.show(ctx, names...)
	if err != nil {
		return nil, err
	}
	var packages []Package
	for _, stanza := range stanzas {
		packages = append(packages, a.locate(fromStanza(stanza)))
	}
	slices.SortStableFunc(packages, func(a, b Package) int { return strings.Compare(a.Name, b.Name) })
	return slices.CompactFunc(packages, func(a, b Package) bool { return a.Name == b.Name }), nil
}

func fromStanza(s deb.Stanza) Package {
	size, _ := strconv.ParseInt(s.Field("Size"), 10, 64) // Lock.check refuses 0
	return Package{
		Name: s.Field("Package"), Version: s.Field("Version"), Arch: s.Field("Architecture"), Source: s.Field("Source"),
		Path: strings.TrimPrefix(s.Field("Filename"), "./"), Size: size, SHA256: strings.ToLower(s.Field("SHA256")),
	}
}

// KernelVersion returns the kernel's release, as in /lib/modules, or "" for none.
func (l *Lock) KernelVersion() string {
	if match := kernelImage.FindStringSubmatch(l.Kernel); match != nil {
		return strings.TrimSuffix(match[1], "-unsigned")
	}
	return ""
}

// Fits reports whether the lock was made for this selection.
func (l *Lock) Fits(s Selection) bool {
	return l.SpecSHA256 == s.Sum() && l.Distro == s.Target.Distro && l.Suite == s.Target.Suite && l.Arch == s.Target.Arch.Name &&
		(s.Kernel == KernelNone) == (l.KernelVersion() == "")
}
