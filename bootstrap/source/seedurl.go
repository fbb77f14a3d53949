package source

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"net/url"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/fetch"
	"github.com/routerd-iso/routerd-iso/bootstrap/userdata"
	"github.com/routerd-iso/routerd-iso/internal/code"
)

// dmiFields maps the names in a seed URL's __dmi.NAME__ to those in sysfs.
var dmiFields = map[string]string{
	"baseboard-asset-tag": "board_asset_tag", "baseboard-manufacturer": "board_vendor", "baseboard-product-name": "board_name",
	"baseboard-serial-number": "board_serial", "baseboard-version": "board_version",
	"bios-release-date": "bios_date", "bios-vendor": "bios_vendor", "bios-version": "bios_version",
	"chassis-asset-tag": "chassis_asset_tag", "chassis-manufacturer": "chassis_vendor",
	"chassis-serial-number": "chassis_serial", "chassis-version": "chassis_version",
	"system-manufacturer": "sys_vendor", "system-product-name": "product_name", "system-serial-number": "product_serial",
	"system-uuid": "product_uuid", "system-version": "product_version",
}

// hints are the settings of "ds=nocloud;s=URL;h=NAME;i=ID".
type hints struct{ seedFrom, hostname, instanceID string }

// hints reads the SMBIOS serial and then the kernel command line; the first to give a setting wins.
func (p Platform) hints() (h hints) {
	for _, ds := range []string{Platform{Cmdline: p.dmi("product_serial")}.Arg("ds"), p.Arg("ds")} {
		// A boot loader may pass on the quotes or backslashes that protected the semicolons.
		settings := strings.Split(strings.ReplaceAll(strings.Trim(ds, "'"), `\;`, ";"), ";")
		if name := strings.ToLower(settings[0]); name != "nocloud" && name != "nocloud-net" {
			continue
		}
		for _, setting := range settings[1:] {
			switch key, value, _ := strings.Cut(setting, "="); key {
			case "s", "seedfrom":
				h.seedFrom = cmp.Or(h.seedFrom, value)
			case "h", "local-hostname":
				h.hostname = cmp.Or(h.hostname, value)
			case "i", "instance-id":
				h.instanceID = cmp.Or(h.instanceID, value)
			}
		}
	}
	return h
}

// followHints adds to the seed what ds=nocloud and meta-data's seedfrom say.
func (p Places) followHints(seed *Seed) Remote {
	h := p.Platform.hints()
	if h != (hints{}) && seed.Provider == None {
		seed.Provider = NoCloud
	}
	seed.Meta.InstanceID = cmp.Or(h.instanceID, seed.Meta.InstanceID)
	seed.setHostname(h.hostname)
	from := p.Platform.expandDMI(cmp.Or(h.seedFrom, seed.Meta.SeedFrom))
	if strings.Contains(from, macVariable) {
		from = strings.ReplaceAll(from, macVariable, p.bootMAC())
	}
	switch dir := strings.TrimPrefix(from, "file://"); {
	case from == "":
	case strings.HasPrefix(from, "http://"), strings.HasPrefix(from, "https://"):
		return seedURL{base: from, local: *seed, client: p.Client}
	case strings.HasPrefix(dir, "/") && p.Root != nil:
		files, _ := fs.Sub(p.Root, cmp.Or(path.Clean(dir)[1:], ".")) // A clean path is a valid one.
		found, _ := candidate{Volume{dir, files}, NoCloud}.read()
		*seed = *seed.completedBy(found)
	default:
		seed.report(diag.Errorf(code.SeedURLInvalid, "cannot read a seed from %s", fetch.Redact(from)).
			WithHint("give an http or https URL, or a folder in the image"))
	}
	return nil
}

// macVariable, in a seed URL, stands for bootMAC.
const macVariable = "__mac__"

// bootMAC returns the address of the card that the node booted through, or else of its
// first card, as in 52-54-00-12-34-56.
func (p Places) bootMAC() string {
	mac := strings.TrimPrefix(p.Platform.Arg("BOOTIF"), "01-")
	if mac == "" && p.Root != nil {
		if cards, _ := fs.Glob(p.Root, "sys/class/net/*/device"); len(cards) > 0 {
			address, _ := fs.ReadFile(p.Root, path.Dir(cards[0])+"/address") // Then the URL leads nowhere, and says so.
			mac = strings.TrimSpace(string(address))
		}
	}
	return url.PathEscape(strings.ToLower(strings.ReplaceAll(mac, ":", "-")))
}

func (p Platform) expandDMI(text string) string {
	for name, field := range dmiFields {
		if variable := "__dmi." + name + "__"; strings.Contains(text, variable) {
			text = strings.ReplaceAll(text, variable, url.PathEscape(p.dmi(field)))
		}
	}
	return text
}

// completedBy returns the seed with what its seedfrom led to. The documents
// there replace the seed's own, while the meta-data only fills gaps.
func (s *Seed) completedBy(other *Seed) *Seed {
	whole := *s
	whole.Problems = slices.Concat(s.Problems, other.Problems)
	whole.Meta.InstanceID = cmp.Or(s.Meta.InstanceID, other.Meta.InstanceID)
	if s.Meta.Hostname == "" {
		whole.Meta.Hostname, whole.Meta.FQDN = other.Meta.Hostname, other.Meta.FQDN
	}
	whole.Meta.AuthorizedKeys = firstFilled(s.Meta.AuthorizedKeys, other.Meta.AuthorizedKeys)
	whole.UserData = firstFilled(other.UserData, s.UserData)
	whole.UserDataLost = other.UserDataLost || s.UserDataLost && len(other.UserData) == 0
	whole.VendorData = firstFilled(other.VendorData, s.VendorData)
	whole.Network = firstFilled(other.Network, s.Network)
	return &whole
}

func firstFilled[T any](first, second []T) []T {
	if len(first) > 0 {
		return first
	}
	return second
}

// seedURL is a NoCloud seed on a web server.
type seedURL struct {
	base   string
	local  Seed
	client *fetch.Client
}

func (u seedURL) Patience() time.Duration { return time.Minute }

func (u seedURL) Read(ctx context.Context) (*Seed, error) {
	var failure error
	get := func(name string, optional bool) (data []byte, present bool) {
		if failure != nil {
			return nil, false
		}
		data, err := u.client.Get(ctx, u.address(name), userdata.MaxEncodedSize)
		if errors.Is(err, fs.ErrNotExist) || optional && errors.Is(err, fs.ErrPermission) {
			return nil, false
		}
		failure = err
		return data, err == nil
	}
	found := new(Seed)
	metaData, hasMetaData := get("meta-data", false)
	userData, hasUserData := get("user-data", false)
	if failure == nil && !hasMetaData && !hasUserData {
		failure = errors.New("it has neither user-data nor meta-data")
	}
	found.UserData = userData
	found.VendorData, _ = get("vendor-data", true)
	found.Network, _ = get("network-config", true)
	if failure != nil {
		if problem := new(diag.Problem); errors.As(failure, problem) {
			failure = errors.New(problem.Message)
		}
		return nil, diag.Errorf(code.MetadataUnavailable, "cannot read the seed at %s: %v", fetch.Redact(u.base), failure)
	}
	found.Meta, found.Problems = userdata.ParseMetaData("meta-data", metaData)
	return u.local.completedBy(found), nil
}

func (u seedURL) address(name string) string {
	switch {
	case strings.Contains(u.base, "%s"):
		return strings.Replace(u.base, "%s", name, 1)
	case strings.Contains(u.base, "?"), strings.HasSuffix(u.base, "/"):
		return u.base + name
	}
	return u.base + "/" + name
}
