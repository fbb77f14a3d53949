package mkfs

import "slices"

func appendField(fields []byte, kind string, body []byte) []byte {
	return append(append(append(fields, kind...), byte(4+len(body)), 1), body...)
}

// posixFields gives a file its mode, its owner (root) and its time.
func posixFields(n *node) []byte {
	const hasModifyTime = 0x02
	mode, links := 0o100400, 1
	if n.isDir {
		// One link means "not counted" to find(1), and suits a folder too.
		mode = 0o040500
	}
	fields := appendField(nil, "PX", both32(both32(both32(both32(nil, mode), links), 0), 0))
	return appendField(fields, "TF", appendDate([]byte{hasModifyTime}))
}

// rootFields announces Rock Ridge in the root's first record. The extension's
// name does not fit there, so the record points to it.
func rootFields(posix []byte, extension span) []byte {
	fields := slices.Concat(appendField(nil, "SP", []byte{0xBE, 0xEF, 0}), posix)
	return appendField(fields, "CE", both32(both32(both32(nil, extension.sector), 0), extension.size))
}

func rockRidgeExtension() []byte {
	const (
		id          = "RRIP_1991A"
		description = "POSIX FILE NAMES AND MODES"
		source      = "ROCK RIDGE INTERCHANGE PROTOCOL"
	)
	return appendField(nil, "ER", append([]byte{byte(len(id)), byte(len(description)), byte(len(source)), 1}, id+description+source...))
}
