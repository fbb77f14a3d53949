package cloudconfig

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/userdata"
)

// machine is a root in a temporary folder. Scripts really run, and write only
// there; system programs are recorded, and useradd is acted out.
type machine struct {
	*Applier
	t   *testing.T
	ran []string
	// fail lists texts that make a system program fail if its command has one.
	fail []string
	// root and user differ only when the tests run as root.
	root, user owner
}

// newMachine takes a cloud-config document in which ROOT stands for the folder.
func newMachine(t *testing.T, document string) *machine {
	m := &machine{t: t, Applier: &Applier{Root: t.TempDir(), Hostname: "rt07", InstanceID: "i-1"}}
	m.Run, m.root = m.run, owner{os.Getuid(), os.Getgid()}
	if m.user = m.root; m.root.uid == 0 {
		m.user = owner{1, 1}
	}
	m.write("/etc/passwd", fmt.Sprintf("root:x:%d:%d::/root:/bin/bash\n", m.root.uid, m.root.gid))
	m.write("/etc/group", fmt.Sprintf("root:x:%d:\nadm:x:4:\nsudo:x:27:\noperator:x:37:\n", m.root.gid))
	doc, problems := userdata.Parse("user-data", []byte("#cloud-config\n"+strings.ReplaceAll(document, "ROOT", m.Root)), userdata.Options{AllowSecrets: true})
	must(t, problems.Err())
	m.Config = &doc.Config
	return m
}

func (m *machine) run(ctx context.Context, c Command) error {
	if strings.HasPrefix(c.Args[0], m.Root) {
		return Exec(ctx, c)
	}
	words := c.Args
	if words[0] == "apt-get" {
		words = slices.Delete(slices.Clone(words), 1, 4)
	}
	line := strings.Join(words, " ")
	if c.Stdin != "" {
		line += " < " + strings.TrimSpace(c.Stdin)
	}
	m.ran = append(m.ran, line)
	if slices.ContainsFunc(m.fail, func(text string) bool { return strings.Contains(line, text) }) {
		return errors.New("exit status 1")
	}
	if name := words[len(words)-1]; words[0] == "useradd" {
		m.write("/etc/passwd", m.read("/etc/passwd")+fmt.Sprintf("%s:x:%d:%d::/home/%[1]s:/bin/sh\n", name, m.user.uid, m.user.gid))
		m.write("/etc/group", m.read("/etc/group")+fmt.Sprintf("%s:x:%d:\n", name, m.user.gid))
	}
	return nil
}

// boot runs every step, and returns the problems as "code: message".
func (m *machine) boot() []string {
	ctx := m.t.Context()
	var lines []string
	for _, p := range slices.Concat(m.Login(ctx), m.Early(ctx), m.Packages(ctx), m.Late(ctx)) {
		if strings.Contains(strings.ToLower(p.Error()), "marker") {
			m.t.Errorf("a problem repeats the document: %v", p)
		}
		if p.Severity != diag.Error {
			p.Code += " (" + string(p.Severity) + ")"
		}
		lines = append(lines, p.Code+": "+p.Message)
	}
	return lines
}

func (m *machine) write(name, content string) {
	must(m.t, os.MkdirAll(filepath.Dir(m.Root+name), 0o755))
	must(m.t, os.WriteFile(m.Root+name, []byte(content), 0o644))
}

func (m *machine) read(name string) string {
	data, _ := os.ReadFile(m.Root + name)
	return string(data)
}

func (m *machine) wantStat(name string, mode uint32, o owner) {
	m.t.Helper()
	var info syscall.Stat_t
	must(m.t, syscall.Stat(m.Root+name, &info))
	if got := (owner{int(info.Uid), int(info.Gid)}); info.Mode&0o7777 != mode || got != o {
		m.t.Errorf("%s has mode %o and owner %v, want %o and %v", name, info.Mode&0o7777, got, mode, o)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func same[T any](t *testing.T, got T, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}
