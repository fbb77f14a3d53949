package partition

import (
	"bytes"
	"cmp"
	"fmt"
	"hash/crc32"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/routerd-iso/routerd-iso/bootstrap/testenv"
)

const mebibyte = 1 << 20

func newDisk(t *testing.T, parts ...Part) *os.File {
	disk, err := os.Create(filepath.Join(t.TempDir(), "disk"))
	testenv.Must(t, err)
	t.Cleanup(func() { disk.Close() })
	testenv.Must(t, cmp.Or(disk.Truncate(8*mebibyte), Write(disk, 8*mebibyte, "id", parts)))
	return disk
}

func sfdisk(t *testing.T, disk *os.File, want string) {
	t.Helper()
	said, err := exec.Command(testenv.Program(t, "sfdisk"), "--verify", "--list", "--output", "Start,Sectors,Name", disk.Name()).CombinedOutput()
	if text := strings.Join(strings.Fields(string(said)), " "); err != nil || !strings.HasPrefix(text, "Disk ") || !strings.Contains(text, want) || !strings.Contains(text, "No errors") {
		t.Errorf("want %q and no complaint, got %v:\n%s", want, err, said)
	}
}

func TestOnlyTheLastPartitionGrows(t *testing.T) {
	parts := []Part{{1, mebibyte, mebibyte, EFI, "first"}, {2, 2 * mebibyte, 5 * mebibyte, Linux, "last"}}
	disk := newDisk(t, parts...)
	sfdisk(t, disk, "2048 2048 first 4096 10240 last")
	_, err := disk.WriteAt([]byte("code"), 0)
	testenv.Must(t, cmp.Or(err, disk.Truncate(64*mebibyte+4096)))
	for _, number := range []int{1, 2, 2} {
		_, err := Grow(disk, number)
		testenv.Must(t, err)
	}
	sfdisk(t, disk, "2048 2048 first 4096 124928 last")
	if parts[1].Size = 61 * mebibyte; !slices.Equal(List(disk), parts) {
		t.Errorf("got %v, want %v", List(disk), parts)
	}
	if data, _ := os.ReadFile(disk.Name()); !bytes.HasPrefix(data, []byte("code")) {
		t.Error("the boot code is gone")
	}
}

func TestHeadersCannotClaimTooMuch(t *testing.T) {
	for _, claim := range [][2]uint32{{1<<32 - 1, 128}, {128, 1<<32 - 1}, {128, 0}} {
		for _, at := range []int64{Sector, 8*mebibyte - Sector} {
			disk, header := newDisk(t, Part{1, mebibyte, mebibyte, Linux, "a"}), make([]byte, 92)
			_, err := disk.ReadAt(header, at)
			testenv.Must(t, err)
			le.PutUint32(header[80:], claim[0])
			le.PutUint32(header[84:], claim[1])
			le.PutUint32(header[16:], 0)
			le.PutUint32(header[16:], crc32.ChecksumIEEE(header))
			_, err = disk.WriteAt(header, at)
			testenv.Must(t, err)
			_, err = readGPT(disk)
			testenv.WantError(t, err, fmt.Sprintf("claims %d entries of %d bytes", claim[0], claim[1]))
			if parts := List(disk); len(parts) != 0 {
				t.Errorf("it lists %v", parts)
			}
		}
	}
}
