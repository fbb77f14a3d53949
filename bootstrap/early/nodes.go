//go:build linux

package early

import (
	"fmt"
	"os"
	"path"
	"strings"

	"golang.org/x/sys/unix"
)

// staticNode is a device file, such as /dev/ppp, that loads its driver when it is opened.
type staticNode struct {
	path         string
	kind         uint32
	major, minor uint32
}

// parseStaticNodes reads depmod's modules.devname, whose lines are like "tun net/tun c10:200".
func parseStaticNodes(text string) (nodes []staticNode) {
	for line := range strings.Lines(text) {
		var module, name string
		var kind rune
		var node staticNode
		if _, err := fmt.Sscanf(line, "%s %s %c%d:%d", &module, &name, &kind, &node.major, &node.minor); err != nil {
			continue
		}
		node.path = path.Join("/dev", path.Clean("/"+name))
		if node.kind = map[rune]uint32{'c': unix.S_IFCHR, 'b': unix.S_IFBLK}[kind]; node.kind != 0 {
			nodes = append(nodes, node)
		}
	}
	return nodes
}

// makeStaticNodes spares systemd the three units that it would run for this, one after another,
// before udev may start. udev then sets their permissions.
func makeStaticNodes() {
	var kernel unix.Utsname
	_ = unix.Uname(&kernel) // It fails only on a bad address.
	list, _ := os.ReadFile("/lib/modules/" + unix.ByteSliceToString(kernel.Release[:]) + "/modules.devname")
	for _, node := range parseStaticNodes(string(list)) {
		// A driver that is loaded has made its own.
		_ = os.MkdirAll(path.Dir(node.path), 0o755)
		_ = unix.Mknod(node.path, node.kind|0o600, int(unix.Mkdev(node.major, node.minor)))
	}
}
