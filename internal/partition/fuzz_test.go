package partition

import (
	"testing"

	"hash/crc32"
	"os"
	"path/filepath"

	"github.com/routerd-iso/routerd-iso/bootstrap/testenv"
)

func FuzzTable(f *testing.F) {
	const size = 128 * Sector
	disk, err := os.Create(filepath.Join(f.TempDir(), "disk"))
	testenv.Must(f, err)
	defer disk.Close()
	testenv.Must(f, Write(disk, size, "id", []Part{{1, 40 * Sector, 8 * Sector, Linux, "a"}}))
	whole, err := os.ReadFile(disk.Name())
	testenv.Must(f, err)
	f.Add(whole[446:512], whole[512:604], whole[1024:1280])
	f.Add(whole[446:512], []byte("no GPT"), []byte(nil))
	f.Fuzz(func(t *testing.T, record, header, entries []byte) {
		data := make([]byte, size)
		copy(data[446:512], record)
		copy(data[512:604], header)
		copy(data[1024:], entries)
		// With wrong checksums nothing else would be read.
		le.PutUint32(data[512+88:], crc32.ChecksumIEEE(data[1024:min(size, 1024+128*uint64(le.Uint32(data[512+80:])))]))
		le.PutUint32(data[512+16:], 0)
		le.PutUint32(data[512+16:], crc32.ChecksumIEEE(data[512:604]))
		_, err := disk.WriteAt(data, 0)
		testenv.Must(t, err)
		for _, p := range List(disk) {
			if p.Number < 1 || p.Offset <= 0 || p.Offset+p.Size <= p.Offset {
				t.Errorf("got %+v", p)
			}
		}
	})
}
