package blockdev

import (
	"io/fs"
	"slices"
	"testing"
	"testing/fstest"
	"testing/synctest"
	"time"
)

// changing is a machine whose files come and go with time.
type changing struct {
	start time.Time
	files []timedFile
}

// timedFile exists from one second to another, or for ever if until is 0.
type timedFile struct {
	name, text  string
	from, until int
}

func (c changing) Open(name string) (fs.File, error) {
	now, fsys := int(time.Since(c.start).Seconds()), fstest.MapFS{}
	for _, f := range c.files {
		if now >= f.from && (f.until == 0 || now < f.until) {
			fsys[f.name] = &fstest.MapFile{Data: []byte(f.text + "\n")}
		}
	}
	return fsys.Open(name)
}

func TestSettle(t *testing.T) {
	const usb, scsi = "sys/bus/usb/devices/2-1:1.0/", "sys/bus/scsi/devices/0:0:0:0/"
	stick := timedFile{name: usb + "bInterfaceClass", text: "08"}
	for name, c := range map[string]struct {
		files []timedFile
		wait  int
		late  []string
		stuck bool
	}{
		"no USB":          {},
		"a keyboard":      {files: []timedFile{{name: usb + "bInterfaceClass", text: "03"}}},
		"a slow stick":    {files: []timedFile{stick, {name: usb + "host6/target6:0:0/6:0:0:0/block/sdb/size", from: 4}}, wait: 4},
		"a dead stick":    {files: []timedFile{stick}, wait: 10, late: []string{"USB device 2-1:1.0"}},
		"a slow CD":       {files: []timedFile{{name: scsi + "type", text: "5"}, {name: scsi + "block/sr0/size", from: 2}}, wait: 2},
		"an enclosure":    {files: []timedFile{{name: scsi + "type", text: "13"}}},
		"busy udev":       {files: []timedFile{{name: udevQueueMarker, until: 3}}, wait: 3},
		"udev, and stick": {files: []timedFile{{name: udevQueueMarker, until: 20}, stick}, wait: 30, late: []string{"USB device 2-1:1.0"}},
		"stuck udev":      {files: []timedFile{{name: udevQueueMarker}}, wait: 45, stuck: true},
	} {
		synctest.Test(t, func(t *testing.T) {
			start := time.Now()
			late, stuck := Settle(t.Context(), changing{start, c.files}, Limits{Udev: 45 * time.Second, Storage: 10 * time.Second})
			if waited := int(time.Since(start).Seconds()); waited != c.wait || !slices.Equal(late, c.late) || stuck != c.stuck {
				t.Errorf("%s: waited %d s, and gave up on %v; udev stuck: %v", name, waited, late, stuck)
			}
		})
	}
}
