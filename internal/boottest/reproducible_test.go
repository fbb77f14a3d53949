//go:build system

package boottest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/routerd-iso/routerd-iso/bootstrap/testenv"
	"github.com/routerd-iso/routerd-iso/builder"
	"github.com/routerd-iso/routerd-iso/builder/digest"
)

const releaseSpec = "payload: stand-in-routerd.tar.gz\noverlay: [site]\n"

func decodeResult(t *testing.T, text string) (result builder.Result, reused string) {
	t.Helper()
	testenv.Must(t, json.Unmarshal([]byte(text), &result))
	for _, l := range result.Layers {
		if l.Reused {
			reused += l.Name + " "
		}
	}
	return result, strings.TrimSpace(reused)
}

func TestTwoBuildsFromOneLockAreIdentical(t *testing.T) {
	t.Parallel()
	args := []string{"build", "--locked", "--offline", "--format", "iso,raw,qcow2,vhd,vmdk,tar,netboot", "--json"}
	first, second := newProject(t, releaseSpec), newProject(t, releaseSpec)

	// Another build shares the first one's cache, at the same time.
	rival := first.command(append(args, "-o", "rival")...)
	var rivalSaid bytes.Buffer
	rival.Stdout = &rivalSaid
	testenv.Must(t, rival.Start())
	a, reusedA := decodeResult(t, output(t, first.command(append(args, "-o", "a")...)))
	testenv.Must(t, rival.Wait())
	c, reusedC := decodeResult(t, rivalSaid.String())
	if strings.Contains(reusedA, "base") == strings.Contains(reusedC, "base") {
		t.Errorf("want one of two builds on one cache to make the base; they reused %q and %q", reusedA, reusedC)
	}

	// The second has no network, and another user, umask, time zone, hostname and CPU count.
	b, reused := decodeResult(t, output(t, second.inNamespaces("-mun", asNobody("nobody:2000000:65536")+`
		hostname elsewhere; umask 077; export TZ=Asia/Tokyo LANG=ja_JP.UTF-8
		set -- taskset -c 0 "$@"`, append(args, "-o", "b")...)))
	if reused != "" {
		t.Errorf("the second build reused %s", reused)
	}
	for i, image := range a.Images {
		if image.SHA256 != b.Images[i].SHA256 || image.SHA256 != c.Images[i].SHA256 {
			t.Fatalf("the %s images differ; first in the ISO: %s", image.Format, firstDifference(t, first.path("a.iso"), second.path("b.iso")))
		}
	}
	checkOverlayEdit(t, first)
	checkMergedTar(t, first.path("a.tar"))
}

func checkOverlayEdit(t *testing.T, p *project) {
	t.Helper()
	testenv.WriteFiles(t, p.dir, map[string]string{"site/etc/motd": "two\n"})
	if _, reused := decodeResult(t, output(t, p.command("build", "--locked", "--format", "iso,tar", "--json", "-o", "edited"))); reused != "base payload" {
		t.Errorf("after an overlay edit the build reused %q", reused)
	}
	if got := output(t, p.command("diff", "a.iso", "edited.iso")); !strings.HasPrefix(got, "overlay:\n  ~ /etc/motd 0644") || strings.Count(got, "\n") != 3 {
		t.Errorf("diff says:\n%s", got)
	}
	if got := firstDifference(t, p.path("a.iso"), p.path("edited.iso")); got != "routerd/overlay.squashfs: etc/motd" {
		t.Errorf("the first difference after the edit is %q", got)
	}
}

func checkMergedTar(t *testing.T, path string) {
	t.Helper()
	names := strings.Split(host(t, "tar", "-tf", path), "\n")
	for _, want := range []string{"var/lib/dpkg/status", "usr/local/sbin/routerd", "usr/local/sbin/routerd-bootstrap", "etc/motd"} {
		if i := slices.Index(names, want); i < 0 || slices.Contains(names[i+1:], want) {
			t.Errorf("want %s once in the tar", want)
		}
	}
}

// firstDifference names the first file that differs between two ISOs, looking into
// the layers first, since the other files hold their digests.
func firstDifference(t *testing.T, isoA, isoB string) string {
	t.Helper()
	a, b := t.TempDir(), t.TempDir()
	host(t, "xorriso", "-osirrox", "on", "-indev", isoA, "-extract", "/", a)
	host(t, "xorriso", "-osirrox", "on", "-indev", isoB, "-extract", "/", b)
	for _, name := range []string{"routerd/base.squashfs", "routerd/payload.squashfs", "routerd/overlay.squashfs"} {
		if describeFile(filepath.Join(a, name)) != describeFile(filepath.Join(b, name)) {
			host(t, "unsquashfs", "-d", a+"/layer", filepath.Join(a, name))
			host(t, "unsquashfs", "-d", b+"/layer", filepath.Join(b, name))
			return name + ": " + firstInTree(a+"/layer", b+"/layer")
		}
	}
	return firstInTree(a, b)
}

func firstInTree(a, b string) string {
	var names []string
	for _, root := range []string{a, b} {
		_ = fs.WalkDir(os.DirFS(root), ".", func(name string, _ fs.DirEntry, _ error) error {
			names = append(names, name)
			return nil
		})
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		if describeFile(filepath.Join(a, name)) != describeFile(filepath.Join(b, name)) {
			return name
		}
	}
	return "no file, so the filesystem's own structure"
}

func describeFile(path string) string {
	info, err := os.Lstat(path)
	if err != nil {
		return "absent"
	}
	link, _ := os.Readlink(path)
	var sum digest.Sum
	if info.Mode().IsRegular() {
		sum, _ = digest.File(path)
	}
	stat, _ := info.Sys().(*syscall.Stat_t)
	return fmt.Sprint(stat.Uid, stat.Gid, info.Mode(), info.ModTime().Unix(), link, sum)
}
