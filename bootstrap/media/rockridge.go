package media

import (
	"errors"
	"io/fs"
)

// maxContinuations bounds the continuation areas of one record, which can form a loop.
const maxContinuations = 8

// findRockRidge looks for the "SP" field in the root directory's first record.
func findRockRidge(record []byte) (skip int, ok bool) {
	const fields = isoRecordHead + 1
	for _, at := range []int{fields, fields + 14} { // CD-XA puts 14 bytes first
		if sp := record[at:]; int(record[0]) >= at+7 && string(sp[:2]) == "SP" && string(sp[4:6]) == "\xbe\xef" {
			return max(int(sp[6]), at-fields), true
		}
	}
	return 0, false
}

// applyRockRidge gives e the name and type that a record's system use area holds.
func (v *iso) applyRockRidge(e *entry, area []byte) error {
	var name []byte
	for range maxContinuations {
		var next []byte
		for ; len(area) >= 4 && area[2] >= 4 && int(area[2]) <= len(area); area = area[area[2]:] {
			switch kind, body := string(area[:2]), area[4:area[2]]; {
			case kind == "NM" && len(body) > 1:
				name = append(name, body[1:]...)
				e.name = string(name)
			case kind == "PX" && len(body) >= 4:
				e.mode = posixMode(le.Uint32(body), e.IsDir())
			case kind == "ZF":
				e.unreadable = errors.New("it is compressed with zisofs")
			case kind == "CE" && len(body) >= 24:
				next = body
			}
		}
		if next == nil {
			return nil
		}
		size := int64(le.Uint32(next[16:]))
		if v.continuations++; size > isoSector || v.continuations > maxEntries {
			break
		}
		var err error
		if area, err = readAt(v.disk, int64(le.Uint32(next))*isoSector+int64(le.Uint32(next[8:])), size); err != nil {
			return err
		}
	}
	return corrupt("a Rock Ridge record does not end")
}

func posixMode(mode uint32, isDir bool) fs.FileMode {
	perm := fs.FileMode(mode) & fs.ModePerm
	switch kind := mode & 0o170000; {
	case isDir:
		return perm | fs.ModeDir
	case kind == 0o100000 || kind == 0:
		return perm
	case kind == 0o120000:
		return perm | fs.ModeSymlink
	}
	return perm | fs.ModeIrregular
}
