package spec

import (
	"errors"
	"io/fs"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/early"
	"github.com/routerd-iso/routerd-iso/bootstrap/imageinfo"
	"github.com/routerd-iso/routerd-iso/bootstrap/routerconfig"
	"github.com/routerd-iso/routerd-iso/bootstrap/yamldoc"
	"github.com/routerd-iso/routerd-iso/builder/digest"
	"github.com/routerd-iso/routerd-iso/builder/distro"
	"github.com/routerd-iso/routerd-iso/builder/lock"
	"github.com/routerd-iso/routerd-iso/builder/rootfs"
	"github.com/routerd-iso/routerd-iso/builder/sign"
	"github.com/routerd-iso/routerd-iso/internal/code"
)

// maxKernelArgs leaves room for our own arguments in the kernel's 2,048 bytes.
const maxKernelArgs = 1500

var (
	safeName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._+~-]{0,63}$`)
	userName = regexp.MustCompile(`^[a-z_][a-z0-9_-]{0,31}$`)
)

// key is the path to a value in the file.
type key []any

// name is what a message calls the value.
func (k key) name() any {
	if field, ok := k[len(k)-1].(string); ok {
		return field
	} else if k[0] == "packages" {
		return "package"
	}
	return k[0]
}

type checker struct {
	*Spec
	problems diag.List
}

// Check returns everything that is wrong with the spec and the files that it names.
func (s *Spec) Check() diag.List {
	c := &checker{Spec: s}
	if s.Version != Version {
		c.invalidf(key{"version"}, "version %d is not one that this release reads; it reads version %d", s.Version, Version)
		return c.problems
	}
	c.checkNames()
	c.checkMirrors()
	c.checkPackages()
	c.checkRepositories()
	c.checkFeatures()
	c.checkPayload()
	c.checkFiles()
	c.checkKernelArgs()
	return c.problems
}

func (c *checker) add(at key, p diag.Problem) {
	// A value that the file does not have came from a flag.
	if c.doc != nil && yamldoc.Get(c.doc.Root, at[0]) != nil {
		p = c.doc.At(p, at...)
	}
	c.problems = append(c.problems, p)
}

func (c *checker) invalidf(at key, format string, args ...any) {
	c.add(at, diag.Errorf(code.SpecInvalid, format, args...))
}

func (c *checker) oneOf(at key, value string, choices ...string) {
	if !slices.Contains(choices, value) {
		c.add(at, diag.Errorf(code.SpecInvalid, "%s cannot be %q", at[0], value).WithHint("%s", yamldoc.SuggestHint(value, choices)))
	}
}

func (c *checker) checkNames() {
	const rule = "must be up to 64 letters, digits and ._+~-, as it goes into a file name"
	if !safeName.MatchString(c.Name) {
		c.invalidf(key{"name"}, "name "+rule)
	}
	if c.Release != "" && !safeName.MatchString(c.Release) {
		c.invalidf(key{"release"}, "release "+rule)
	}
	if !userName.MatchString(c.LoginUser) {
		c.invalidf(key{"login_user"}, "login_user must be up to 32 lower-case letters, digits, _ and -, and start with a letter")
	}
	if c.Console != "" {
		c.oneOf(key{"console"}, c.Console, imageinfo.ConsoleAutologin, imageinfo.ConsoleLocked)
	}
	if c.Hardware != "" {
		c.oneOf(key{"hardware"}, c.Hardware, "any", "virtual")
	}
	if c.OverlayModes != "" {
		c.oneOf(key{"overlay_modes"}, c.OverlayModes, "host", "fixed")
	}
	c.oneOf(key{"engine"}, c.Engine, string(rootfs.Mmdebstrap), string(rootfs.Debootstrap))
	for i, group := range c.Keep {
		c.oneOf(key{"keep", i}, group, rootfs.Groups()...)
	}
}

func (c *checker) checkMirrors() {
	c.checkMirror(key{"mirror"}, c.Mirror)
	c.checkMirror(key{"security_mirror"}, c.SecurityMirror)
	c.checkMirror(key{"node_mirror"}, c.NodeMirror)
	for i, mirror := range c.FallbackMirrors {
		c.checkMirror(key{"fallback_mirrors", i}, mirror)
	}
	if u, err := url.Parse(c.NodeMirror); err == nil && u.User != nil {
		c.invalidf(key{"node_mirror"}, "node_mirror must hold no password, as anyone with the image can read it")
	}
}

func (c *checker) checkMirror(at key, mirror string) {
	if mirror == "" {
		return
	}
	u, err := url.Parse(mirror)
	if err != nil || !slices.Contains([]string{"http", "https", "file"}, u.Scheme) || strings.ContainsFunc(mirror, unicode.IsSpace) || strings.ContainsAny(mirror, `#?"`) {
		c.invalidf(at, "%s must be an http, https or file URL, with no space or query", at.name())
	}
}

