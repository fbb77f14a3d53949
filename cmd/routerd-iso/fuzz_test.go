//go:build linux

package main

import (
	"testing"

	"github.com/routerd-iso/routerd-iso/builder/disk"
	"github.com/routerd-iso/routerd-iso/builder/image"
	"github.com/routerd-iso/routerd-iso/builder/seed"
)

func FuzzFlagValues(f *testing.F) {
	for _, text := range []string{"2GiB", "512", "30d", "2222:22", "mac=a,dhcp=off", "iso,qcow2"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if size, err := seed.ParseSize(text); err == nil && (size < disk.MinExt4Size || size%(1<<20) != 0) {
			t.Errorf("a disk of %d bytes", size)
		}
		if memory, err := parseMemory(text); err == nil && memory <= 0 {
			t.Errorf("%d MiB of memory", memory)
		}
		if age, ok := parseAge(text); ok && age < 0 {
			t.Errorf("an age of %v", age)
		}
		if formats, err := image.ParseFormats(text); err == nil && len(formats) == 0 && text != "" {
			t.Error("no format, and no error")
		}
		_, badNIC := parseNIC(text)
		if _, badForward := parseForward(text); badNIC == nil && badForward == nil {
			t.Error("it is both a card and a port")
		}
	})
}
