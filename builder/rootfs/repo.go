package rootfs

import (
	"bufio"
	"cmp"
	"compress/gzip"
	"context"
	"embed"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/routerd-iso/routerd-iso/builder/deb"
	"github.com/routerd-iso/routerd-iso/builder/digest"
	"github.com/routerd-iso/routerd-iso/builder/distro"
	"github.com/routerd-iso/routerd-iso/builder/lock"
)

//go:embed scripts
var scripts embed.FS

// repo is an apt repository of exactly the locked packages, with the scripts
// that install it. The sandbox runs as another user, so all of it is world-readable.
type repo struct {
	Options
	trim trimmer
	// emulate is the script that lets the sandbox run another architecture's programs, or "".
	emulate string

	mu      sync.Mutex
	stanzas map[string]deb.Stanza
}

func newRepo(o Options) (*repo, error) {
	r := &repo{Options: o, trim: newTrimmer(o.Keep), stanzas: map[string]deb.Stanza{}}
	entries, err := scripts.ReadDir("scripts")
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		data, err := scripts.ReadFile("scripts/" + entry.Name())
		if err != nil {
			return nil, err
		}
		if err := r.write(entry.Name(), string(data)); err != nil {
			return nil, err
		}
	}
	return r, nil
}

// create makes the folders above name, and returns its path.
func (r *repo) create(name string) (string, error) {
	full := filepath.Join(r.WorkDir, name)
	if err := os.MkdirAll(filepath.Dir(full), 0o755); err != nil {
		return "", err
	}
	for dir := name; dir != "."; {
		dir = path.Dir(dir)
		if err := os.Chmod(filepath.Join(r.WorkDir, dir), 0o755); err != nil {
			return "", err
		}
	}
	if err := os.WriteFile(full, nil, 0o644); err != nil {
		return "", err
	}
	return full, os.Chmod(full, 0o644)
}

func (r *repo) write(name, content string) error {
	full, err := r.create(name)
	if err != nil {
		return err
	}
	return os.WriteFile(full, []byte(content), 0o644)
}

// isKernelPart tells the packages that the engine can start without.
func isKernelPart(p lock.Package) bool { return strings.HasPrefix(p.Name, "linux-") }

// addSystem publishes what the engine chooses from: all but the kernel.
func (r *repo) addSystem(ctx context.Context) error {
	if err := each(ctx, slices.DeleteFunc(slices.Clone(r.Lock.Packages), isKernelPart), r.add); err != nil {
		return err
	}
	index := r.index()
	sum := digest.Bytes([]byte(index))
	indexPath := "main/binary-" + r.Lock.Arch + "/Packages"
	release := fmt.Sprintf("Suite: %s\nCodename: %[1]s\nDate: %s\nArchitectures: %s\nComponents: main\nSHA256:\n %s %d %s\n",
		r.Lock.Suite, "Thu, 01 Jan 2015 00:00:00 UTC", r.Lock.Arch, sum.SHA256, sum.Size, indexPath)
	essential := r.names(func(name string) bool {
		return r.stanzas[name].Field("Essential") == "yes" || name != "apt" && slices.Contains(r.Target.BasePackages(), name)
	})
	return r.writeAll(map[string]string{
		"dists/" + r.Lock.Suite + "/" + indexPath: index,
		"dists/" + r.Lock.Suite + "/Release":      release,
		"essential.list":                          essential,
	})
}

// addKernel publishes the whole repository, and the boot loaders beside it.
func (r *repo) addKernel(ctx context.Context) error {
	parts := slices.DeleteFunc(slices.Clone(r.Lock.Packages), func(p lock.Package) bool { return !isKernelPart(p) })
	if err := each(ctx, parts, r.add); err != nil {
		return err
	}
	if err := each(ctx, r.Lock.BootPackages, r.addBootPackage); err != nil {
		return err
	}
	for _, standIn := range emptyPackages(r.Lock) {
		err := r.publish(standIn.Field("Package"), func(dst string) (deb.Stanza, error) { return standIn, deb.WriteEmpty(dst, standIn) })
		if err != nil {
			return err
		}
	}
	return r.writeAll(map[string]string{
		"Packages":    r.index(),
		"kernel.list": r.names(func(name string) bool { return name == r.Lock.Kernel || strings.HasPrefix(name, "linux-modules-") }),
		"all.list":    r.names(func(string) bool { return true }),
	})
}

