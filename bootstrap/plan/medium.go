package plan

import (
	"errors"
	"io/fs"

	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/imageinfo"
	"github.com/routerd-iso/routerd-iso/bootstrap/slot"
	"github.com/routerd-iso/routerd-iso/bootstrap/source"
)

// ReadMedium adds what customize put on the boot medium: a seed to places, and
// a config disk that ranks after those already listed.
func (m *Machine) ReadMedium(medium fs.FS, places *source.Places) diag.List {
	content, err := readSlot(medium)
	if errors.Is(err, slot.ErrEmpty) || errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return diag.List{source.Unreadable("the boot medium", "the embedded seed", err)}
	}
	places.Embedded = content.Seed
	if content.Config != nil {
		m.ConfigDisks = append(m.ConfigDisks, source.Volume{Name: "the boot medium", Files: content.Config})
	}
	return nil
}

func readSlot(medium fs.FS) (slot.Content, error) {
	file, err := medium.Open(imageinfo.MediumSlot)
	if err != nil {
		return slot.Content{}, err
	}
	defer file.Close()
	return slot.Read(file)
}
