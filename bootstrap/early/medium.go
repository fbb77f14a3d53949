package early

import (
	"cmp"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"time"

	"github.com/routerd-iso/routerd-iso/bootstrap/imageinfo"
)

const (
	// complainAfter allows for USB sticks and slow controllers.
	complainAfter = 15 * time.Second
	giveUpAfter   = 3 * time.Minute
	// partitionGrace is how long a disk's partitions get to appear.
	partitionGrace = 2 * time.Second
)

// volume is what a block device's ISO 9660 descriptor says.
type volume struct {
	device string
	// label is empty if the device holds something else; id is the build's.
	label, id string
	err       error
	// whole is true for a disk that may have partitions.
	whole bool
}

func (v volume) String() string {
	switch {
	case v.err != nil:
		return fmt.Sprintf("%s: %v", v.device, v.err)
	case v.label == "":
		return v.device + ": not ISO 9660"
	case v.label != imageinfo.VolumeLabel:
		return fmt.Sprintf("%s: ISO 9660 labelled %q", v.device, v.label)
	}
	return fmt.Sprintf("%s: another routerd image, with id %q", v.device, v.id)
}

// waitForMedium returns the name of the block device that holds build id, or any
// build if id is empty.
func waitForMedium(id string, m *modules) (string, error) {
	sys, dev := os.DirFS("/sys"), os.DirFS("/dev")
	var wholeSince time.Time
	complained := false
	for start := time.Now(); ; time.Sleep(min(20*time.Millisecond+time.Since(start)/50, time.Second)) {
		m.probe(sys)
		volumes := scan(sys, dev)
		found, ok := pick(volumes, id)
		if ok && found.whole && wholeSince.IsZero() {
			wholeSince = time.Now()
		}
		switch waited := time.Since(start); {
		case ok && (!found.whole || time.Since(wholeSince) > partitionGrace):
			return found.device, nil
		case waited > giveUpAfter:
			return "", fmt.Errorf("%s", notFound(id, volumes, m.loaded))
		case waited > complainAfter && !complained:
			complained = true
			sayf("%s\nstill looking", notFound(id, volumes, m.loaded))
		}
	}
}

// pick prefers a partition to its disk: mounting the disk would keep the state
// partition beside it from being mounted.
func pick(volumes []volume, id string) (found volume, ok bool) {
	for _, v := range volumes {
		if v.label == imageinfo.VolumeLabel && (id == "" || v.id == id) && (!ok || found.whole) {
			found, ok = v, true
		}
	}
	return found, ok
}

func notFound(id string, volumes []volume, drivers []string) string {
	lines := []string{fmt.Sprintf("cannot find the boot medium: looked for ISO 9660 labelled %s with id %q", imageinfo.VolumeLabel, id)}
	for _, v := range volumes {
		lines = append(lines, "  saw "+v.String())
	}
	if len(volumes) == 0 {
		lines = append(lines, "  saw no disk at all")
	}
	lines = append(lines, "  drivers loaded: "+cmp.Or(strings.Join(drivers, " "), "none"),
		"  write the image to the whole stick or disk, unchanged; attach it by IDE, SATA, SCSI, virtio, NVMe or USB")
	return strings.Join(lines, "\n")
}

func scan(sys, dev fs.FS) []volume {
	entries, _ := fs.ReadDir(sys, "class/block") // then there are none to report
	var volumes []volume
	for _, entry := range entries {
		name := entry.Name()
		if strings.HasPrefix(name, "loop") || strings.HasPrefix(name, "ram") || strings.HasPrefix(name, "fd") {
			continue
		}
		_, noPartition := fs.Stat(sys, "class/block/"+name+"/partition")
		v := volume{device: name, whole: noPartition != nil && !strings.HasPrefix(name, "sr")}
		v.label, v.id, v.err = readDescriptor(dev, name)
		volumes = append(volumes, v)
	}
	return volumes
}

// readDescriptor returns the volume and application ids of an ISO 9660 filesystem.
func readDescriptor(dev fs.FS, name string) (label, id string, err error) {
	f, err := dev.Open(name)
	if err != nil {
		return "", "", err
	}
	defer f.Close()
	sector := make([]byte, 2048)
	if r, ok := f.(io.ReaderAt); ok {
		_, err = r.ReadAt(sector, 16*2048)
	}
	if err != nil || string(sector[:6]) != "\x01CD001" {
		return "", "", err
	}
	return strings.TrimRight(string(sector[40:72]), " \x00"), strings.ToLower(strings.TrimRight(string(sector[574:702]), " \x00")), nil
}
