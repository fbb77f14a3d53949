package early

import (
	"testing"
)

func FuzzModuleDeps(f *testing.F) {
	f.Add("kernel/a-b.ko.zst: kernel/c.ko kernel/d.ko.xz\nkernel/c.ko:\n")
	f.Fuzz(func(t *testing.T, text string) {
		for name, files := range ParseDeps(text) {
			if len(files) == 0 || ModuleName(files[0]) != name {
				t.Errorf("%q has the files %q", name, files)
			}
		}
	})
}
