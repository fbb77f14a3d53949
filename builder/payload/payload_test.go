package payload

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"debug/elf"
	"encoding/binary"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/routerd-iso/routerd-iso/bootstrap/testenv"
	"github.com/routerd-iso/routerd-iso/builder/digest"
	"github.com/routerd-iso/routerd-iso/builder/distro"
	"github.com/routerd-iso/routerd-iso/builder/layer"
)

// hardLink starts the content that stands for a link to the name after it.
const hardLink = "hard link to "

func archive(t *testing.T, files map[string]string) string {
	t.Helper()
	var buf bytes.Buffer
	zw := gzip.NewWriter(&buf)
	tw := tar.NewWriter(zw)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if target, ok := strings.CutPrefix(files[name], hardLink); ok {
			testenv.Must(t, tw.WriteHeader(&tar.Header{Typeflag: tar.TypeLink, Name: "./" + name, Linkname: "./" + target}))
			continue
		}
		testenv.Must(t, tw.WriteHeader(&tar.Header{Name: "./" + name, Mode: 0o600, Uid: 1000, Size: int64(len(files[name]))}))
		_, err := tw.Write([]byte(files[name]))
		testenv.Must(t, err)
	}
	testenv.Must(t, tw.Close())
	testenv.Must(t, zw.Close())
	return buf.String()
}

func save(t *testing.T, content string) string {
	t.Helper()
	return testenv.WriteFiles(t, t.TempDir(), map[string]string{"p.tar.gz": content}) + "/p.tar.gz"
}

func lay(t *testing.T, path string) (files []string, info Info, err error) {
	t.Helper()
	target, _ := distro.Find("", "", "")
	p, err := Open(path, "NAME")
	if err != nil {
		return nil, info, err
	}
	folders := map[string]bool{".": true}
	info, err = p.Fill(t.Context(), target.Arch, t.TempDir(), func(hdr *tar.Header, _ io.Reader) error {
		if !folders[filepath.Dir(hdr.Name)] {
			t.Errorf("%s comes before its folder", hdr.Name)
		}
		if folders[hdr.Name] = hdr.Typeflag == tar.TypeDir; !folders[hdr.Name] {
			files = append(files, fmt.Sprintf("%s %o", hdr.Name, hdr.Mode))
		}
		return nil
	})
	slices.Sort(files)
	return files, info, err
}

func TestArchiveAndFolderGiveTheSameTree(t *testing.T) {
	release := map[string]string{
		"bin/routerd": "x", "libexec/routerd/hook": "x", "install.sh": "x", "etc/routerd/router.yaml.sample": "x",
		"systemd/routerd.service": "x", "systemd/routerd-bgp.service": "x", "systemd/other.service": "x",
		"share/doc/VERSION": "v1\r\n", "share/doc/TARGET": "linux-amd64\n",
	}
	want := []string{
		"etc/systemd/system/routerd-bgp.service 644", "etc/systemd/system/routerd.service 644",
		"usr/local/etc/routerd/router.yaml.sample 644", "usr/local/libexec/routerd/hook 644", "usr/local/sbin/routerd 755",
		"usr/local/share/doc/routerd/TARGET 644", "usr/local/share/doc/routerd/VERSION 644",
	}
	for _, path := range []string{save(t, archive(t, release)), testenv.WriteFiles(t, t.TempDir(), release)} {
		files, info, err := lay(t, path)
		testenv.Must(t, err)
		if diff := cmp.Diff(want, files); diff != "" {
			t.Error(diff)
		}
		if info.Version != "v1" || !slices.Equal(info.Units, []string{"routerd-bgp.service", "routerd.service"}) || len(info.Programs) != 1 {
			t.Errorf("got %+v", info)
		}
	}
}

func TestFileListedTwiceIsAddedOnce(t *testing.T) {
	files, _, err := lay(t, save(t, archive(t, map[string]string{"bin/routerd": "x", "bin/./routerd": "x"})))
	testenv.Must(t, err)
	if want := []string{"usr/local/sbin/routerd 755"}; !slices.Equal(files, want) {
		t.Errorf("got %q, want %q", files, want)
	}
}