func (r *repo) writeAll(files map[string]string) error {
	for name, content := range files {
		if err := r.write(name, content); err != nil {
			return err
		}
	}
	return nil
}

// each works on packages side by side, the largest first.
func each(ctx context.Context, packages []lock.Package, work func(context.Context, lock.Package) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(min(runtime.GOMAXPROCS(0)+1, 16))
	for _, p := range slices.SortedFunc(slices.Values(packages), func(a, b lock.Package) int { return cmp.Compare(b.Size, a.Size) }) {
		group.Go(func() error { return work(ctx, p) })
	}
	return group.Wait()
}

func (r *repo) add(ctx context.Context, p lock.Package) error {
	return r.repack(ctx, p, func(src string) error {
		return r.publish(p.Name, func(dst string) (deb.Stanza, error) {
			return deb.Repack(ctx, src, dst, deb.Filter{Keep: r.trim.keep, Dropped: r.saveKernel})
		})
	})
}

func (r *repo) addBootPackage(ctx context.Context, p lock.Package) error {
	return r.repack(ctx, p, func(src string) error {
		dst, err := r.create("boot/" + p.Name + ".deb")
		if err == nil {
			_, err = deb.Repack(ctx, src, dst, deb.Filter{Keep: func(name string, _ byte) bool { return !strings.HasPrefix(name, "usr/share/") }})
		}
		return err
	})
}

func (r *repo) repack(ctx context.Context, p lock.Package, from func(src string) error) error {
	src, err := r.Fetch(ctx, p)
	if err != nil {
		return err
	}
	if err := from(src); err != nil {
		return fmt.Errorf("cannot unpack the package %s: %w", p.Name, err)
	}
	return nil
}

// publish lists in the index the package that write puts at dst.
func (r *repo) publish(name string, write func(dst string) (deb.Stanza, error)) error {
	poolPath := "pool/" + name + ".deb"
	dst, err := r.create(poolPath)
	if err != nil {
		return err
	}
	stanza, err := write(dst)
	if err != nil {
		return err
	}
	sum, err := digest.File(dst)
	if err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.stanzas[name] = stanza + deb.Stanza(fmt.Sprintf("Filename: %s\nSize: %d\nSHA256: %s\n", poolPath, sum.Size, sum.SHA256))
	return nil
}

func (r *repo) saveKernel(name string, content io.Reader) error {
	if name != "boot/vmlinuz-"+r.Lock.KernelVersion() {
		return nil
	}
	// Ubuntu has packed arm64's, which only GRUB can boot like that. The signature is on what is inside.
	buffered := bufio.NewReader(content)
	if start, _ := buffered.Peek(2); string(start) != "\x1f\x8b" {
		return saveFile(filepath.Join(r.BootDir, KernelFile), buffered)
	}
	unpacked, err := gzip.NewReader(buffered)
	if err != nil {
		return err
	}
	return saveFile(filepath.Join(r.BootDir, KernelFile), unpacked)
}

func (r *repo) index() string {
	var index strings.Builder
	for _, name := range slices.Sorted(maps.Keys(r.stanzas)) {
		index.WriteString(string(r.stanzas[name]) + "\n")
	}
	return index.String()
}

func (r *repo) names(want func(name string) bool) string {
	return strings.Join(slices.DeleteFunc(slices.Sorted(maps.Keys(r.stanzas)), func(name string) bool { return !want(name) }), " ") + "\n"
}

// Recipe identifies how this release builds a root filesystem, for cache keys.
func Recipe(keep []string) string {
	t := newTrimmer(keep)
	inputs := []any{t.dirs, t.modules, t.programs, distro.InitramfsStanza, dnsutilsStanza}
	names, _ := fs.Glob(scripts, "scripts/*") // the pattern is valid
	for _, name := range names {
		data, _ := scripts.ReadFile(name) // it was just listed
		inputs = append(inputs, data)
	}
	return digest.Key(inputs...)
}
