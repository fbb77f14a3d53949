package source

import (
	"io/fs"
	"strings"
)

// Kernel arguments that steer the search for a seed.
const (
	ProviderArg    = "routerd.provider"
	MetadataURLArg = "routerd.metadata_url"
)

const (
	azureAssetTag = "7783-7084-3265-9085-8269-3286-77"
	ociAssetTag   = "OracleCloud.com"
	awsVendor     = "Amazon EC2"
)

// Platform is what the firmware and the boot loader say about a machine.
type Platform struct {
	// DMI holds one file a field, as /sys/class/dmi/id does. It may be nil.
	DMI fs.FS
	// Cmdline is the kernel command line.
	Cmdline string
}

// Arg returns the value of the last kernel argument called name.
func (p Platform) Arg(name string) string {
	found, quoted := "", false
	words := strings.FieldsFunc(p.Cmdline, func(r rune) bool {
		quoted = quoted != (r == '"')
		return !quoted && (r == ' ' || r == '\t' || r == '\n')
	})
	for _, word := range words {
		if value, ok := strings.CutPrefix(strings.ReplaceAll(word, `"`, ""), name+"="); ok {
			found = value
		}
	}
	return found
}

func (p Platform) dmi(field string) string {
	if p.DMI == nil {
		return ""
	}
	value, _ := fs.ReadFile(p.DMI, field) // An unreadable field says nothing.
	return strings.TrimSpace(string(value))
}

// Cloud returns the cloud that the kernel command line or DMI names, or None.
// A UUID that starts with "ec2" is no evidence: one in 2,048 does so by chance.
func (p Platform) Cloud() Provider {
	if named := p.named(); named != "" {
		if named.isCloud() {
			return named
		}
		return None
	}
	switch tag := p.dmi("chassis_asset_tag"); {
	case tag == azureAssetTag:
		return Azure
	case tag == ociAssetTag:
		return OCI
	case tag == awsVendor, p.dmi("sys_vendor") == awsVendor, p.dmi("bios_vendor") == awsVendor,
		p.dmi("sys_vendor") == "Xen" && strings.HasSuffix(p.dmi("bios_version"), ".amazon"):
		return AWS
	}
	return None
}

func (p Platform) named() Provider { return Provider(strings.ToLower(p.Arg(ProviderArg))) }
