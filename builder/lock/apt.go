package lock

import (
	"bytes"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/routerd-iso/routerd-iso/builder/deb"
	"github.com/routerd-iso/routerd-iso/builder/distro"
	"github.com/routerd-iso/routerd-iso/builder/download"
	"github.com/routerd-iso/routerd-iso/builder/proc"
)

//go:embed apt.conf
var aptConf string

// apt is the host's apt, working in a private state directory.
type apt struct {
	target distro.Target
	dir    string
	// date is that of the distribution's newest index.
	date time.Time
	elsewhere
}

// openApt fetches the indexes of every pocket and checks their signatures.
func openApt(ctx context.Context, sel Selection, archive Archive) (*apt, error) {
	target := sel.Target
	if err := archive.Gate.Allow(); err != nil {
		return nil, fmt.Errorf("cannot resolve packages: %w", err)
	}
	pockets, err := findPockets(ctx, target, archive)
	if err != nil {
		return nil, err
	}
	a := &apt{target: target, dir: archive.WorkDir}
	if err := a.configure(ctx, pockets, archive.Keyring); err != nil {
		return nil, fmt.Errorf("cannot set up apt: %w", err)
	}
	untrusted := fmt.Sprintf("it is not signed with %s's key; for a mirror that has its own key, pass --keyring", target.Title)
	if err := a.update(ctx, "sources.list", "the archive at "+download.Redact(archive.Mirrors.Main), untrusted); err != nil {
		return nil, err
	}
	if a.date, err = a.newestDate(); err != nil {
		return nil, err
	}
	for _, r := range sel.Repositories {
		if err := a.addRepository(ctx, r); err != nil {
			return nil, err
		}
	}
	return a, a.addFiles(ctx, sel.Files)
}

// findPockets leaves out the update pockets that a private mirror lacks.
func findPockets(ctx context.Context, target distro.Target, archive Archive) ([]distro.Pocket, error) {
	var found []distro.Pocket
	for _, pocket := range target.Pockets(archive.Mirrors) {
		base := pocket.URL + "/dists/" + pocket.Suite
		ok, err := archive.Gate.Exists(ctx, base+"/InRelease")
		if err == nil && !ok {
			ok, err = archive.Gate.Exists(ctx, base+"/Release")
		}
		switch {
		case err != nil:
			return nil, fmt.Errorf("%w; check the network, or pass --mirror", err)
		case ok:
			found = append(found, pocket)
		case pocket.Suite == target.Suite:
			return nil, fmt.Errorf("cannot find %s at %s: it has no dists/%s/InRelease", target, download.Redact(pocket.URL), pocket.Suite)
		default:
			archive.Report.Warnf("%s has no %s, so the image goes without those updates", download.Redact(pocket.URL), pocket.Suite)
		}
	}
	return found, nil
}

func (a *apt) configure(ctx context.Context, pockets []distro.Pocket, keyring []byte) error {
	for _, dir := range []string{"state/lists/partial", "cache/archives/partial", "etc/apt.conf.d", "etc/preferences.d", "etc/sources.list.d", "etc/trusted.gpg.d"} {
		if err := os.MkdirAll(filepath.Join(a.dir, dir), 0o700); err != nil {
			return err
		}
	}
	keyName := "etc/trusted.gpg.d/archive" + keyExtension(keyring)
	var sources strings.Builder
	for _, p := range pockets {
		fmt.Fprintf(&sources, "deb %s %s %s\n", p.URL, p.Suite, strings.Join(a.target.Components, " "))
	}
	arch := a.target.Arch.Name
	for name, content := range map[string]string{
		"apt.conf":         aptConf + fmt.Sprintf("APT::Architecture %q;\nAPT::Architectures { %q; };\n", arch, arch) + download.HostAptSettings(ctx),
		"etc/sources.list": sources.String(),
		"status":           distro.InitramfsStanza + "Status: install ok installed\n",
		"etc/auth.conf":    download.HostLogins(ctx),
		keyName:            string(keyring),
	} {
		if err := os.WriteFile(filepath.Join(a.dir, name), []byte(content), 0o600); err != nil {
			return err
		}
	}
	return nil
}

// keyExtension returns the one by which apt knows how to read the keys.
func keyExtension(keys []byte) string {
	if bytes.Contains(keys, []byte("-----BEGIN PGP PUBLIC KEY BLOCK-----")) {
		return ".asc"
	}
	return ".gpg"
}

func (a *apt) run(ctx context.Context, program string, args ...string) (string, error) {
	cmd := proc.Command(ctx, program, args...)
	cmd.Dir = a.dir
	cmd.Env = append(append(cmd.Env, download.ProxyEnv()...), "APT_CONFIG=apt.conf")
	out, err := proc.Output(cmd)
	return string(out), err
}

// update fetches the indexes of one file of sources, so that a failure has one archive to name.
// It tries more than once, because apt's own retries leave out HTTP 429.
func (a *apt) update(ctx context.Context, sources, archive, untrusted string) error {
	for attempt := 1; ; attempt++ {
		_, err := a.run(ctx, "apt-get", "update", "-qq", "--error-on=any", "--no-list-cleanup",
			"-o", "Dir::Etc::SourceList="+sources, "-o", "Dir::Etc::SourceParts=/dev/null")
		var failed *proc.Error
		if !errors.As(err, &failed) {
			return err
		}
		said := failed.Stderr
		switch has := func(text string) bool { return strings.Contains(said, text) }; {
		case has(" 401 "):
			return fmt.Errorf("cannot read %s: it wants a login; add one to /etc/apt/auth.conf.d/ (apt: %s)", archive, firstComplaint(said))
		case has("is not signed") || has("signature") || has("does not have a Release file") && sources == "sources.list":
			return fmt.Errorf("cannot trust %s: %s (apt: %s)", archive, untrusted, firstComplaint(said))
		case attempt == 4 || !has("Failed to fetch"):
			return fmt.Errorf("cannot read %s: %s", archive, firstComplaint(said))
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(time.Duration(attempt*attempt) * 500 * time.Millisecond):
		}
	}
}

