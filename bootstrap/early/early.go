// Package early is what happens between the kernel and systemd. It stands in for
// casper, live-boot and initramfs-tools, so every distribution starts the same way.
package early

import (
	"path"
	"strings"

	"github.com/routerd-iso/routerd-iso/internal/medium"
)

// The kernel arguments that routerd-init reads.
const (
	// IDArg names the build whose medium to boot from.
	IDArg = medium.IDArg
	// ToRAMArg copies the medium into RAM, so that it can be removed. That is the default
	// for a USB stick where memory allows, unless it is given as routerd.toram=0.
	ToRAMArg = "routerd.toram"
)

// ModuleDir is where the initramfs has its kernel modules.
const ModuleDir = "/routerd-modules"

// Filesystems returns the drivers without which nothing can be mounted.
func Filesystems() []string { return []string{"isofs", "loop", "squashfs", "overlay", "dm_verity"} }

// Layers returns the file names of the layers on the medium, the lowest first.
// The payload may be absent.
func Layers() []string { return []string{"base.squashfs", "payload.squashfs", "overlay.squashfs"} }

// ModuleName returns the name of the module in a file such as "kernel/a/b-c.ko.zst".
func ModuleName(file string) string {
	name, _, _ := strings.Cut(path.Base(file), ".ko")
	return strings.ReplaceAll(name, "-", "_")
}

// ParseDeps reads modules.dep. It maps each module's name to its file, followed
// by all the files that it needs, the most basic last.
func ParseDeps(text string) map[string][]string {
	deps := map[string][]string{}
	for line := range strings.Lines(text) {
		if file, needs, ok := strings.Cut(line, ":"); ok {
			deps[ModuleName(file)] = append([]string{file}, strings.Fields(needs)...)
		}
	}
	return deps
}
