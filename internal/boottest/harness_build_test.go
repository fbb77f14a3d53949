//go:build system

package boottest

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/routerd-iso/routerd-iso/bootstrap/testenv"
	"github.com/routerd-iso/routerd-iso/builder/cache"
	"github.com/routerd-iso/routerd-iso/builder/lock"
)

// project is a folder with a spec, its lock, the programs, and a cache of its own
// that holds only the locked packages. Any user may enter it.
type project struct {
	t   *testing.T
	dir string
}

var sharedLock shared

// usualLock returns the lock of the shared image's spec.
func usualLock(t *testing.T) *lock.Lock {
	t.Helper()
	path := filepath.Join(runDir, "image.yaml")
	sharedLock.need(t, "the lock", func() {
		testenv.WriteFiles(t, runDir, map[string]string{"image.yaml": specHead()})
		cli(t, "lock", "-f", path, "--cache-dir", usualCache(t))
	})
	l, err := lock.Read(filepath.Join(runDir, "image.lock.json"))
	testenv.Must(t, err)
	if slices.ContainsFunc(l.All(), func(p lock.Package) bool { return !exists(downloaded(t, p)) }) {
		cli(t, "build", "-f", path, "--cache-dir", usualCache(t), "-o", filepath.Join(t.TempDir(), "a.iso"))
	}
	return l
}

func specHead() string {
	distro, suite := target()
	return "distro: " + distro + "\nsuite: " + suite + "\n"
}

func usualCache(t *testing.T) string {
	t.Helper()
	if dir := os.Getenv("ROUTERD_ISO_TEST_CACHE"); dir != "" {
		return dir
	}
	dir, err := cache.DefaultDir()
	testenv.Must(t, err)
	return dir
}

func downloaded(t *testing.T, p lock.Package) string {
	t.Helper()
	return filepath.Join(usualCache(t), "downloads", p.SHA256)
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// newProject writes the shared image's spec, with more lines. Its lock fits as
// long as those do not choose packages.
func newProject(t *testing.T, more string) *project {
	t.Helper()
	dir, err := os.MkdirTemp("", "a project's ")
	testenv.Must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	testenv.Must(t, os.Chmod(dir, 0o755))
	l := usualLock(t)
	testenv.Must(t, l.Write(filepath.Join(dir, "image.lock.json")))
	testenv.WriteFiles(t, dir, map[string]string{"image.yaml": specHead() + more, "site/etc/motd": "one\n"})
	host(t, "cp", program(t), runDir+"/routerd-init", runDir+"/routerd-bootstrap", standIn(t), dir)
	testenv.Must(t, os.MkdirAll(dir+"/cache/downloads", 0o755))
	args := []string{"--target-directory", dir + "/cache/downloads"}
	for _, p := range l.All() {
		args = append(args, downloaded(t, p))
	}
	host(t, "cp", slices.Compact(args)...)
	return &project{t, dir}
}

func (p *project) path(name string) string { return filepath.Join(p.dir, name) }

// command prepares routerd-iso in the project's folder.
func (p *project) command(args ...string) *exec.Cmd { return p.inNamespaces("", "", args...) }

// inNamespaces is command, in the namespaces that unshare's flags ask for. setup
// is a shell script that runs there first, and may put a wrapper in front of "$@".
func (p *project) inNamespaces(flags, setup string, args ...string) *exec.Cmd {
	line := append([]string{"./routerd-iso"}, args...)
	if flags != "" {
		line = slices.Concat([]string{"unshare", flags, "sh", "-ec", setup + "\nexec \"$@\"", "sh"}, line)
	}
	cmd := exec.CommandContext(p.t.Context(), line[0], line[1:]...)
	cmd.Dir, cmd.Env = p.dir, append(os.Environ(), "ROUTERD_ISO_CACHE_DIR=cache")
	return cmd
}

// asNobody is a setup, for a private mount namespace, that switches to a plain user
// whose subordinate ids are as given.
func asNobody(subordinate string) string {
	return `echo '` + subordinate + `' >ids; chmod 644 ids; mount --bind ids /etc/subuid; mount --bind ids /etc/subgid
		chown -R nobody .
		set -- setpriv --reuid=nobody --regid=nogroup --clear-groups env HOME=/nonexistent "$@"`
}

// wantFailure checks that cmd ends with status 1, one error that gives the reasons,
// and no file whose name starts with "out".
func (p *project) wantFailure(cmd *exec.Cmd, reasons ...string) {
	p.t.Helper()
	said, _ := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != 1 || strings.Count(string(said), "routerd-iso: ") != 1 ||
		slices.ContainsFunc(reasons, func(reason string) bool { return !strings.Contains(string(said), reason) }) {
		p.t.Errorf("%s: want status 1 and one error with %q, got %v:\n%s", cmd, reasons, cmd.ProcessState, said)
	}
	p.wantNoOutput()
}

func (p *project) wantNoOutput() {
	p.t.Helper()
	entries, err := os.ReadDir(p.dir)
	testenv.Must(p.t, err)
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), "out") || strings.HasPrefix(entry.Name(), ".") {
			p.t.Errorf("%s was left behind", entry.Name())
		}
	}
}