func firstComplaint(stderr string) string {
	for line := range strings.Lines(stderr) {
		if strings.HasPrefix(line, "E: ") || strings.HasPrefix(line, "W: GPG error") {
			return strings.TrimSpace(line[3:])
		}
	}
	return strings.TrimSpace(stderr)
}

func (a *apt) newestDate() (time.Time, error) {
	lists := filepath.Join(a.dir, "state/lists")
	entries, err := os.ReadDir(lists)
	if err != nil {
		return time.Time{}, err
	}
	var newest time.Time
	for _, entry := range entries {
		if !strings.HasSuffix(entry.Name(), "Release") {
			continue
		}
		release, err := os.ReadFile(filepath.Join(lists, entry.Name()))
		if err != nil {
			return time.Time{}, err
		}
		field := strings.Join(strings.Fields(deb.Stanza(release).Field("Date")), " ")
		for _, layout := range []string{"Mon, 2 Jan 2006 15:04:05 MST", "Mon, 2 Jan 2006 15:04:05 -0700"} {
			if date, err := time.Parse(layout, field); err == nil && date.After(newest) {
				newest = date.UTC()
			}
		}
	}
	if newest.IsZero() {
		return newest, fmt.Errorf("cannot lock %s: the archive's Release files have no date", a.target)
	}
	return newest, nil
}

// show returns the stanzas of those of the names that exist.
func (a *apt) show(ctx context.Context, names ...string) ([]deb.Stanza, error) {
	out, err := a.run(ctx, "apt-cache", append([]string{"show", "--no-all-versions", "--"}, names...)...)
	var failed *proc.Error
	if errors.As(err, &failed) && strings.Contains(failed.Stderr, "No packages found") {
		return nil, nil
	}
	return deb.Stanzas(out), err
}

var (
	uriLine        = regexp.MustCompile(`(?m)^'.*' ([^_ ]+)_([^_ ]+)_[^_ ]+ \d+ `)
	unknownPackage = regexp.MustCompile(`(?m)^E: (?:Unable to locate package (\S+?)-?|Package '(\S+)' has no installation candidate)$`)
)

// choose returns name=version for all that apt would install. It reads them from
// the names of the files to download, as --simulate spends seconds on their order.
func (a *apt) choose(ctx context.Context, wanted, unwanted []string) ([]string, error) {
	if err := a.checkEssentialKept(ctx, unwanted); err != nil {
		return nil, err
	}
	args := append([]string{"install", "--print-uris", "--yes", "--", "?essential"}, wanted...)
	for _, name := range unwanted {
		args = append(args, name+"-")
	}
	out, err := a.run(ctx, "apt-get", args...)
	var failed *proc.Error
	if errors.As(err, &failed) {
		return nil, a.explain(out, failed)
	} else if err != nil {
		return nil, err
	}
	var versions []string
	for _, match := range uriLine.FindAllStringSubmatch(out, -1) {
		version, err := url.PathUnescape(match[1] + "=" + match[2])
		if err != nil {
			return nil, fmt.Errorf("cannot read apt's choice of packages: %w", err)
		}
		versions = append(versions, version)
	}
	if len(versions) == 0 {
		return nil, errors.New("cannot read apt's choice of packages: it names no file")
	}
	return versions, nil
}

// checkEssentialKept names the package, which apt would not.
func (a *apt) checkEssentialKept(ctx context.Context, unwanted []string) error {
	if len(unwanted) == 0 {
		return nil
	}
	stanzas, err := a.show(ctx, unwanted...)
	if i := slices.IndexFunc(stanzas, func(s deb.Stanza) bool { return s.Field("Essential") == "yes" }); i >= 0 {
		return fmt.Errorf("cannot remove the package %s: it is Essential in %s", stanzas[i].Field("Package"), a.target)
	}
	return err
}

func (a *apt) explain(stdout string, failed *proc.Error) error {
	var unknown []string
	for _, match := range unknownPackage.FindAllStringSubmatch(failed.Stderr, -1) {
		unknown = append(unknown, match[1]+match[2])
	}
	if len(unknown) > 0 {
		return &UnknownError{Names: unknown, Target: a.target}
	}
	if _, unmet, ok := strings.Cut(stdout, "unmet dependencies:\n"); ok {
		return fmt.Errorf("cannot install these packages together; check packages.add and packages.remove:\n%s", strings.TrimRight(unmet, "\n"))
	}
	return fmt.Errorf("cannot resolve packages: %w", failed)
}

// UnknownError lists packages that the archive does not have.
type UnknownError struct {
	Names  []string
	Target distro.Target
}

func (e *UnknownError) Error() string {
	return fmt.Sprintf("cannot find the package %s in %s (%s); check the name",
		strings.Join(e.Names, ", "), e.Target, strings.Join(e.Target.Components, ", "))
}
