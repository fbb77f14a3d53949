package spec

import (
	"testing"
)

func FuzzSpec(f *testing.F) {
	f.Add(Starter)
	f.Add([]byte("distro: debian\nfeatures: [bfd]\npackages: {only: [jq], add: [a.deb]}\nrepositories: [{name: a, url: 'http://a/', key: k}]\nkernel_args: [a=b]\n"))
	f.Fuzz(func(t *testing.T, data []byte) {
		s, problems := Parse("/nonexistent/image.yaml", data)
		if _, err := s.Selection(); err != nil && !problems.HasErrors() {
			t.Errorf("it passes, and cannot be built: %v", err)
		}
	})
}
