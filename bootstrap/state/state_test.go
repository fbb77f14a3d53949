package state

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/routerd-iso/routerd-iso/bootstrap/bundle"
	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func same[T any](t *testing.T, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("-want +got:\n%s", diff)
	}
}

func codes(problems ...diag.Problem) string {
	var all []string
	for _, p := range problems {
		all = append(all, p.Code)
	}
	return strings.Join(all, " ")
}

func codeOf(err error) string {
	var p diag.Problem
	errors.As(err, &p)
	return p.Code
}

func put(t *testing.T, dir, name, content string) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
	must(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
}

// dump lists a tree's paths, modes and contents.
func dump(t *testing.T, dir string) string {
	t.Helper()
	var text string
	must(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		must(t, err)
		info, err := entry.Info()
		must(t, err)
		data, _ := os.ReadFile(filepath.Join(dir, name))
		if name != "." {
			text += strings.TrimSpace(fmt.Sprintf("%s %o %s", name, info.Mode().Perm(), data)) + "\n"
		}
		return nil
	}))
	return text
}

// node returns contents in which every part differs with name.
func node(name string) Contents {
	return Contents{
		Identity: Identity{Hostname: name, AuthorizedKeys: []string{"key of " + name}},
		HostKeys: []File{{"ssh_host_ed25519_key", []byte("host " + name)}},
		Config: &Validated{URL: "https://example.net/" + name, SHA256: bundle.Digest([]byte(name)), Signed: true, Bundle: &bundle.Bundle{
			Config:   []byte("config " + name),
			Secrets:  []bundle.Secret{{Name: name + "/only", Data: []byte(name)}, {Name: "wg.key", Data: []byte("secret " + name)}},
			Metadata: bundle.Metadata{Format: 1, Node: name, Version: 7},
		}},
	}
}

// save stores c as a boot does, and returns the codes of its problems.
func save(t *testing.T, dir string, w writer, c Contents) string {
	t.Helper()
	d, err := open(dir, w)
	must(t, err)
	return strings.Join(strings.Fields(codes(d.Claim(c.Identity)...)+" "+codeOf(d.SaveHostKeys(c.HostKeys))+" "+codeOf(d.SaveConfig(*c.Config))), " ")
}

// usedDisk returns a disk that the named nodes have had, in that order.
func usedDisk(t *testing.T, names ...string) string {
	dir := t.TempDir()
	for _, name := range names {
		save(t, dir, unsynced, node(name))
		put(t, dir, "routerd.db", name)
	}
	return dir
}

func readAs(t *testing.T, dir, hostname string) Contents {
	t.Helper()
	c, problems := ReadAs(os.DirFS(dir), hostname)
	same(t, "", codes(problems...))
	return c
}

func failing(err error) writer {
	return hooked(func(string, string, func() error) error { return err })
}

func TestWhatIsSavedComesBack(t *testing.T) {
	dir := t.TempDir()
	same(t, Contents{}, readAs(t, dir, ""))
	c := node("a")
	c.Config.URL += "?signature=MARKER"
	same(t, "", save(t, dir, writer{}, c))
	same(t, node("a"), readAs(t, dir, ""))
	same(t, node("a"), readAs(t, dir, "A"))
	if tree := dump(t, dir); !strings.Contains(tree, "validated-config/router.yaml 600 config a\nvalidated-config/secrets 700\n") {
		t.Errorf("the disk holds:\n%s", tree)
	}
	// An unchanged node writes nothing, so a read-only disk serves it.
	same(t, "", save(t, dir, failing(syscall.EROFS), c))
}

func TestACloneInheritsNothingAndTheOwnerGetsItBack(t *testing.T) {
	dir := usedDisk(t, "a")
	same(t, Contents{}, readAs(t, dir, "b"))
	same(t, CodeCloned, save(t, dir, writer{}, node("b")))
	same(t, node("b"), readAs(t, dir, ""))
	if _, err := os.Stat(filepath.Join(dir, "routerd.db")); err == nil {
		t.Error("the clone has routerd's state")
	}
	same(t, node("a").Config, readAs(t, dir, "a").Config)

	d, err := Open(dir)
	must(t, err)
	same(t, CodeCloned, codes(d.Claim(node("a").Identity)...))
	same(t, node("a"), readAs(t, dir, ""))
	db, _ := os.ReadFile(filepath.Join(dir, "routerd.db"))
	same(t, "a", string(db))
}

