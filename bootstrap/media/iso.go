package media

import (
	"io"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
)

const (
	isoSector          = 2048
	isoFirstDescriptor = 16
	isoMaxDescriptors  = 32
	isoRecordHead      = 33 // the bytes of a directory record before its name
)

// naming says which of an ISO's three sets of names is read.
type naming int

const (
	plainNames naming = iota
	jolietNames
	rockRidgeNames
)

type iso struct {
	disk            io.ReaderAt
	primary, joliet []byte // volume descriptors
	naming          naming
	// skip is the number of bytes in front of each record's Rock Ridge fields.
	skip int
	// continuations counts the Rock Ridge continuation areas read so far.
	continuations int
}

func isDescriptor(sector []byte) bool { return string(sector[1:6]) == "CD001" }

// probeISO takes the label from the primary descriptor alone: some writers
// garble Joliet's copy.
func probeISO(r io.ReaderAt) (Volume, format, error) {
	v := &iso{disk: r}
	for i := range int64(isoMaxDescriptors) {
		sector, err := readAt(r, (isoFirstDescriptor+i)*isoSector, isoSector)
		if err != nil && v.primary == nil {
			return Volume{}, nil, err
		}
		if err != nil || !isDescriptor(sector) || sector[0] == 255 {
			break
		}
		switch {
		case sector[0] == 1 && v.primary == nil:
			v.primary = sector
		case sector[0] == 2 && slices.Contains([]string{"%/@", "%/C", "%/E"}, string(sector[88:91])):
			v.joliet = sector
		}
	}
	if v.primary == nil {
		return Volume{}, nil, corrupt("it has no primary volume descriptor")
	}
	return Volume{Type: ISO9660, Label: trimLabel(v.primary[40:72])}, v, nil
}

func (v *iso) size() int64 { return max(int64(le.Uint32(v.primary[80:])), 1) * isoSector }

// root also chooses the names as Linux does: Rock Ridge, else Joliet, else plain.
func (v *iso) root() (*entry, error) {
	if le.Uint16(v.primary[128:]) != isoSector {
		return nil, corrupt("its blocks are not 2048 bytes long")
	}
	root := isoRoot(v.primary)
	first, err := readAt(v.disk, root.start*isoSector, 256)
	if err != nil {
		return nil, err
	}
	if skip, ok := findRockRidge(first); ok {
		v.naming, v.skip = rockRidgeNames, skip
	} else if v.joliet != nil {
		v.naming, root = jolietNames, isoRoot(v.joliet)
	}
	return root, nil
}

func isoRoot(descriptor []byte) *entry {
	root := isoEntry(descriptor[156:])
	root.name, root.mode = ".", modeOf(true)
	return root
}

func isoEntry(record []byte) *entry {
	const isDirectory, hasMoreExtents = 0x02, 0x80
	e := &entry{
		mode:  modeOf(record[25]&isDirectory != 0),
		start: int64(le.Uint32(record[2:])) + int64(record[1]),
		size:  int64(le.Uint32(record[10:])),
	}
	if record[25]&hasMoreExtents != 0 {
		e.unreadable = errTooLarge
	}
	return e
}

func (v *iso) extents(e *entry) ([]extent, error) {
	if e.start*isoSector+e.size > v.size() {
		return nil, corrupt("a file lies outside the volume")
	}
	return []extent{{e.start * isoSector, e.size}}, nil
}

func (v *iso) list(dir *entry) ([]*entry, error) {
	if dir.size > maxDirectorySize || dir.start*isoSector+dir.size > v.size() {
		return nil, corrupt("a folder is too large")
	}
	data, err := readAt(v.disk, dir.start*isoSector, dir.size)
	if err != nil {
		return nil, err
	}
	var entries []*entry
	for sector := range slices.Chunk(data, isoSector) {
		for len(sector) > 0 && sector[0] != 0 {
			n := int(sector[0])
			if n <= isoRecordHead || n > len(sector) || isoRecordHead+int(sector[32]) > n {
				return nil, corrupt("a folder has a malformed record")
			}
			e, err := v.parseRecord(sector[:n])
			if err != nil {
				return nil, err
			}
			entries, sector = append(entries, e), sector[n:]
		}
	}
	return entries, nil
}

func (v *iso) parseRecord(record []byte) (*entry, error) {
	e := isoEntry(record)
	name := record[isoRecordHead : isoRecordHead+int(record[32])]
	switch {
	case len(name) == 1 && name[0] <= 1: // the folder itself, or its parent
		e.name = "."
		return e, nil
	case v.naming == jolietNames:
		e.name = strings.TrimSuffix(decodeUTF16(name, unicode.BigEndian), ";1")
	default:
		e.name = strings.ToLower(strings.TrimSuffix(strings.TrimSuffix(string(name), ";1"), "."))
	}
	if v.naming != rockRidgeNames {
		return e, nil
	}
	// A name of even length is followed by a byte of padding.
	fields := min(isoRecordHead+(len(name)|1)+v.skip, len(record))
	return e, v.applyRockRidge(e, record[fields:])
}

func (v *iso) alike(stored, wanted string) bool {
	if v.naming != plainNames {
		return false
	}
	stored, wanted = mangle(stored), mangle(wanted)
	return stored == wanted || stored == shortName(wanted)
}

func mangle(name string) string { return strings.ReplaceAll(strings.ToLower(name), "-", "_") }

// shortName cuts the fixed names of seeds and config disks to 8.3 characters.
// It leaves other names whole: cut short, one host's file could pass for another's.
func shortName(mangled string) string {
	switch mangled {
	case "user_data", "meta_data", "vendor_data", "network_config", "openstack", "meta_data.json",
		"vendor_data.json", "network_data.json", "router.yaml", "authorized_keys":
		base, extension, _ := strings.Cut(mangled, ".")
		return strings.TrimSuffix(base[:min(len(base), 8)]+"."+extension[:min(len(extension), 3)], ".")
	}
	return mangled
}
