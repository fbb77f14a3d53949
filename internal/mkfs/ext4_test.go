//go:build linux

package mkfs

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/routerd-iso/routerd-iso/bootstrap/testenv"
)

func judge(t *testing.T, program string, args ...string) string {
	t.Helper()
	said, err := exec.CommandContext(t.Context(), testenv.Program(t, program), args...).CombinedOutput()
	if err != nil {
		t.Fatalf("%s %v: %v\n%s", program, args, err, said)
	}
	return string(said)
}

// e2fsck exits 0 after some complaints, so this counts its lines: a banner, five passes, a summary.
func wantClean(t *testing.T, path string) {
	t.Helper()
	if report := judge(t, "e2fsck", "-fn", path); strings.Count(report, "\n") != 7 {
		t.Fatalf("e2fsck has remarks:\n%s", report)
	}
}

func TestExt4IsCleanAtEverySizeAndGrows(t *testing.T) {
	path := filepath.Join(t.TempDir(), "disk")
	for _, mebibytes := range []int64{16, 17, 127, 128, 129, 135, 136, 200, 256, 500, 1023, 1024, 8193, 50 << 10} {
		disk, err := Ext4(Ext4Options{Label: "STATE", Size: mebibytes<<20 + 512})
		testenv.Must(t, err)
		testenv.Must(t, disk.WriteFile(path))
		wantClean(t, path)
		if mebibytes == 1024 {
			testenv.Must(t, os.WriteFile(path+".qcow2", disk.QCOW2(), 0o600))
			judge(t, "qemu-img", "check", path+".qcow2")
			judge(t, "qemu-img", "compare", "-f", "raw", "-F", "qcow2", path, path+".qcow2")
			judge(t, "e2fsck", "-n", "-b", "32768", "-B", "4096", path)
			judge(t, "resize2fs", "-f", path, "20G")
			wantClean(t, path)
		}
	}
}

func TestExt4HoldsManyFilesAndLargeOnes(t *testing.T) {
	path, large := filepath.Join(t.TempDir(), "disk"), strings.Repeat("0123456789abcde\n", 130<<16)
	files := Files{"z/large": []byte(large), "empty": nil}
	for i := range 9000 {
		files[fmt.Sprintf("hosts/%d/node-%d.yaml", i%7, i)] = fmt.Append(nil, i)
	}
	disk, err := Ext4(Ext4Options{Label: "CONFIG", Files: files})
	testenv.Must(t, err)
	testenv.Must(t, disk.WriteFile(path))
	wantClean(t, path)
	for name, want := range map[string]string{"z/large": large, "hosts/4/node-8999.yaml": "8999"} {
		if got := judge(t, "debugfs", "-R", "cat "+name, path); !strings.HasSuffix(got, "\n"+want) {
			t.Errorf("%s has other content", name)
		}
	}
	_, err = Ext4(Ext4Options{Size: MinExt4Size, Files: Files{"large": []byte(large)}})
	testenv.WantError(t, err, "the files do not fit")
}