func TestAnUnnamedNodeKeepsItsFilesWhenItGetsAName(t *testing.T) {
	dir, c := t.TempDir(), node("a")
	c.Identity = Identity{}
	same(t, "", save(t, dir, unsynced, c))
	d, err := Open(dir)
	must(t, err)
	same(t, "", codes(d.Claim(node("a").Identity)...))
	same(t, node("a"), readAs(t, dir, ""))
}

func TestAHostnameStaysOneFolder(t *testing.T) {
	same(t, []string{"set-aside/%2E.", "set-aside/a%2F..%2Fb"}, []string{aside(".."), aside("A/../b")})
}

func TestANewerFormatIsLeftUntouched(t *testing.T) {
	dir := usedDisk(t, "a")
	put(t, dir, recordFile, `{"format": 2, "hostname": ["now a list"]}`)
	before := dump(t, dir)
	c, problems := Read(os.DirFS(dir))
	_, err := Open(dir)
	same(t, Contents{}, c)
	same(t, []string{CodeNewer, CodeNewer, before}, []string{codes(problems...), codeOf(err), dump(t, dir)})
}

func TestADiskThatCannotBeWrittenKeepsWhatItHas(t *testing.T) {
	for errno, code := range map[syscall.Errno]string{syscall.ENOSPC: CodeFull, syscall.EROFS: CodeReadOnly, syscall.EIO: CodeWriteFailed} {
		dir, c := usedDisk(t, "a"), node("a")
		c.Config = node("new").Config
		same(t, code, save(t, dir, failing(errno), c))
		same(t, node("a"), readAs(t, dir, ""))
	}
}

func TestDamageCostsOnlyItsPartAndHeals(t *testing.T) {
	for name, lose := range map[string]func(*Contents){
		"validated-config/router.yaml":       func(c *Contents) { c.Config = nil },
		"validated-config/secrets/wg.key":    func(c *Contents) { c.Config = nil },
		"validated-config/origin.json":       func(c *Contents) { c.Config = nil },
		"validated-config":                   func(c *Contents) { c.Config = nil },
		"ssh-host-keys/ssh_host_ed25519_key": func(c *Contents) { c.HostKeys = nil },
		recordFile:                           func(c *Contents) { *c = Contents{} },
	} {
		t.Run(name, func(t *testing.T) {
			dir, want := usedDisk(t, "a"), node("a")
			must(t, os.RemoveAll(filepath.Join(dir, name)))
			put(t, dir, name, "\x00\x00\x00")
			lose(&want)
			got, problems := Read(os.DirFS(dir))
			same(t, want, got)
			same(t, CodeCorrupt, codes(problems...))
			same(t, "", save(t, dir, unsynced, node("a")))
			same(t, node("a"), readAs(t, dir, ""))
			same(t, name == recordFile, strings.Contains(dump(t, dir), "set-aside/_unknown-1/routerd.db"))
		})
	}
}

func TestAnEditCountsOnceTheSealIsRemoved(t *testing.T) {
	dir := usedDisk(t, "a")
	put(t, dir, "validated-config/router.yaml", "edited")
	must(t, os.Remove(filepath.Join(dir, configDir, sumsFile)))
	want := &Validated{Bundle: node("a").Config.Bundle, SHA256: bundle.Digest([]byte("edited"))}
	want.Bundle.Config = []byte("edited")
	same(t, want, readAs(t, dir, "").Config)
}

func TestDetailsAndUplinkBelongToTheirNode(t *testing.T) {
	dir, want := t.TempDir(), node("a")
	want.Identity.Details, want.Uplink = Details{OtherNames: []string{"ip-1"}, Login: Login{User: "ops", DisableRoot: true}}, "52:54:00:00:00:01"
	same(t, "", save(t, dir, unsynced, want))
	d, err := open(dir, unsynced)
	must(t, err)
	must(t, d.SaveUplink(want.Uplink))
	same(t, CodeCloned, save(t, dir, unsynced, node("b")))
	same(t, node("b"), readAs(t, dir, ""))
	same(t, want.Identity.Details, readAs(t, dir, "a").Identity.Details)
	same(t, want.Uplink, readAs(t, dir, "a").Uplink)

	put(t, dir, detailsFile, "{")
	_, problems := Read(os.DirFS(dir))
	same(t, CodeCorrupt, codes(problems...))
	same(t, "", save(t, dir, unsynced, node("b")))
	same(t, node("b"), readAs(t, dir, ""))
}
