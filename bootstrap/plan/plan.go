// Package plan decides who a node is and which config it runs. It reads disks
// and the network and changes nothing, so the host can ask what a node would do.
package plan

import (
	"context"
	"io/fs"
	"slices"
	"strings"

	"github.com/routerd-iso/routerd-iso/bootstrap/fetch"
	"github.com/routerd-iso/routerd-iso/bootstrap/imageinfo"
	"github.com/routerd-iso/routerd-iso/bootstrap/netconfig"
	"github.com/routerd-iso/routerd-iso/bootstrap/routerconfig"
	"github.com/routerd-iso/routerd-iso/bootstrap/source"
	"github.com/routerd-iso/routerd-iso/bootstrap/status"
	"github.com/routerd-iso/routerd-iso/bootstrap/userdata"
)

// StateLabel is the label of a state disk.
const StateLabel = "ROUTERD_STATE"

// ConfigLabels are the labels of a config disk. The last two are for FAT.
var ConfigLabels = []string{"ROUTERD_CONFIG", "ROUTERD_CON", "ROUTERD"}

// Machine is all that a node decides from, besides its seed.
type Machine struct {
	Image imageinfo.Info
	// DefaultConfig is the image's default_config, or nil.
	DefaultConfig []byte
	// ConfigDisks are best first. Of user-data, keys and config, each comes from the first that has it.
	ConfigDisks []source.Volume
	// State is the state disk's files, or nil.
	State fs.FS
	// NICs are in the order of their buses.
	NICs      []netconfig.NIC
	Validator routerconfig.Validator
	// Client fetches config_url. If it is nil, the URL is taken on trust.
	Client *fetch.Client
	// HostKey is the private Ed25519 host key, which opens an encrypted bundle.
	HostKey []byte
	// AwaitNetwork, if set, is called before the network is first needed.
	AwaitNetwork func(context.Context)
}

// withoutCredentials leaves a plain pointer as it is, whatever its syntax.
func withoutCredentials(ref string) string {
	if strings.Contains(ref, "://") && strings.ContainsAny(ref, "?@") {
		return fetch.Redact(ref)
	}
	return ref
}

// Status returns the account of a node that has this identity and config.
func Status(id *Identity, choice Choice) status.Status {
	s := status.Status{
		Version:            status.Version,
		Provider:           string(id.Provider),
		InstanceID:         id.InstanceID,
		Hostname:           id.Hostname,
		NodeRole:           id.Config.Routerd.NodeRole,
		TransportSecretRef: withoutCredentials(id.Config.Routerd.TransportSecretRef),
		UserData:           id.UserData,
		Config:             choice.Config,
		Problems:           slices.Concat(id.Problems, choice.Problems),
	}
	for _, key := range id.Keys {
		s.SSHKeys = append(s.SSHKeys, userdata.Fingerprint(key))
	}
	s.Result = s.Judge()
	return s
}
