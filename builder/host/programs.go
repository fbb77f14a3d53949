// Package host knows what routerd-iso needs of the machine that it runs on.
package host

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/routerd-iso/routerd-iso/builder/digest"
	"github.com/routerd-iso/routerd-iso/builder/proc"
)

// program is something that we run, and the Debian or Ubuntu package that has it.
type program struct {
	name, pkg, versionFlag string
	// purpose is empty if every build needs it.
	purpose string
}

var programs = []program{
	{name: "apt-get", pkg: "apt", versionFlag: "--version"},
	{name: "gpgv", pkg: "gpgv", versionFlag: "--version", purpose: "checking an archive's signature, before apt 3"},
	{name: "dpkg-deb", pkg: "dpkg", versionFlag: "--version"},
	{name: "mmdebstrap", pkg: "mmdebstrap", versionFlag: "--version"},
	{name: "mksquashfs", pkg: "squashfs-tools", versionFlag: "-version"},
	{name: "xorriso", pkg: "xorriso", versionFlag: "-version"},
	{name: "debootstrap", pkg: "debootstrap", versionFlag: "--version", purpose: "--engine debootstrap"},
	{name: "qemu-img", pkg: "qemu-utils", versionFlag: "--version", purpose: "--format qcow2 and vmdk"},
	{name: "qemu-system-x86_64", pkg: "qemu-system-x86", versionFlag: "--version", purpose: "run"},
}

func lookup(name string) program {
	if i := slices.IndexFunc(programs, func(p program) bool { return p.name == name }); i >= 0 {
		return programs[i]
	}
	return program{name: name, pkg: name, versionFlag: "--version"}
}

func installCommand(packages ...string) string {
	return "sudo apt-get install --no-install-recommends " + strings.Join(packages, " ")
}

// Require returns one error for all the programs that are missing.
func Require(names ...string) error {
	var missing, packages []string
	for _, name := range names {
		if _, err := proc.Find(name); err != nil {
			missing, packages = append(missing, name), append(packages, lookup(name).pkg)
		}
	}
	if len(missing) > 0 {
		return fmt.Errorf("cannot find %s; run: %s", strings.Join(missing, ", "), installCommand(packages...))
	}
	return nil
}

// Sums returns the digest of each program's file.
func Sums(names ...string) (map[string]digest.Sum, error) {
	sums := map[string]digest.Sum{}
	for _, name := range names {
		path, err := proc.Find(name)
		if err != nil {
			return nil, err
		}
		if sums[name], err = digest.File(path); err != nil {
			return nil, err
		}
	}
	return sums, nil
}

var versionNumber = regexp.MustCompile(`\d+\.\d+[\w.+~-]*`)

// Versions returns the version of each program.
func Versions(ctx context.Context, names ...string) (map[string]string, error) {
	found := make([]string, len(names))
	group, ctx := errgroup.WithContext(ctx)
	for i, name := range names {
		group.Go(func() (err error) {
			found[i], err = version(ctx, lookup(name))
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	versions := map[string]string{}
	for i, name := range names {
		versions[name] = found[i]
	}
	return versions, nil
}

func version(ctx context.Context, p program) (string, error) {
	var stderr strings.Builder
	cmd := proc.Command(ctx, p.name, p.versionFlag)
	cmd.Stderr = &stderr
	out, err := proc.Output(cmd)
	if number := versionNumber.FindString(string(out) + stderr.String()); number != "" || err == nil {
		return number, nil
	}
	return "", err
}