func TestHardLinkReachesTheLayer(t *testing.T) {
	unsquashfs := testenv.Program(t, "unsquashfs")
	p, err := Open(save(t, archive(t, map[string]string{"bin/a": "the program", "bin/routerd": hardLink + "bin/a"})), "NAME")
	testenv.Must(t, err)
	dir, workDir := t.TempDir(), t.TempDir()
	var info Info
	testenv.Must(t, layer.Write(t.Context(), dir, layer.Options{Squash: true, Level: 1, Time: time.Unix(1, 0)}, func(add layer.AddFunc) error {
		info, err = p.Fill(t.Context(), distro.Arch{}, workDir, add)
		return err
	}))
	content, err := exec.CommandContext(t.Context(), unsquashfs, "-cat", filepath.Join(dir, layer.SquashFile), "usr/local/sbin/routerd").Output()
	if string(content) != "the program" {
		t.Errorf("the link holds %q, %v", content, err)
	}
	if len(info.Programs) != 2 || info.Programs[1].Path != "/usr/local/sbin/routerd" || info.Programs[1].SHA256 != digest.Bytes(content).SHA256 {
		t.Errorf("the programs are %+v", info.Programs)
	}
	if left, _ := os.ReadDir(workDir); len(left) > 0 {
		t.Errorf("%d unpacked files outlast their use", len(left))
	}
}

func TestFullLayerStopsTheUnpacking(t *testing.T) {
	release := map[string]string{}
	for i := range 100 {
		release[fmt.Sprint("bin/", i)] = "x"
	}
	p, err := Open(save(t, archive(t, release)), "NAME")
	testenv.Must(t, err)
	workDir := t.TempDir()
	_, err = p.Fill(t.Context(), distro.Arch{}, workDir, func(*tar.Header, io.Reader) error { return syscall.ENOSPC })
	testenv.WantError(t, err, "no space left")
	if unpacked, _ := os.ReadDir(workDir); len(unpacked) > 10 {
		t.Errorf("%d files were unpacked after the first could not be stored", len(unpacked))
	}
}

func TestRefusals(t *testing.T) {
	var arm bytes.Buffer
	testenv.Must(t, binary.Write(&arm, binary.LittleEndian, elf.Header64{Ident: [16]byte{0x7f, 'E', 'L', 'F', 2, 1, 1}, Machine: uint16(elf.EM_AARCH64), Version: 1}))
	whole := archive(t, map[string]string{"bin/routerd": "x"})
	var bomb bytes.Buffer
	zw := gzip.NewWriter(&bomb)
	testenv.Must(t, tar.NewWriter(zw).WriteHeader(&tar.Header{Name: "bin/routerd", Size: 9 << 30}))
	testenv.Must(t, zw.Close())
	for reason, content := range map[string]string{
		"share/doc/TARGET says linux-arm64":                          archive(t, map[string]string{"bin/routerd": "x", "share/doc/TARGET": "linux-arm64"}),
		"the header of routerd says aarch64":                         archive(t, map[string]string{"bin/routerd": arm.String()}),
		"it has no bin/routerd":                                      archive(t, map[string]string{"bin/routerctl": "x"}),
		"leads outside the archive":                                  archive(t, map[string]string{"bin/routerd": "x", "bin/../../x": "x"}),
		"routerd twice, with different":                              archive(t, map[string]string{"bin/routerd": "x", "bin/./routerd": "y"}),
		"bin/routerd is a hard link to a file that is not installed": archive(t, map[string]string{"a.sh": "x", "bin/routerd": hardLink + "a.sh"}),
		"sbin/routerd: it is a hard link to a file that is not":      archive(t, map[string]string{"bin/routerd": hardLink + "bin/absent"}),
		"not a .tar.gz archive":                                      "<html>Not Found</html>",
		"the archive is damaged":                                     whole[:len(whole)-4],
		"unpacks to more than 8 GiB":                                 bomb.String(),
	} {
		_, _, err := lay(t, save(t, content))
		testenv.WantError(t, err, "cannot use the payload NAME", reason)
	}
}
