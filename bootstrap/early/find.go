//go:build linux

package early

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/routerd-iso/routerd-iso/bootstrap/imageinfo"
	"github.com/routerd-iso/routerd-iso/internal/bootenv"
	"github.com/routerd-iso/routerd-iso/internal/medium"
)

const (
	// complainAfter allows for USB sticks and slow controllers.
	complainAfter = 15 * time.Second
	giveUpAfter   = 3 * time.Minute
	// partitionGrace is how long a disk's partitions get to appear.
	partitionGrace = 2 * time.Second
)

// search looks for the medium that the kernel's arguments ask for.
type search struct {
	sys, dev fs.FS
	// id is the build's, or "" for any.
	id string
	// slot and disk are set if an installed disk's GRUB has chosen the medium.
	slot bootenv.Slot
	disk string
	// saw says what each device holds instead, and failed why it could not be read.
	saw, failed map[string]string
}

func newSearch(sys, dev fs.FS, args []string) *search {
	return &search{
		sys: sys, dev: dev, id: argValue(args, IDArg), slot: bootenv.Slot(argValue(args, bootenv.SlotArg)), disk: argValue(args, bootenv.DiskArg),
		saw: map[string]string{},
	}
}

func (s *search) wait(m *modules) (medium.Place, error) {
	if _, err := os.Stat(medium.NetbootFile); err == nil {
		return medium.Place{Kind: medium.Netboot, Path: medium.NetbootFile}, nil
	}
	var wholeSince time.Time
	complained := false
	for start := time.Now(); ; time.Sleep(min(20*time.Millisecond+time.Since(start)/50, time.Second)) {
		m.probe(s.sys)
		found := s.scan()
		whole := s.mayHavePartitions(found)
		if whole && wholeSince.IsZero() {
			wholeSince = time.Now()
		}
		switch waited := time.Since(start); {
		case found.Kind != "" && (!whole || time.Since(wholeSince) > partitionGrace):
			return found, nil
		case waited > giveUpAfter:
			return found, errors.New(s.notFound(m.loaded))
		case waited > complainAfter && !complained:
			complained = true
			sayf("%s\nstill looking", s.notFound(m.loaded))
		}
	}
}

// scan prefers a partition to its disk: mounting the disk would keep the state
// partition beside it from being mounted.
func (s *search) scan() (found medium.Place) {
	s.failed = map[string]string{}
	entries, _ := fs.ReadDir(s.sys, "class/block") // then there are none to report
	for _, entry := range entries {
		name := entry.Name()
		if s.saw[name] != "" || strings.HasPrefix(name, "loop") || strings.HasPrefix(name, "ram") || strings.HasPrefix(name, "fd") {
			continue
		}
		switch place, saw, err := s.look(name); {
		case err != nil:
			s.failed[name] = err.Error()
		case place.Kind == "":
			s.saw[name] = saw
		case found.Kind == "" || s.mayHavePartitions(found):
			found = place
		}
	}
	return found
}

func (s *search) look(name string) (place medium.Place, saw string, err error) {
	uevent, _ := fs.ReadFile(s.sys, "class/block/"+name+"/uevent")
	isSlot := func(slot bootenv.Slot) bool { return strings.Contains(string(uevent), "PARTNAME="+slot.Name()+"\n") }
	switch {
	case s.slot == "" && (isSlot(bootenv.A) || isSlot(bootenv.B)):
		return place, "a slot of an installed disk, which did not boot", nil
	case s.slot != "" && (!isSlot(s.slot) || s.diskID(name) != s.disk):
		return place, "not the slot that booted", nil
	}
	device, err := s.open(name)
	if err != nil {
		return place, "", err
	}
	defer device.Close()
	if place, saw, err = medium.Look(device, s.id); place.Kind != "" {
		place.Device = name
	}
	if s.slot != "" {
		place.Disk, place.Slot = s.diskOf(name), s.slot
	}
	return place, saw, err
}

type device interface {
	io.ReaderAt
	io.Closer
}

func (s *search) open(name string) (device, error) {
	f, err := s.dev.Open(name)
	if err != nil {
		return nil, err
	}
	return f.(device), nil
}

// diskOf returns the name of the disk that a partition is on.
func (s *search) diskOf(partition string) string {
	dirs, _ := fs.Glob(s.sys, "block/*/"+partition)
	return path.Base(path.Dir(strings.Join(dirs, "")))
}

func (s *search) diskID(partition string) string {
	disk, err := s.open(s.diskOf(partition))
	if err != nil {
		return ""
	}
	defer disk.Close()
	return bootenv.DiskID(disk)
}

func (s *search) mayHavePartitions(found medium.Place) bool {
	_, noPartition := fs.Stat(s.sys, "class/block/"+found.Device+"/partition")
	return found.Kind == medium.Disc && noPartition != nil && !strings.HasPrefix(found.Device, "sr")
}

func (s *search) notFound(drivers []string) string {
	lines := []string{fmt.Sprintf("cannot find the boot medium: looked for ISO 9660 labelled %s with id %q", imageinfo.VolumeLabel, s.id)}
	maps.Copy(s.failed, s.saw)
	for _, name := range slices.Sorted(maps.Keys(s.failed)) {
		lines = append(lines, "  saw "+name+": "+s.failed[name])
	}
	if len(s.failed) == 0 {
		lines = append(lines, "  saw no disk at all")
	}
	lines = append(lines, "  drivers loaded: "+cmp.Or(strings.Join(drivers, " "), "none"),
		"  put the image on a stick or disk, whole or as a file; attach it by IDE, SATA, SCSI, virtio, NVMe or USB")
	return strings.Join(lines, "\n")
}

// passOver gives the other slot one boot, if that holds an image and this is the default.
func passOver(place medium.Place, why error) {
	disk, err := os.OpenFile("/dev/"+place.Disk, os.O_RDWR, 0)
	if err != nil {
		return
	}
	defer disk.Close()
	_ = bootenv.Update(disk, func(env *bootenv.Env) { // Without it the node tries the same again.
		if other := place.Slot.Other(); env.Default == place.Slot && *env.Digest(other) != "" {
			env.Next, env.Tried, env.Seconds, env.Why = other, "", int(time.Hour/time.Second), why.Error()
		} else if env.Tried == place.Slot {
			env.Why = why.Error()
		}
	})
}
