package seed

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode"

	"github.com/routerd-iso/routerd-iso/bootstrap/bundle"
	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/fetch"
	"github.com/routerd-iso/routerd-iso/bootstrap/media"
	"github.com/routerd-iso/routerd-iso/bootstrap/status"
	"github.com/routerd-iso/routerd-iso/bootstrap/userdata"
	"github.com/routerd-iso/routerd-iso/builder/pack"
)

// Report describes a seed without repeating any document in it.
type Report struct {
	Kind          Kind            `json:"kind"`
	Filesystem    media.Type      `json:"filesystem"`
	Label         string          `json:"label"`
	InstanceID    string          `json:"instance_id"`
	Hostname      string          `json:"hostname"`
	NodeRole      string          `json:"node_role"`
	SSHKeys       []string        `json:"ssh_keys"`
	Config        Pointer         `json:"config"`
	UserData      status.UserData `json:"user_data"`
	NetworkConfig bool            `json:"network_config"`
	// ConfigFiles are the router configs on a config disk.
	ConfigFiles []string `json:"config_files,omitempty"`
	// ConfigVersion is a bundle's.
	ConfigVersion int64     `json:"config_version,omitempty"`
	Problems      diag.List `json:"problems"`
}

// Pointer says where a node's config is. Its URLs have no query or password.
type Pointer struct {
	URL          string `json:"url"`
	SHA256       string `json:"sha256"`
	PublicKey    string `json:"public_key,omitempty"`
	SignatureURL string `json:"signature_url,omitempty"`
	FollowURL    string `json:"follow_url,omitempty"`
}

// Inspect describes any file that Read takes, as a node would read it.
func Inspect(path string) (*Report, error) {
	e, err := Read(path)
	if err != nil {
		return nil, err
	}
	if e.Kind == KindUserData && pack.IsArchive(e.UserData) {
		return inspectBundle(path, e.UserData)
	}
	asNode := userdata.Options{Mode: userdata.Node}
	document, problems := e.parse(UserDataFile, e.UserData, asNode)
	if e.Kind == KindUserData && problems.HasErrors() && document.Config.Hostname == "" {
		return nil, fmt.Errorf("cannot inspect %s: it is neither a disk nor valid user-data: %w", path, problems)
	}
	vendor, vendorProblems := e.parse(vendorDataFile, e.VendorData, asNode)
	config := document.Over(vendor)
	pointer := config.Routerd.Pointer
	r := &Report{
		Kind: e.Kind, Filesystem: e.Volume.Type, Label: e.Volume.Label, InstanceID: e.Meta.InstanceID,
		Hostname: cmp.Or(config.Hostname, e.Meta.Hostname), NodeRole: config.Routerd.NodeRole, SSHKeys: []string{},
		Config:   Pointer{fetch.Redact(pointer.URL), pointer.SHA256, pointer.PublicKey, fetch.Redact(pointer.SignatureURL), fetch.Redact(pointer.FollowURL)},
		UserData: Describe(document), NetworkConfig: len(e.Network) > 0,
		Problems: append(diag.List{}, slices.Concat(e.Problems, problems, vendorProblems)...),
	}
	keys := slices.Concat(config.AuthorizedKeys, config.DefaultUser.AuthorizedKeys, e.Meta.AuthorizedKeys)
	for _, user := range config.Users {
		keys = append(keys, user.AuthorizedKeys...)
	}
	if c := e.config; c != nil {
		r.ConfigFiles, r.Problems, keys = c.routerConfigs(), append(r.Problems, c.Check()...), append(keys, c.keys()...)
	}
	for _, key := range keys {
		if fingerprint := userdata.Fingerprint(key); !slices.Contains(r.SSHKeys, fingerprint) {
			r.SSHKeys = append(r.SSHKeys, fingerprint)
		}
	}
	return r, nil
}

func inspectBundle(path string, data []byte) (*Report, error) {
	b, err := bundle.Read(data)
	if err != nil {
		return nil, cannotRead(path, err)
	}
	return &Report{
		Kind: KindBundle, Hostname: b.Metadata.Node, SSHKeys: []string{}, Config: Pointer{SHA256: bundle.Digest(data)},
		ConfigFiles: []string{bundle.ConfigName}, ConfigVersion: b.Metadata.Version,
		Problems: append(diag.List{}, pack.Check(path+"("+bundle.ConfigName+")", b)...),
	}, nil
}

// Describe returns the digest and size of the operator's document.
func Describe(document *userdata.Document) status.UserData {
	if document.SHA256 == "" {
		return status.UserData{}
	}
	return status.UserData{SHA256: new(document.SHA256), Size: document.Size}
}

// Print writes the report for a person, leaving out what the seed does not have.
func (r *Report) Print(w io.Writer) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	row := func(name string, values ...string) {
		for _, value := range values {
			// A label is whatever bytes the disk holds.
			if strings.ContainsFunc(value, func(r rune) bool { return !unicode.IsPrint(r) }) {
				value = strconv.Quote(value)
			}
			if value != "" {
				fmt.Fprintf(table, "%s:\t%s\n", name, value)
			}
		}
	}
	row("kind", string(r.Kind))
	row("filesystem", string(r.Filesystem))
	row("label", r.Label)
	row("instance id", r.InstanceID)
	row("hostname", r.Hostname)
	row("role", r.NodeRole)
	row("ssh key", r.SSHKeys...)
	row("config file", r.ConfigFiles...)
	if r.ConfigVersion != 0 {
		row("config version", strconv.FormatInt(r.ConfigVersion, 10))
	}
	row("config url", r.Config.URL)
	row("config sha256", r.Config.SHA256)
	row("follow url", r.Config.FollowURL)
	row("config key", r.Config.PublicKey)
	row("config signature", r.Config.SignatureURL)
	if r.NetworkConfig {
		row("network-config", "yes")
	}
	if r.UserData.SHA256 == nil {
		row("user-data", "none")
	} else {
		row("user-data", fmt.Sprintf("%d bytes, sha256 %s", r.UserData.Size, *r.UserData.SHA256))
	}
	for _, problem := range r.Problems {
		row(string(problem.Severity), problem.Error())
	}
	return table.Flush()
}
