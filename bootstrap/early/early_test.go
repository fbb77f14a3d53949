package early

import (
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/routerd-iso/routerd-iso/bootstrap/testenv"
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

func TestMediumIsFoundByIDAndTheRestAreNamed(t *testing.T) {
	dev := fstest.MapFS{
		"sda": iso("ROUTERD_LIVE", "ABC"), "sda1": iso("ROUTERD_LIVE", "ABC"), "sdb": text(strings.Repeat("x", 1<<16)),
		"sr0": iso("cidata", ""), "sr1": iso("ROUTERD_LIVE", "OLD"),
	}
	sys := fstest.MapFS{"class/block/sda1/partition": text("1"), "class/block/loop0/size": text("0")}
	for name := range dev {
		sys["class/block/"+name+"/size"] = text("1")
	}
	volumes := scan(sys, dev)
	for id, want := range map[string]string{"abc": "sda1", "old": "sr1", "new": ""} {
		if found, _ := pick(volumes, id); found.device != want {
			t.Errorf("id %s: picked %q, want %q", id, found.device, want)
		}
	}
	report := notFound("new", volumes, []string{"ahci"})
	for _, want := range []string{`ROUTERD_LIVE with id "new"`, "sdb: not ISO 9660", `sr0: ISO 9660 labelled "cidata"`, `sr1: another routerd image, with id "old"`, "loaded: ahci"} {
		if !strings.Contains(report, want) {
			t.Errorf("the report lacks %q:\n%s", want, report)
		}
	}
}
