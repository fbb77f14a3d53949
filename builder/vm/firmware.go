package vm

import (
	"fmt"
	"os"
)

func (b board) firmwareArgs(firmware Firmware) ([]string, error) {
	var args []string
	suffix := b.uefiSuffix + ".fd"
	switch firmware {
	case BIOS:
		return nil, nil
	case Secure:
		suffix, args = b.uefiSuffix+".ms.fd", append(args, b.secureArgs...)
	case UEFI:
	}
	code, vars := b.uefiFiles+"CODE"+suffix, b.uefiFiles+"VARS"+suffix
	if _, err := os.Stat(code); err != nil {
		return nil, fmt.Errorf("cannot find the UEFI firmware %s: run 'sudo apt-get install %s'", code, b.uefiPkg)
	}
	return append(args,
		"-drive", "if=pflash,unit=0,format=raw,readonly=on,file="+code,
		"-drive", "if=pflash,unit=1,format=raw,snapshot=on,file="+vars,
	), nil
}
