package rootfs

import (
	"archive/tar"
	"io/fs"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/routerd-iso/routerd-iso/bootstrap/testenv"
	"github.com/routerd-iso/routerd-iso/builder/proc"
)

func TestTrim(t *testing.T) {
	const modules = "lib/modules/6.8.0-31-generic/kernel/"
	for name, c := range map[string]struct {
		kind byte
		// by is the group that brings it back, or "always" or "never".
		by string
	}{
		"usr/share/doc/curl/copyright":               {tar.TypeReg, "always"},
		"usr/share/doc/libgcc-s1":                    {tar.TypeSymlink, "always"},
		"usr/share/doc/curl/changelog.gz":            {tar.TypeReg, "docs"},
		"usr/share/man/man1":                         {tar.TypeDir, "always"},
		"usr/share/man/man1/sh.1.gz":                 {tar.TypeSymlink, "docs"},
		"usr/share/docker/x":                         {tar.TypeReg, "always"},
		"usr/share/locale/de":                        {tar.TypeDir, "locales"},
		"boot/vmlinuz-6.8.0-31-generic":              {tar.TypeReg, "never"},
		modules + "sound/core/snd.ko.zst":            {tar.TypeReg, "sound"},
		"usr/" + modules + "drivers/gpu/drm/i915.ko": {tar.TypeReg, "graphics"},
		modules + "drivers/net/vrf.ko.zst":           {tar.TypeReg, "always"},
		modules + "fs/nls/nls_iso8859-1.ko.zst":      {tar.TypeReg, "always"},
	} {
		trimmed, kept := newTrimmer(nil).keep(name, c.kind), newTrimmer([]string{c.by}).keep(name, c.kind)
		if trimmed != (c.by == "always") || kept != (c.by != "never") {
			t.Errorf("%s: by default %v, with %s %v", name, trimmed, c.by, kept)
		}
	}
}

func TestUserNamespaceRemedy(t *testing.T) {
	const apparmor = "proc/sys/kernel/apparmor_restrict_unprivileged_userns"
	on, ops := &fstest.MapFile{Data: []byte("1\n")}, &fstest.MapFile{Data: []byte("ops:1:2\n")}
	for remedy, files := range map[string]fstest.MapFS{
		"sysctl -w kernel.apparmor_restrict_unprivileged_userns=0": {apparmor: on, "etc/subuid": ops, "etc/subgid": ops},
		"sysctl -w user.max_user_namespaces=15000":                 {"proc/sys/user/max_user_namespaces": {Data: []byte("0\n")}},
		"/etc/subuid has no range for you":                         {apparmor: on, "etc/subuid": {Data: []byte("devops:1:2\n")}},
	} {
		read := func(path string) ([]byte, error) { return fs.ReadFile(files, path[1:]) }
		if got := userNamespaceRemedy(read, "ops"); !strings.Contains(got, remedy) {
			t.Errorf("got %q, want %q", got, remedy)
		}
	}
}

func TestScriptsPassShellcheck(t *testing.T) {
	testenv.Program(t, "shellcheck")
	files, err := filepath.Glob("scripts/*.sh")
	testenv.Must(t, err)
	if out, err := proc.Output(proc.Command(t.Context(), "shellcheck", files...)); err != nil {
		t.Errorf("%v\n%s", err, out)
	}
}
