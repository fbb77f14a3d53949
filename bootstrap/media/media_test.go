package media

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/routerd-iso/routerd-iso/bootstrap/testenv"
)

var seedFiles = map[string]string{
	"user-data":                       "#cloud-config\n" + strings.Repeat("# padding\n", 2000),
	"meta-data":                       "instance-id: a\n",
	"network-config":                  "version: 2\n",
	"vendor-data":                     "",
	"openstack/latest/meta_data.json": "{}",
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// build runs a shell script that makes "disk" from the folder "tree".
func build(t testing.TB, script string, programs ...string) []byte {
	t.Helper()
	for _, program := range programs {
		testenv.Program(t, program)
	}
	dir := t.TempDir()
	for name, content := range seedFiles {
		path := filepath.Join(dir, "tree", name)
		must(t, os.MkdirAll(filepath.Dir(path), 0o755))
		must(t, os.WriteFile(path, []byte(content), 0o644))
	}
	cmd := exec.Command("sh", "-ec", "PATH=$PATH:/usr/sbin:/sbin; "+script)
	cmd.Dir = dir
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", script, err, output)
	}
	image, err := os.ReadFile(filepath.Join(dir, "disk"))
	must(t, err)
	return image
}

func isoWith(t testing.TB, flags string) []byte {
	t.Helper()
	return build(t, "genisoimage -quiet -no-pad -V cidata "+flags+" -o disk tree", "genisoimage")
}

func fatWith(t testing.TB, flags string) []byte {
	t.Helper()
	return build(t, "mkfs.vfat -n CIDATA -C disk "+flags+"; mcopy -s -i disk tree/* ::", "mkfs.vfat", "mcopy")
}

func extWith(t testing.TB, flags string) []byte {
	t.Helper()
	return build(t, "mke2fs -q -L cidata -d tree "+flags, "mke2fs")
}

func wantSeed(t *testing.T, image []byte, kind Type) *FS {
	t.Helper()
	fsys, err := Open(bytes.NewReader(image))
	must(t, err)
	if fsys.Type != kind || !fsys.HasLabel("other", "CIDATA") || fsys.HasLabel("config-2") {
		t.Errorf("volume is %+v, want a %s labelled cidata", fsys.Volume, kind)
	}
	for name, want := range seedFiles {
		if got, err := fs.ReadFile(fsys, name); err != nil || string(got) != want {
			t.Errorf("%s: read %d bytes, want %d: %v", name, len(got), len(want), err)
		}
	}
	if _, err := fs.ReadFile(fsys, "meta-data/absent"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("an absent file gives %v", err)
	}
	return fsys
}

func TestDisksFromOtherTools(t *testing.T) {
	for _, tc := range []struct {
		kind  Type
		make  func(testing.TB, string) []byte
		flags string
	}{
		{ISO9660, isoWith, "-iso-level 3 -R"},
		{ISO9660, isoWith, "-J"},
		{ISO9660, isoWith, "-J -R"},
		{ISO9660, isoWith, "-R -XA"},
		{ISO9660, isoWith, "-iso-level 3"}, // USER_DATA.;1
		{ISO9660, isoWith, "-iso-level 1"}, // USER_DAT.;1
		{FAT, fatWith, "128"},
		{FAT, fatWith, "-F 16 -s 1 4096"},
		{FAT, fatWith, "-F 32 34000"},
		{FAT, fatWith, "-S 4096 2048"},
		{Ext4, extWith, "-t ext4 -b 4096 -O ^has_journal disk 2M"},
		{Ext4, extWith, "-t ext4 -b 1024 -g 256 -N 16 -O ^has_journal,^resize_inode disk 1M"},
		{Ext4, extWith, "-t ext2 -b 1024 disk 1M"},
	} {
		t.Run(string(tc.kind)+" "+tc.flags, func(t *testing.T) { wantSeed(t, tc.make(t, tc.flags), tc.kind) })
	}
}

func TestFSKeepsTheContractOfPackageFS(t *testing.T) {
	seed := wantSeed(t, isoWith(t, "-R"), ISO9660)
	must(t, fstest.TestFS(seed, "openstack/latest/meta_data.json"))
}

func TestGarbledJolietLabelIsIgnored(t *testing.T) {
	image := isoWith(t, "-J")
	copy(image[17*isoSector+40:], "cidata\x00\x00\x00\x00\x00\x00")
	wantSeed(t, image, ISO9660)
}

func TestFATLabelInOnePlace(t *testing.T) {
	image := fatWith(t, "128")
	label := []byte("CIDATA     ")
	t.Run("root directory", func(t *testing.T) {
		wantSeed(t, bytes.Replace(image, label, []byte("NO NAME    "), 1), FAT)
	})
	t.Run("boot sector, lower case", func(t *testing.T) {
		image[bytes.LastIndex(image, label)] = fatDeleted
		wantSeed(t, bytes.Replace(image, label, bytes.ToLower(label), 1), FAT)
	})
}

func TestShortNameNeverStandsForAnotherHost(t *testing.T) {
	fsys := wantSeed(t, build(t, "touch tree/router-01.yaml; genisoimage -quiet -V cidata -o disk tree", "genisoimage"), ISO9660)
	if _, err := fsys.Stat("router-02.yaml"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("router-02.yaml gives %v", err)
	}
}

func TestExtentAndRockRidgeOddities(t *testing.T) {
	long := strings.Repeat("n", 240)
	image := build(t, "ln -s user-data tree/link; echo long >tree/"+long+"; xorriso -as mkisofs -quiet -V cidata -R -o disk tree", "xorriso")
	fsys := wantSeed(t, image, ISO9660)
	offset, size, err := fsys.Extent(long)
	if err != nil || string(image[offset:offset+size]) != "long\n" {
		t.Errorf("extent is %d+%d: %v", offset, size, err)
	}
	if _, err := fsys.Open("link"); !strings.Contains(fmt.Sprint(err), "link or device") {
		t.Errorf("a link gives %v", err)
	}
}

func TestTruncationIsAnError(t *testing.T) {
	for _, image := range [][]byte{isoWith(t, "-J -R"), fatWith(t, "128"), extWith(t, "-t ext2 disk 256k"), exFATFixture(t)} {
		for size := len(image) - 1; size >= 0; size -= len(image)/300 + 1 {
			_, err := Open(bytes.NewReader(image[:size]))
			if unrecognised := size < headSize && errors.Is(err, ErrUnknown); !errors.Is(err, ErrTruncated) && !unrecognised {
				t.Fatalf("%d of %d bytes give %v", size, len(image), err)
			}
		}
	}
}

func TestFolderLoopEnds(t *testing.T) {
	image := isoWith(t, "")
	root := image[16*isoSector+156:]
	copy(image[bytes.LastIndex(image, []byte("LATEST"))-isoRecordHead+2:], root[2:10])
	fsys, err := Open(bytes.NewReader(image))
	must(t, err)
	if err := fs.WalkDir(fsys, ".", func(_ string, _ fs.DirEntry, err error) error { return err }); !errors.Is(err, ErrCorrupt) {
		t.Errorf("walking gives %v", err)
	}
}

func TestDirtyExt4IsLeftToTheKernel(t *testing.T) {
	image := extWith(t, "-t ext2 disk 256k")
	image[1024+96] |= extNeedsRecovery
	if volume, err := Probe(bytes.NewReader(image)); err != nil || volume.Label != "cidata" {
		t.Errorf("Probe gives %+v, %v", volume, err)
	}
	if _, err := Open(bytes.NewReader(image)); !errors.Is(err, errors.ErrUnsupported) {
		t.Errorf("Open gives %v", err)
	}
}
