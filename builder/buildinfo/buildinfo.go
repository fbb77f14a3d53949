// Package buildinfo says which release of routerd-iso is running.
package buildinfo

import "runtime/debug"

// version is set by the Makefile, with the linker's -X flag.
var version string

// Version returns the release's name, or "devel" for a build that has none.
func Version() string {
	if version != "" {
		return version
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "devel"
}
