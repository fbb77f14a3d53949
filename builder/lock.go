package builder

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/routerd-iso/routerd-iso/builder/cache"
	"github.com/routerd-iso/routerd-iso/builder/digest"
	"github.com/routerd-iso/routerd-iso/builder/distro"
	"github.com/routerd-iso/routerd-iso/builder/download"
	"github.com/routerd-iso/routerd-iso/builder/lock"
	"github.com/routerd-iso/routerd-iso/builder/progress"
	"github.com/routerd-iso/routerd-iso/builder/spec"
)

// cachedLockLife is how long a build without a lock file keeps its packages.
const cachedLockLife = 24 * time.Hour

// resolver is what locking and building share.
type resolver struct {
	spec      *spec.Spec
	selection lock.Selection
	cache     *cache.Cache
	gate      *download.Gate
	report    *progress.Reporter
	mirrors   func() (distro.Mirrors, error)
}

func newResolver(ctx context.Context, s *spec.Spec, cacheDir string, offline bool, report *progress.Reporter) (*resolver, error) {
	selection, err := s.Selection()
	if err != nil {
		return nil, err
	}
	c, err := cache.Open(ctx, cacheDir)
	if err != nil {
		return nil, err
	}
	return &resolver{
		spec: s, selection: selection, cache: c, report: report,
		gate: download.NewGate(offline, download.HostProxy(ctx)),
		mirrors: sync.OnceValues(func() (distro.Mirrors, error) {
			return selection.Target.Mirrors(ctx, distro.Mirrors{Main: s.Mirror, Security: s.SecurityMirror})
		}),
	}, nil
}

// resolve makes a new lock. If it has the packages of old, which may be nil, it
// keeps old's date, and so gives the same image.
func (r *resolver) resolve(ctx context.Context, old *lock.Lock) (*lock.Lock, error) {
	step := r.report.Start("lock", 0)
	defer step.End()
	archive := lock.Archive{Gate: r.gate, Report: r.report}
	var err error
	if archive.Mirrors, err = r.mirrors(); err != nil {
		return nil, err
	}
	if archive.Keyring, err = r.keyring(); err != nil {
		return nil, err
	}
	if archive.WorkDir, err = r.cache.TempDir("apt"); err != nil {
		return nil, err
	}
	defer os.RemoveAll(archive.WorkDir)
	l, err := lock.Resolve(ctx, r.selection, archive)
	if err != nil {
		return nil, r.spec.Locate(err)
	}
	if old != nil && slices.Equal(old.All(), l.All()) {
		l.Date = old.Date
	}
	step.Donef("%d packages from %s", len(l.All()), r.selection.Target)
	return l, nil
}

func (r *resolver) keyring() ([]byte, error) {
	if r.spec.Keyring != "" {
		return os.ReadFile(r.spec.Keyring)
	}
	return r.selection.Target.Keyring()
}

// LockOptions describes a run of Lock.
type LockOptions struct {
	Spec     *spec.Spec
	CacheDir string
	Report   *progress.Reporter
}

// LockResult says what Lock wrote.
type LockResult struct {
	Path     string `json:"path"`
	Packages int    `json:"packages"`
	// Created is true if there was no earlier lock to compare with.
	Created bool          `json:"created"`
	Changes []lock.Change `json:"changes"`
}

// Lock resolves the spec's packages as of today, and writes its lock file.
func Lock(ctx context.Context, o LockOptions) (*LockResult, error) {
	path := o.Spec.LockFile()
	old, err := lock.Read(path)
	if errors.Is(err, lock.ErrNewer) {
		return nil, err
	}
	r, err := newResolver(ctx, o.Spec, o.CacheDir, false, o.Report)
	if err != nil {
		return nil, err
	}
	defer r.cache.Close()
	l, err := r.resolve(ctx, old)
	if err != nil {
		return nil, err
	}
	result := &LockResult{Path: path, Packages: len(l.All()), Created: old == nil, Changes: []lock.Change{}}
	if old != nil {
		result.Changes = lock.Diff(old.All(), l.All())
	}
	return result, l.Write(path)
}

// chooseLock takes the spec's lock file or, without one that fits, the cache's.
func (b *build) chooseLock(ctx context.Context) (err error) {
	if b.lock, err = b.readLockFile(); err == nil && b.lock == nil {
		b.lock, err = b.cachedLock(ctx)
	}
	if err == nil && b.Time.IsZero() {
		b.Time = b.lock.Date
	}
	b.Time = b.Time.UTC()
	return err
}

func (b *build) readLockFile() (*lock.Lock, error) {
	path := b.Spec.LockFile()
	l, err := lock.Read(path)
	switch {
	case errors.Is(err, fs.ErrNotExist) && b.Locked:
		return nil, fmt.Errorf("cannot build with --locked: %s is missing; run 'routerd-iso lock'", path)
	case errors.Is(err, fs.ErrNotExist):
		return nil, nil
	case err != nil:
		return nil, err
	case !l.Fits(b.selection) && b.Locked:
		return nil, fmt.Errorf("cannot build with --locked: %s is stale, as the distribution, features, packages, repositories or kernel have changed since; run 'routerd-iso lock'", path)
	case !l.Fits(b.selection):
		b.Report.Warnf("%s is stale and is not used; 'routerd-iso lock' renews it", path)
		return nil, nil
	case b.Refresh:
		return nil, fmt.Errorf("cannot --refresh the packages that %s pins; run 'routerd-iso lock'", path)
	}
	b.Report.Notef("using the %d packages of %s", len(l.All()), path)
	if missing := newDefaults(b.selection, l); len(missing) > 0 {
		b.Report.Warnf("%s is older than the router packages %s, so the image will lack them; 'routerd-iso lock' adds them", path, strings.Join(missing, ", "))
	}
	return l, nil
}

// newDefaults returns the router packages that a lock of an earlier release lacks.
func newDefaults(sel lock.Selection, l *lock.Lock) []string {
	return slices.DeleteFunc(sel.Wanted(), func(name string) bool {
		return !slices.Contains(sel.Target.RouterPackages(), name) || slices.ContainsFunc(l.Packages, func(p lock.Package) bool { return p.Name == name })
	})
}

func (b *build) cachedLock(ctx context.Context) (*lock.Lock, error) {
	s := b.Spec
	var keyring digest.Sum
	if s.Keyring != "" {
		keyring, _ = digest.File(s.Keyring) // resolve reports a keyring that it cannot read
	}
	inputs := []any{b.selection.Sum(), b.selection.Wanted(), s.Mirror, s.SecurityMirror, keyring}
	for _, r := range s.Repositories {
		keys, _ := digest.File(r.Key)
		inputs = append(inputs, r.URL, keys)
	}
	path := b.cache.LockPath(digest.Key(inputs...))
	old, _ := lock.Read(path) // a damaged one is made again
	if info, err := os.Stat(path); err == nil && old != nil && !b.Refresh {
		if age := time.Since(info.ModTime()); age < cachedLockLife || b.Offline {
			b.Report.Notef("no lock file: reusing the packages chosen %v ago; --refresh renews them, and 'routerd-iso lock' pins them", age.Round(time.Second))
			return old, nil
		}
	}
	l, err := b.resolve(ctx, old)
	if err != nil {
		return nil, err
	}
	b.Report.Notef("no lock file: these packages will be reused for a day; 'routerd-iso lock' pins them")
	return l, l.Write(path)
}