func (c *checker) checkPackages() {
	sel, err := c.Selection()
	if err != nil {
		at := "distro"
		if c.Suite != "" {
			at = "suite"
		}
		if _, err := distro.Find(c.Distro, c.Suite, ""); err == nil {
			at = "arch"
		}
		c.invalidf(key{at}, "%v", err)
	}
	if !lock.ValidName(c.Kernel) {
		c.invalidf(key{"kernel"}, "kernel must be default, none or a package name")
	}
	for _, list := range c.Packages.lists() {
		for i, name := range list.names {
			switch at := (key{"packages", list.key, i}); {
			case list.key == "add" && isDeb(name):
				c.checkDeb(at, name)
			case !lock.ValidName(name):
				c.invalidf(at, "%q is not a package name; write one lower-case name an item, without a version", name)
			case list.key == "remove" && slices.Contains(sel.Required(), name):
				c.invalidf(at, "cannot remove %s: the image does not work without it", name)
			case list.key == "add" && slices.Contains(c.Packages.Remove, name):
				c.invalidf(at, "%s is both added and removed", name)
			}
		}
	}
}

func (c *checker) checkPayload() {
	switch _, ok := digest.Parse(c.PayloadSHA256); {
	case c.PayloadSHA256 != "" && !ok:
		c.invalidf(key{"payload_sha256"}, "payload_sha256 must be 64 hexadecimal digits")
	case !IsURL(c.Payload):
		c.checkPath(key{"payload"}, c.Payload)
	case !strings.HasPrefix(c.Payload, "http://") && !strings.HasPrefix(c.Payload, "https://"):
		c.invalidf(key{"payload"}, "payload must be a path, or an http or https URL")
	case !ok:
		c.invalidf(key{"payload"}, "a payload from a URL needs its SHA-256; set payload_sha256, or pass --payload-sha256")
	}
}

// checkPath returns nil if path is empty or missing.
func (c *checker) checkPath(at key, path string) fs.FileInfo {
	if path == "" {
		return nil
	}
	info, err := os.Stat(path)
	if err != nil {
		c.add(at, diag.Errorf(code.SpecFileMissing, "cannot read the %s %s: %v", at.name(), path, errors.Unwrap(err)))
	}
	return info
}

func (c *checker) checkFiles() {
	c.checkPath(key{"keyring"}, c.Keyring)
	for i, dir := range c.Overlay {
		if info := c.checkPath(key{"overlay", i}, dir); dir == "" || info != nil && !info.IsDir() {
			c.invalidf(key{"overlay", i}, "the overlay %q is not a folder", dir)
		}
	}
	for i, path := range c.TrustedKeys {
		if _, err := sign.LoadPublicKey(path); err != nil {
			c.invalidf(key{"trusted_keys", i}, "%v", err)
		}
	}
	if c.RequireSignature && len(c.TrustedKeys) == 0 {
		c.invalidf(key{"require_signature"}, "require_signature needs trusted_keys, or no node could ever fetch a config")
	}
	if c.checkPath(key{"default_config"}, c.DefaultConfig) != nil {
		if data, err := c.ReadDefaultConfig(); err != nil {
			c.invalidf(key{"default_config"}, "%v", err)
		} else {
			c.problems = append(c.problems, routerconfig.Check(c.DefaultConfig, data)...)
		}
	}
}

// ReadDefaultConfig returns the content of default_config, or nil if there is none.
func (s *Spec) ReadDefaultConfig() ([]byte, error) {
	if s.DefaultConfig == "" {
		return nil, nil
	}
	return yamldoc.ReadFile(s.DefaultConfig, yamldoc.Options{MaxSize: 64 << 20})
}

func (c *checker) checkKernelArgs() {
	for i, arg := range c.KernelArgs {
		name, _, _ := strings.Cut(arg, "=")
		switch at := (key{"kernel_args", i}); {
		case arg == "" || strings.ContainsFunc(arg, func(r rune) bool { return r <= ' ' || r > '~' || strings.ContainsRune(`"'\`, r) }):
			// GRUB would hand the kernel an escaped form of these.
			c.invalidf(at, "a kernel argument must be printable ASCII with no space, quote or backslash; write one argument an item")
		case name == early.IDArg || name == imageinfo.ConsoleArg:
			c.invalidf(at, "the build sets %s itself", name)
		}
	}
	if len(strings.Join(c.KernelArgs, " ")) > maxKernelArgs {
		c.invalidf(key{"kernel_args"}, "kernel_args is longer than %d bytes", maxKernelArgs)
	}
}
