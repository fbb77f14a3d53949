// Package isojudge lets tests read an ISO with kdomanski/iso9660, which shares no code with our writers or reader.
package isojudge

import (
	"io"
	"path"
	"slices"
	"testing"

	"github.com/kdomanski/iso9660"

	"github.com/routerd-iso/routerd-iso/bootstrap/testenv"
	"github.com/routerd-iso/routerd-iso/builder/digest"
)

const sectorSize = 2048

// Files has the sum of each file, under a pattern of its Rock Ridge path. In a folder of more than
// one sector the names are "*": the library reads each sector into the buffer that holds the last one's names.
type Files map[string][]digest.Sum

// Has reports whether a file of that path and content was read.
func (f Files) Has(name string, sum digest.Sum) bool {
	for pattern, sums := range f {
		if matches, _ := path.Match(pattern, name); matches && slices.Contains(sums, sum) {
			return true
		}
	}
	return false
}

// Read returns an ISO's label and files.
func Read(t testing.TB, iso io.ReaderAt) (label string, files Files) {
	t.Helper()
	image, err := iso9660.OpenImage(iso)
	testenv.Must(t, err)
	label, err = image.Label()
	testenv.Must(t, err)
	root, err := image.RootDir()
	testenv.Must(t, err)
	files = Files{}
	files.add(t, root, "")
	return label, files
}

func (f Files) add(t testing.TB, folder *iso9660.File, prefix string) {
	children, err := folder.GetChildren()
	testenv.Must(t, err)
	for _, child := range children {
		name := path.Join(prefix, "*")
		if folder.Size() <= sectorSize {
			name = path.Join(prefix, child.Name())
		}
		if child.IsDir() {
			f.add(t, child, name)
			continue
		}
		sum, err := digest.Reader(child.Reader())
		testenv.Must(t, err)
		f[name] = append(f[name], sum)
	}
}
