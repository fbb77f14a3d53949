package vm

import (
	"fmt"
	"os"
	"path/filepath"
)

// ovmfDir is where Debian and Ubuntu install the package ovmf.
const ovmfDir = "/usr/share/OVMF"

func firmwareArgs(firmware Firmware) ([]string, error) {
	var args []string
	suffix := "_4M.fd"
	switch firmware {
	case BIOS:
		return nil, nil
	case Secure:
		suffix = "_4M.ms.fd"
		args = []string{"-machine", "smm=on", "-global", "driver=cfi.pflash01,property=secure,value=on"}
	case UEFI:
	}
	code, vars := filepath.Join(ovmfDir, "OVMF_CODE"+suffix), filepath.Join(ovmfDir, "OVMF_VARS"+suffix)
	if _, err := os.Stat(code); err != nil {
		return nil, fmt.Errorf("cannot find the UEFI firmware %s: run 'sudo apt-get install ovmf'", code)
	}
	return append(args,
		"-drive", "if=pflash,unit=0,format=raw,readonly=on,file="+code,
		"-drive", "if=pflash,unit=1,format=raw,snapshot=on,file="+vars,
	), nil
}
