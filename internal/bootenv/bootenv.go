// Package bootenv is the boot order of an installed disk: one sector, which GRUB reads
// and writes as its environment block. A power cut leaves the old sector or the new.
package bootenv

import (
	"cmp"
	"encoding/hex"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"sync"

	"github.com/routerd-iso/routerd-iso/bootstrap/media"
)

// ESPOffset and ESPSize place the EFI partition, on which File is the block.
const (
	ESPOffset = 2 << 20
	ESPSize   = 30 << 20
	File      = "boot/grub/grubenv"

	size      = 512
	signature = "# GRUB Environment Block\n"
)

// The kernel arguments by which an installed disk's GRUB tells routerd-init what it chose.
const (
	SlotArg = "routerd.slot"
	// DiskArg is the disk's DiskID, since another disk may hold the same image.
	DiskArg = "routerd.disk"
	// TrialArg is the number of seconds that an image has to prove itself.
	TrialArg = "routerd.trial"
)

// TrialArgs turn into a restart whatever would otherwise stop the kernel for good.
// GRUB adds them for a trial, and EndTrial undoes them.
const TrialArgs = "panic=10 oops=panic softlockup_panic=1 hung_task_panic=1 nmi_watchdog=panic"

// Slot is one of the two places for an image.
type Slot string

// The slots.
const (
	A Slot = "a"
	B Slot = "b"
)

// Other returns the slot that is not s.
func (s Slot) Other() Slot {
	if s == A {
		return B
	}
	return A
}

// Name returns the name of the slot's partition.
func (s Slot) Name() string { return "routerd-" + string(s) }

// Partition returns the number of the slot's partition.
func (s Slot) Partition() int {
	if s == A {
		return 3
	}
	return 4
}

// Env is the content of the block.
type Env struct {
	// Default is the slot that boots, unless Next is set. GRUB clears Next before it boots that.
	Default, Next Slot
	// Tried is the slot that was last given one boot, until it is proven or forgiven.
	// Why says what was wrong with it, if the node could tell.
	Tried Slot
	Why   string
	// Seconds is how long that boot may take to be proven.
	Seconds int
	// Excused are the codes of the faults that the node had before it, with commas between.
	Excused string
	// A and B are the SHA-256 of the ISO in each slot, or "" while it holds no whole one.
	A, B string
	// Seen is the SHA-256 of the image that the node's order named at the last change of
	// image. An order does not bring that one again.
	Seen string
}

// Digest returns the field of a slot's digest.
func (e *Env) Digest(s Slot) *string {
	if s == A {
		return &e.A
	}
	return &e.B
}

// Encode returns the block. Why is cut to fit.
func (e Env) Encode() []byte {
	text := fmt.Sprintf("%sslot=%s\nnext=%s\ntried=%s\nseconds=%d\nexcused=%s\na=%s\nb=%s\nseen=%s\nwhy=",
		signature, e.Default, e.Next, e.Tried, e.Seconds, e.Excused, e.A, e.B, e.Seen)
	why := strings.Map(func(r rune) rune {
		if r < ' ' || r > '~' || r == '\\' {
			return ' '
		}
		return r
	}, e.Why)
	text += why[:min(len(why), size-len(text)-1)] + "\n"
	return []byte(text + strings.Repeat("#", size-len(text)))
}

// Parse reads a block. One that is damaged means slot a, as it does to GRUB.
func Parse(block []byte) Env {
	values := map[string]string{}
	if text, ok := strings.CutPrefix(string(block), signature); ok {
		for line := range strings.Lines(text) {
			key, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "=")
			values[key] = value
		}
	}
	slot := func(key string) Slot { return map[string]Slot{"a": A, "b": B}[values[key]] }
	short := func(key string) string { return values[key][:min(len(values[key]), 64)] }
	seconds, _ := strconv.ParseUint(values["seconds"], 10, 31)
	return Env{
		Default: cmp.Or(slot("slot"), A), Next: slot("next"), Tried: slot("tried"), Why: values["why"], Seconds: int(seconds),
		Excused: short("excused"), A: short("a"), B: short("b"), Seen: short("seen"),
	}
}

// Read returns the boot order of an installed disk.
func Read(disk io.ReaderAt) (Env, error) {
	env, _, err := read(disk)
	return env, err
}

func read(disk io.ReaderAt) (env Env, offset int64, err error) {
	files, err := media.Open(io.NewSectionReader(disk, ESPOffset, ESPSize))
	var length int64
	if err == nil {
		offset, length, err = files.Extent(File)
	}
	if err == nil && length != size {
		err = fmt.Errorf("%s has %d bytes, not %d", File, length, size)
	}
	block := make([]byte, size)
	if err == nil {
		_, err = disk.ReadAt(block, ESPOffset+offset)
	}
	if err != nil {
		return env, 0, fmt.Errorf("cannot read the boot order: %w", err)
	}
	return Parse(block), ESPOffset + offset, nil
}

var updating sync.Mutex

// Update changes the boot order, which is on the disk when it returns.
func Update(disk *os.File, change func(*Env)) error {
	updating.Lock()
	defer updating.Unlock()
	env, offset, err := read(disk)
	if err != nil {
		return err
	}
	change(&env)
	_, err = disk.WriteAt(env.Encode(), offset)
	if err = cmp.Or(err, disk.Sync()); err != nil {
		return fmt.Errorf("cannot write the boot order: %w", err)
	}
	return nil
}

// DiskID returns the bytes of a GPT disk's GUID in hex, or "".
func DiskID(disk io.ReaderAt) string {
	header := make([]byte, 72)
	if _, err := disk.ReadAt(header, 512); err != nil || string(header[:8]) != "EFI PART" {
		return ""
	}
	return hex.EncodeToString(header[56:])
}
