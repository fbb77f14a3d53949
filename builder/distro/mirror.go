package distro

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/routerd-iso/routerd-iso/builder/proc"
)

// snapshotTime is the placeholder for a time in a fallback mirror's URL.
const snapshotTime = "{time}"

// Mirrors are the two base URLs of an archive.
type Mirrors struct {
	Main, Security string
}

// Pocket is one set of indexes.
type Pocket struct {
	URL, Suite string
}

// Pockets returns the release itself, then its updates and security updates.
func (t Target) Pockets(m Mirrors) []Pocket {
	return []Pocket{{m.Main, t.Suite}, {m.Main, t.Suite + "-updates"}, {m.Security, t.Suite + "-security"}}
}

// Mirrors completes the user's choice of mirrors, which may be empty.
func (t Target) Mirrors(ctx context.Context, chosen Mirrors) (Mirrors, error) {
	m := Mirrors{Main: strings.TrimRight(chosen.Main, "/"), Security: strings.TrimRight(chosen.Security, "/")}
	if m.Main == "" {
		usual := t.Public
		if usual.Main == "" {
			usual = t.hostMirrors(ctx)
		}
		m = Mirrors{Main: usual.Main, Security: cmp.Or(m.Security, usual.Security)}
	}
	if m.Main == "" {
		return Mirrors{}, fmt.Errorf("cannot choose a %s mirror: this host's apt sources name none; pass --mirror URL", t.Title)
	}
	m.Security = cmp.Or(m.Security, m.Main+t.SecuritySuffix)
	return m, nil
}

func (t Target) hostMirrors(ctx context.Context) Mirrors {
	// Shown its indexes, apt would take a second to load them.
	cmd := proc.Command(ctx, "apt-get", "indextargets", "--no-release-info",
		"-o", "Dir::State::lists=/nonexistent", "-o", "Dir::State::status=/dev/null", "-o", "Dir::Cache::pkgcache=", "-o", "Dir::Cache::srcpkgcache=",
		"--format", "$(REPO_URI) $(RELEASE)", "Identifier: Packages", "Component: main")
	if config := os.Getenv("APT_CONFIG"); config != "" {
		cmd.Env = append(cmd.Env, "APT_CONFIG="+config)
	}
	out, _ := proc.Output(cmd) // a host without apt has no mirror
	return t.pickMirrors(string(out))
}

// pickMirrors finds the vendor's archive among "URL SUITE" lines. Other
// publishers use the same suite names, but have no updates pocket.
func (t Target) pickMirrors(sources string) Mirrors {
	suites := []string{"oldstable", "stable", "testing", "unstable", "sid", "bullseye", "forky"}
	for _, other := range targets {
		if other.Distro == t.Distro {
			suites = append(suites, other.Suite)
		}
	}
	var m Mirrors
	var likely string
	for line := range strings.Lines(sources) {
		address, release, _ := strings.Cut(strings.TrimSpace(line), " ")
		address = strings.TrimRight(firstOfMirrorList(address), "/")
		switch suite, pocket, _ := strings.Cut(release, "-"); {
		case !slices.Contains(suites, suite):
		case pocket == "updates":
			m.Main = cmp.Or(m.Main, address)
		case pocket == "security":
			m.Security = cmp.Or(m.Security, address)
		case pocket == "" && urlPath(address) == "/"+t.Distro:
			likely = cmp.Or(likely, address)
		}
	}
	m.Main = cmp.Or(m.Main, likely)
	return m
}

// firstOfMirrorList follows the mirror+file: sources that cloud images use.
func firstOfMirrorList(address string) string {
	path, ok := strings.CutPrefix(strings.TrimRight(address, "/"), "mirror+file:")
	if !ok {
		return address
	}
	list, _ := os.ReadFile(path)
	for line := range strings.Lines(string(list)) {
		if fields := strings.Fields(line); len(fields) > 0 && !strings.HasPrefix(fields[0], "#") {
			return fields[0]
		}
	}
	return ""
}

func urlPath(address string) string {
	u, err := url.Parse(address)
	if err != nil {
		return ""
	}
	return u.Path
}

// PackageURLs returns where the mirrors keep the file at a pool path.
func (t Target) PackageURLs(m Mirrors, path string) []string {
	bases := []string{m.Main, m.Security}
	if t.SecurityPool != "" && strings.HasPrefix(path, t.SecurityPool) {
		slices.Reverse(bases)
	}
	return poolURLs(bases, path)
}

// SnapshotURLs returns where to look for a file that was in the archive at the
// given time: the fallback mirrors or, without any, the vendor's snapshot service.
// A snapshot can lag behind the date in an index, so a day later is tried too.
func (t Target) SnapshotURLs(fallbacks []string, when time.Time, path string) []string {
	if len(fallbacks) == 0 && t.Snapshot != "" {
		fallbacks = []string{t.Snapshot}
	}
	var bases []string
	for _, fallback := range fallbacks {
		for _, at := range []time.Time{when, when.Add(24 * time.Hour)} {
			bases = append(bases, strings.ReplaceAll(strings.TrimRight(fallback, "/"), snapshotTime, at.UTC().Format("20060102T150405Z")))
		}
	}
	return poolURLs(bases, path)
}

func poolURLs(bases []string, path string) []string {
	// Object stores read a bare plus as a space.
	escaped := strings.ReplaceAll((&url.URL{Path: path}).EscapedPath(), "+", "%2B")
	var urls []string
	for _, base := range slices.Compact(bases) {
		urls = append(urls, base+"/"+escaped)
	}
	return urls
}
