package host

import (
	"context"
	"os"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/routerd-iso/routerd-iso/builder/distro"
	"github.com/routerd-iso/routerd-iso/builder/guest"
	"github.com/routerd-iso/routerd-iso/builder/proc"
	"github.com/routerd-iso/routerd-iso/builder/progress"
	"github.com/routerd-iso/routerd-iso/builder/rootfs"
	"github.com/routerd-iso/routerd-iso/internal/platform"
)

// neededSpace is what a first build takes in the cache, scratch files included.
const neededSpace = 1500e6

// Check is one thing that Doctor looked at.
type Check struct {
	Name string `json:"name"`
	OK   bool   `json:"ok"`
	// NeededFor is empty if no image can be built without it.
	NeededFor string `json:"needed_for,omitempty"`
	Detail    string `json:"detail"`
	// Package, if set, is the one to install.
	Package string `json:"package,omitempty"`
}

// Report is the state of this host.
type Report struct {
	// OK is true if the default image can be built here.
	OK     bool    `json:"ok"`
	Checks []Check `json:"checks"`
	// Fix installs every missing package.
	Fix string `json:"fix,omitempty"`
}

// Doctor examines this host. It uses no network.
func Doctor(ctx context.Context, cacheDir string) (Report, error) {
	target, err := distro.Find("", "", runtime.GOARCH)
	if err != nil {
		return Report{}, err
	}
	var checks []Check
	for _, p := range programs {
		checks = append(checks, checkProgram(ctx, p))
	}
	checks = append(checks, checkFirmware(), checkDebianKeys(), checkSpace(cacheDir))
	if os.Geteuid() != 0 {
		checks = append(checks, checkProgram(ctx, program{name: "newuidmap", pkg: "uidmap"}))
	}
	if Require("mmdebstrap") == nil {
		checks = append(checks, verdict("namespaces", "the packages can be installed in isolation", rootfs.Check(ctx, rootfs.Mmdebstrap)))
	}
	for _, name := range []string{"routerd-init", "routerd-bootstrap"} {
		f, err := guest.Find("", name, "", target.Arch)
		checks = append(checks, verdict(name, f.Source, err))
	}
	return summarize(checks), ctx.Err()
}

func summarize(checks []Check) Report {
	r := Report{Checks: checks, OK: !slices.ContainsFunc(checks, func(c Check) bool { return !c.OK && c.NeededFor == "" })}
	var packages []string
	for _, c := range checks {
		if c.Package != "" {
			packages = append(packages, c.Package)
		}
	}
	if len(packages) > 0 {
		r.Fix = installCommand(packages...)
	}
	return r
}

func verdict(name, detail string, err error) Check {
	if err != nil {
		detail = err.Error()
	}
	return Check{Name: name, OK: err == nil, Detail: detail}
}

func checkProgram(ctx context.Context, p program) Check {
	path, err := proc.Find(p.name)
	if err != nil {
		return Check{Name: p.name, NeededFor: p.purpose, Detail: "not installed", Package: p.pkg}
	}
	detail := path
	if p.versionFlag != "" {
		detail, err = version(ctx, p)
	}
	c := verdict(p.name, detail, err)
	c.NeededFor = p.purpose
	return c
}

func checkFile(name, pattern, pkg, purpose string) Check {
	if found, _ := filepath.Glob(pattern); len(found) > 0 {
		return Check{Name: name, OK: true, NeededFor: purpose, Detail: found[0]}
	}
	return Check{Name: name, NeededFor: purpose, Detail: "not installed", Package: pkg}
}

func checkFirmware() Check {
	return checkFile("OVMF", "/usr/share/OVMF/OVMF_CODE*.fd", "ovmf", "run --firmware uefi and secure")
}

func checkDebianKeys() Check {
	debian, _ := distro.Find("debian", "", "") // it is in the table
	return checkFile("Debian's keys", debian.KeyringPath, debian.KeyringPackage, "--distro debian")
}

func checkSpace(dir string) Check {
	free, err := platform.FreeSpace(dir)
	for above := dir; err != nil && above != filepath.Dir(above); free, err = platform.FreeSpace(above) {
		above = filepath.Dir(above)
	}
	c := Check{Name: "cache", OK: free >= neededSpace, Detail: progress.Bytes(free) + " free for " + dir}
	if !c.OK {
		c.Detail += ", and a first build needs " + progress.Bytes(neededSpace) + "; run 'routerd-iso cache prune', or pass --cache-dir"
	}
	return c
}
