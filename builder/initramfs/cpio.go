package initramfs

import (
	"fmt"
	"path"
	"strings"
	"syscall"
	"time"
)

// cpio builds a "newc" archive. The small libraries for it cannot write device
// numbers, and the kernel needs /dev/console.
type cpio struct {
	time    time.Time
	data    []byte
	entries int
	dirs    map[string]bool
}

func (c *cpio) file(name string, perm uint32, content []byte) {
	c.add(name, syscall.S_IFREG|perm, 0, 0, content)
}

func (c *cpio) device(name string, major, minor int) {
	c.add(name, syscall.S_IFCHR|0o600, major, minor, nil)
}

func (c *cpio) finish() []byte {
	c.add("TRAILER!!!", 0, 0, 0, nil)
	return c.data
}

func (c *cpio) add(name string, mode uint32, major, minor int, content []byte) {
	name = strings.TrimPrefix(name, "/")
	if dir := path.Dir(name); dir != "." && !c.dirs[dir] {
		if c.dirs == nil {
			c.dirs = map[string]bool{}
		}
		c.dirs[dir] = true
		c.add(dir, syscall.S_IFDIR|0o755, 0, 0, nil)
	}
	c.header(name, mode, major, minor, len(content))
	c.padded(content)
}

func (c *cpio) header(name string, mode uint32, major, minor, size int) {
	c.entries++
	c.data = append(c.data, "070701"...)
	// inode, mode, owner, group, links, time, size, device, special device, name size, checksum
	for _, field := range []int{c.entries, int(mode), 0, 0, 1, int(c.time.Unix()), size, 0, 0, major, minor, len(name) + 1, 0} {
		c.data = fmt.Appendf(c.data, "%08X", field)
	}
	c.padded([]byte(name + "\x00"))
}

func (c *cpio) padded(data []byte) {
	c.data = append(c.data, data...)
	c.data = append(c.data, make([]byte, -len(c.data)&3)...)
}
