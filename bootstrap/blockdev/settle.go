package blockdev

import (
	"context"
	"io/fs"
	"path"
	"strings"
	"time"
)

// Limits bounds the waits of Settle.
type Limits struct {
	// Udev is for the events that load drivers and name links.
	Udev time.Duration
	// Storage is for disks that have announced themselves but cannot be read yet.
	Storage time.Duration
}

const (
	pollInterval    = 50 * time.Millisecond
	usbMassStorage  = "08"
	scsiDisk        = "0"
	scsiOptical     = "5"
	udevQueueMarker = "run/udev/queue"
)

// Settle waits until every disk of the machine whose root is given can be read.
// It waits only while something is seen to be on its way, and returns the names
// of whatever still is when a limit passes, and whether udev is still busy.
func Settle(ctx context.Context, root fs.FS, limits Limits) (late []string, udevStuck bool) {
	start := time.Now()
	storageEnd := start.Add(limits.Storage)
	for {
		_, err := fs.Stat(root, udevQueueMarker)
		busy := err == nil && time.Since(start) < limits.Udev
		if !busy {
			if late = enumerating(root); len(late) == 0 || time.Now().After(storageEnd) {
				return late, err == nil
			}
		} else if len(late) == 0 {
			// A stick's time starts once udev has loaded its driver.
			storageEnd = time.Now().Add(limits.Storage)
		}
		select {
		case <-ctx.Done():
			return late, false
		case <-time.After(pollInterval):
		}
	}
}

// enumerating names the USB storage interfaces and SCSI disks that have no block device yet.
func enumerating(root fs.FS) []string {
	var names []string
	for _, class := range glob(root, "sys/bus/usb/devices/*/bInterfaceClass") {
		device := path.Dir(class)
		if attribute(root, class) == usbMassStorage && len(glob(root, device+"/host*/target*/*/block/*")) == 0 {
			names = append(names, "USB device "+path.Base(device))
		}
	}
	for _, kind := range glob(root, "sys/bus/scsi/devices/*/type") {
		device := path.Dir(kind)
		if t := attribute(root, kind); (t == scsiDisk || t == scsiOptical) && len(glob(root, device+"/block/*")) == 0 {
			names = append(names, "SCSI device "+path.Base(device))
		}
	}
	return names
}

func glob(root fs.FS, pattern string) []string {
	matches, _ := fs.Glob(root, pattern) // Only a malformed pattern is an error.
	return matches
}

func attribute(root fs.FS, name string) string {
	value, _ := fs.ReadFile(root, name) // A device can vanish at any time.
	return strings.TrimSpace(string(value))
}
