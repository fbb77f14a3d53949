package seed

import (
	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/internal/code"
)

// providerLimits is the most user-data that each provider takes, in bytes before
// any base64 that its own tools add.
var providerLimits = map[string]int{
	"aws":   16384,
	"azure": 65535,
	"oci":   32000 / 4 * 3, // 32,000 bytes for all the metadata, as base64
	"pve":   1 << 20,
}

// CheckSize reports user-data that a provider would refuse as too large.
func CheckSize(provider string, data []byte) diag.List {
	if limit, ok := providerLimits[provider]; ok && len(data) > limit {
		return diag.List{diag.Errorf(code.TooLarge, "the user-data has %d bytes, and %s takes %d", len(data), provider, limit).
			WithHint("move files into the config bundle")}
	}
	return nil
}
