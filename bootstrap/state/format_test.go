package state

import (
	"bytes"
	"os"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/routerd-iso/routerd-iso/bootstrap/media"
	"github.com/routerd-iso/routerd-iso/bootstrap/testenv"
)

func TestFormat1StillOpens(t *testing.T) {
	packed, err := os.ReadFile(testenv.Path(t, "testdata", "formats", "state-1.img.zst"))
	must(t, err)
	image, err := zstd.DecodeTo(nil, packed)
	must(t, err)
	disk, err := media.Open(bytes.NewReader(image))
	must(t, err)
	got, problems := Read(disk)
	same(t, "", codes(problems...))
	same(t, node("a"), got)

	dir := t.TempDir()
	must(t, os.CopyFS(dir, disk))
	d, err := Open(dir)
	must(t, err)
	same(t, CodeCloned, codes(d.Claim(node("b").Identity)...))
	same(t, node("b"), readAs(t, dir, ""))
}
