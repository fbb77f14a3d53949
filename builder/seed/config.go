package seed

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/routerd-iso/routerd-iso/bootstrap/bundle"
	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/netconfig"
	"github.com/routerd-iso/routerd-iso/bootstrap/plan"
	"github.com/routerd-iso/routerd-iso/bootstrap/userdata"
	"github.com/routerd-iso/routerd-iso/builder/disk"
	"github.com/routerd-iso/routerd-iso/builder/outfile"
	"github.com/routerd-iso/routerd-iso/builder/pack"
	"github.com/routerd-iso/routerd-iso/internal/code"
	"github.com/routerd-iso/routerd-iso/internal/nodekey"
)

const (
	configLabel    = "ROUTERD_CONFIG"
	configLabelFAT = "ROUTERD_CON"
	keysFile       = "authorized_keys"
)

// configParts are what a node looks for at the top of a config disk.
var configParts = []string{"router.yaml", "router.yml", bundle.SecretsDir, keysFile, nodekey.File, UserDataFile, "routerd"}

// ConfigDisk is the content of a config disk.
type ConfigDisk struct {
	Files disk.Files
	// name is what problems call the source, and leftOut is what it held besides.
	name    string
	isFile  bool
	leftOut []pack.Omission
	// metadata is that of a bundle, or of a folder laid out like one. No disk holds it.
	metadata bundle.Metadata
}

// NewConfigDisk lays out one config and its secrets.
func NewConfigDisk(b *bundle.Bundle) *ConfigDisk {
	c := &ConfigDisk{Files: disk.Files{bundle.ConfigName: b.Config}}
	for _, secret := range b.Secrets {
		c.Files[bundle.SecretsDir+"/"+secret.Name] = secret.Data
	}
	return c
}

// LoadConfigDisk reads a folder laid out like a config disk, such a disk, a
// router.yaml or a bundle.
func LoadConfigDisk(name string) (*ConfigDisk, error) {
	d, err := disk.Open(name, plan.ConfigLabels...)
	if notDisk, ok := errors.AsType[*disk.NotDiskError](err); ok {
		return readConfigFile(name, notDisk.Head)
	} else if err != nil {
		return nil, err
	}
	defer d.Close()
	return readConfigDisk(name, d)
}

func readConfigFile(name string, data []byte) (*ConfigDisk, error) {
	b, err := bundle.Read(data)
	if err != nil {
		return nil, cannotRead(name, err)
	}
	c := NewConfigDisk(b)
	c.name, c.isFile, c.metadata = name, true, b.Metadata
	if len(b.Secrets) == 0 {
		c.leftOut = pack.LeftOut(name, nil)
	}
	return c, nil
}

func readConfigDisk(name string, d *disk.Disk) (c *ConfigDisk, err error) {
	c = &ConfigDisk{name: name}
	// An operator's folder may also hold .git, and a stick anything at all.
	if c.Files, err = disk.ReadFiles(d, configParts...); err != nil {
		return nil, cannotRead(name, err)
	}
	if d.Type != "" {
		return c, nil
	}
	c.leftOut = pack.LeftOut(name, append(slices.Clone(configParts), bundle.MetadataName))
	if b, err := bundle.LoadDir(d); err == nil {
		c.metadata = b.Metadata
	}
	return c, nil
}

// matching returns the files that fit one of the patterns, in order.
func (c *ConfigDisk) matching(patterns ...string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(c.Files)), func(name string) bool {
		// macOS leaves a "._NAME" beside each file that it copies.
		return strings.HasPrefix(path.Base(name), ".") || !slices.ContainsFunc(patterns, func(pattern string) bool {
			ok, _ := path.Match(pattern, name)
			return ok
		})
	})
}

func (c *ConfigDisk) routerConfigs() []string {
	return c.matching("router.yaml", "router.yml", "routerd/router.yaml", "routerd/router.yml", "routerd/hosts/*.yaml", "routerd/hosts/*.yml")
}

func (c *ConfigDisk) keyFiles() []string {
	return c.matching(keysFile, "routerd/"+keysFile, "routerd/hosts/*/"+keysFile)
}

func (c *ConfigDisk) hostKeys() []string {
	return c.matching(nodekey.File, "routerd/"+nodekey.File, "routerd/hosts/*/"+nodekey.File)
}

func (c *ConfigDisk) keys() (keys []string) {
	for _, name := range c.keyFiles() {
		found, _ := userdata.ParseAuthorizedKeys(name, c.Files[name])
		keys = append(keys, found...)
	}
	return keys
}

func (c *ConfigDisk) describe(file string) string {
	if c.isFile {
		return c.name
	}
	return filepath.Join(c.name, file)
}

// Identify adds a hostname and keys, where given, and checks the disk's user-data.
func (c *ConfigDisk) Identify(hostname string, keys []string, allowSecrets bool) diag.List {
	if len(keys) > 0 {
		// A node reads only the first key file that it finds, so each gets them.
		for _, name := range union([]string{keysFile}, c.keyFiles()) {
			old, problems := userdata.ParseAuthorizedKeys(c.describe(name), c.Files[name])
			if c.Files[name] != nil && problems.HasErrors() {
				return problems
			}
			c.Files[name] = []byte(strings.Join(union(old, keys), "\n") + "\n")
		}
	}
	document, problems := userdata.Parse(c.describe(UserDataFile), c.Files[UserDataFile], userdata.Options{Mode: userdata.Seed, AllowSecrets: allowSecrets})
	if hostname == "" || problems.HasErrors() {
		return problems
	}
	if document.Config.Routerd.Pointer.Source() == "" && !c.mayServe(hostname) {
		problems = append(problems, diag.Warningf(code.ConfigMissing, "%s holds no router config for that hostname", c.name).
			WithHint("add router.yaml, or routerd/hosts/HOSTNAME.yaml"))
	}
	var platform userdata.Platform
	if document.Platform != nil {
		platform = *document.Platform
	}
	platform.Hostname = hostname
	var more diag.List
	c.Files[UserDataFile], _, more = userdata.Compose(platform, document, allowSecrets)
	return append(problems, more...)
}

// mayServe reports whether a config is everybody's, the host's own, or that of a MAC.
func (c *ConfigDisk) mayServe(hostname string) bool {
	short, _, _ := strings.Cut(hostname, ".")
	return slices.ContainsFunc(c.routerConfigs(), func(file string) bool {
		name := strings.TrimSuffix(path.Base(file), path.Ext(file))
		_, notMAC := netconfig.ParseMAC(name)
		return path.Dir(file) != "routerd/hosts" || notMAC == nil || strings.EqualFold(name, hostname) || strings.EqualFold(name, short)
	})
}

// Encode returns the disk as an ISO or FAT image.
func (c *ConfigDisk) Encode(format Format) ([]byte, error) {
	switch format {
	case ISO:
		return disk.ISO(configLabel, c.Files)
	case FAT:
		return disk.FAT(configLabelFAT, c.Files)
	}
	return nil, fmt.Errorf("cannot write a config disk as %q", format)
}

// Write writes the disk, which only its owner may read, to path, or to stdout if that is "-".
func (c *ConfigDisk) Write(ctx context.Context, path string, format Format, stdout io.Writer) error {
	if format == Ext4 {
		return writeExt4(ctx, path, stdout, disk.Ext4Options{Label: configLabel, Files: c.Files})
	}
	image, err := c.Encode(format)
	if err != nil {
		return err
	}
	if path != "-" {
		return outfile.WriteBytes(path, image, 0o600)
	}
	_, err = stdout.Write(image)
	return err
}
