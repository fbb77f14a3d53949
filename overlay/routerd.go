package overlay

import (
	"bytes"
	"slices"

	"github.com/routerd-iso/routerd-iso/builder/layer"
)

// addForRouterd adds what makes the image a host for routerd. Each folder of with/
// joins routerd to one program, and is added only where the image has both.
func (a *assembler) addForRouterd() {
	if a.Payload == nil {
		return
	}
	a.enable(routerd, "multi-user.target")
	for dir, wanted := range map[string]bool{
		"routerd":    true,
		"chrony":     a.Base.IsDir("etc/chrony"),
		"old-nft":    slices.Contains([]string{"bookworm", "jammy"}, a.Target.Suite),
		"ppp":        a.Base.IsDir("etc/ppp"),
		"strongswan": a.Base.IsDir("etc/swanctl"),
		"bfd":        slices.Contains(a.Features, "bfd"),
	} {
		if wanted {
			a.addEmbedded(files, "with/"+dir, "", a.fileOrScript)
		}
	}
}

// fileOrScript goes by the first line, as embedded files have no mode.
func (a *assembler) fileOrScript(name string, data []byte) {
	f := layer.File{Path: name, Mode: 0o644, Data: data}
	if bytes.HasPrefix(data, []byte("#!")) {
		f.Mode = 0o755
	}
	a.add(f)
}
