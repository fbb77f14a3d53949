package slots_test

import (
	"bytes"
	"io"
	"os"
	"os/exec"
	"testing"

	"github.com/routerd-iso/routerd-iso/bootstrap/testenv"
	"github.com/routerd-iso/routerd-iso/internal/bootenv"
	"github.com/routerd-iso/routerd-iso/internal/medium"
	"github.com/routerd-iso/routerd-iso/internal/medium/mediumtest"
	"github.com/routerd-iso/routerd-iso/internal/partition"
	"github.com/routerd-iso/routerd-iso/internal/slots"
)

func TestOtherToolsTakeTheDisk(t *testing.T) {
	disk := mediumtest.Disk(t, mediumtest.ISO(t, "v1", "", nil))
	layout, installed := slots.Read(disk)
	if !installed {
		t.Fatalf("it has %v", partition.List(disk))
	}
	esp, err := io.ReadAll(layout.ESP.Of(disk))
	testenv.Must(t, err)
	dir := testenv.WriteFiles(t, t.TempDir(), map[string]string{"esp": string(esp)})
	for _, argv := range [][]string{
		{"sfdisk", "--verify", disk.Name()}, {"fsck.vfat", "-n", dir + "/esp"},
		{"mcopy", "-i", dir + "/esp", "::" + medium.Menu, dir + "/menu"}, {"grub-script-check", dir + "/menu"},
	} {
		if said, err := exec.Command(testenv.Program(t, argv[0]), argv[1:]...).CombinedOutput(); err != nil {
			t.Errorf("%s: %v\n%s", argv[0], err, said)
		}
	}
	if menu, _ := os.ReadFile(dir + "/menu"); bytes.Contains(menu, []byte("{{")) || !bytes.Contains(menu, []byte("routerd.disk="+bootenv.DiskID(disk)+" ")) {
		t.Errorf("the menu is:\n%s", menu)
	}
}

func TestPlan(t *testing.T) {
	const mebibyte = 1 << 20
	for _, c := range []struct{ disk, image, slot, state int64 }{{8192, 270, 1024, 6111}, {8192, 600, 1200, 5759}, {2048, 270, 815, 385}, {957, 270, 270, 384}} {
		l, err := slots.Plan(c.disk*mebibyte, c.image*mebibyte)
		if err != nil || l.B.Size != c.slot*mebibyte || l.State.Size != c.state*mebibyte {
			t.Errorf("%+v: got %+v, %v", c, l, err)
		}
	}
	_, err := slots.Plan(956*mebibyte, 270*mebibyte)
	testenv.WantError(t, err, "it has 956 MiB, and this image needs 957")
}
