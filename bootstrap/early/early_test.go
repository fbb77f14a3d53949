package early

import (
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/routerd-iso/routerd-iso/bootstrap/testenv"
	"github.com/routerd-iso/routerd-iso/internal/medium"
	"github.com/routerd-iso/routerd-iso/internal/mkfs"
)

func text(s string) *fstest.MapFile { return &fstest.MapFile{Data: []byte(s)} }

func TestProbeLoadsEachDriverOnceAfterItsDependencies(t *testing.T) {
	var inserted []string
	m, err := openModules(fstest.MapFS{
		"modules.dep":   text("k/ahci.ko.zst: k/libahci.ko.zst k/scsi_mod.ko.zst\nk/usb-storage.ko: k/scsi_mod.ko.zst\nk/nvme.ko.xz:\n"),
		"modules.alias": text("alias pci:v*d*bc01sc06i01* ahci\nalias usb:v*d0[0-2]*ic08* usb_storage\nalias pci:v*bc01sc08* nvme\n"),
	}, func(file string) error { inserted = append(inserted, ModuleName(file)); return nil })
	testenv.Must(t, err)
	sys := fstest.MapFS{"bus/pci/devices/1/modalias": text("pci:v8086d2922bc01sc06i01\n"), "bus/pci/devices/2/modalias": text("pci:v1d2bc01sc06i01\n")}
	m.probe(sys)
	sys["bus/usb/devices/1-1:1.0/modalias"] = text("usb:v46F4d0100ic08isc06\n")
	m.probe(sys)
	testenv.Must(t, m.load("squashfs")) // built in
	if want := []string{"scsi_mod", "libahci", "ahci", "usb_storage"}; !slices.Equal(inserted, want) {
		t.Errorf("inserted %v, want %v", inserted, want)
	}
}

func iso(label, id string) *fstest.MapFile {
	data := make([]byte, 17*2048)
	sector := data[16*2048:]
	copy(sector, "\x01CD001")
	copy(sector[40:], label)
	copy(sector[574:], id)
	return &fstest.MapFile{Data: data}
}

func stick(t *testing.T, files mkfs.Files) *fstest.MapFile {
	data, err := mkfs.FAT("STICK", files)
	testenv.Must(t, err)
	return &fstest.MapFile{Data: data}
}

func TestMediumIsFoundByIDAndTheRestAreNamed(t *testing.T) {
	gpt := func(id byte) *fstest.MapFile {
		return &fstest.MapFile{Data: slices.Concat(make([]byte, 512), []byte("EFI PART"), make([]byte, 48), []byte{id}, make([]byte, 1<<16))}
	}
	dev := fstest.MapFS{
		"sda": iso("ROUTERD_LIVE", "ABC"), "sda1": iso("ROUTERD_LIVE", "ABC"), "sdb": text(strings.Repeat("x", 1<<16)),
		"sr0": iso("cidata", ""), "sr1": iso("ROUTERD_LIVE", "OLD"),
		"sdc": stick(t, mkfs.Files{"a.iso": iso("ROUTERD_LIVE", "X").Data, "images/2027/Router.ISO": iso("ROUTERD_LIVE", "FILE").Data, medium.Marker("copy"): nil}),
		"vda": gpt(1), "vda3": iso("ROUTERD_LIVE", "SLOT"), "vdb": gpt(2), "vdb3": iso("ROUTERD_LIVE", "SLOT"), "vdb4": iso("ROUTERD_LIVE", "SLOT"),
	}
	sys := fstest.MapFS{"class/block/sda1/partition": text("1"), "class/block/loop0/size": text("0")}
	for name := range dev {
		sys["class/block/"+name+"/size"] = text("1")
	}
	for name, slot := range map[string]string{"vda3": "a", "vdb3": "a", "vdb4": "b"} {
		sys["class/block/"+name+"/uevent"], sys["block/"+name[:3]+"/"+name+"/size"] = text("PARTNAME=routerd-"+slot+"\n"), text("1")
	}
	secondDisk := " routerd.disk=02" + strings.Repeat("0", 30)
	for args, want := range map[string]string{
		"abc": "disc sda1", "old": "disc sr1", "new": "", "file": "file sdc images/2027/Router.ISO", "copy": "copy sdc",
		"slot": "", "slot routerd.slot=a" + secondDisk: "disc vdb3", "slot routerd.slot=b" + secondDisk: "disc vdb4",
	} {
		found := newSearch(sys, dev, strings.Fields(IDArg+"="+args)).scan()
		if got := strings.TrimSpace(string(found.Kind) + " " + found.Device + " " + found.Path); got != want {
			t.Errorf("%s: found %q, want %q", args, got, want)
		}
	}
	s := newSearch(sys, dev, []string{IDArg + "=new"})
	s.scan()
	report := s.notFound([]string{"ahci"})
	for _, want := range []string{
		`ROUTERD_LIVE with id "new"`, "sdb: not ISO 9660", `sr0: ISO 9660 labelled "cidata"`, `sr1: another routerd image, with id "old"`,
		`sdc: vfat labelled "STICK", without this image`, "vda3: a slot", "loaded: ahci",
	} {
		if !strings.Contains(report, want) {
			t.Errorf("the report lacks %q:\n%s", want, report)
		}
	}
}
