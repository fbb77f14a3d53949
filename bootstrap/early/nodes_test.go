//go:build linux

package early

import (
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

const devnames = "# Device nodes to trigger on-demand module loading.\ntun net/tun c10:200\nodd odd x1:2\nshort\ndisk ../disk b7:1"

func TestStaticNodes(t *testing.T) {
	want := []staticNode{{"/dev/net/tun", unix.S_IFCHR, 10, 200}, {"/dev/disk", unix.S_IFBLK, 7, 1}}
	if got := parseStaticNodes(devnames); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func FuzzStaticNodes(f *testing.F) {
	f.Add(devnames)
	f.Fuzz(func(t *testing.T, text string) {
		for _, node := range parseStaticNodes(text) {
			if !strings.HasPrefix(node.path+"/", "/dev/") || strings.Contains(node.path+"/", "/../") {
				t.Errorf("%q is outside /dev", node.path)
			}
		}
	})
}
