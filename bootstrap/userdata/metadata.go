package userdata

import (
	"bytes"
	"cmp"
	"encoding/json"
	"net/netip"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/yamldoc"
	"github.com/routerd-iso/routerd-iso/internal/code"
)

// MetaData is a NoCloud meta-data file, or a config drive's meta_data.json.
type MetaData struct {
	InstanceID string
	// Hostname is the first label, and FQDN is empty unless there were more.
	Hostname       string
	FQDN           string
	AuthorizedKeys []string
	// SeedFrom is NoCloud's pointer to further seed files.
	SeedFrom string
	// NetworkInterfaces is the text of Debian's interfaces file, in old seeds.
	NetworkInterfaces string
	// NetworkConfigPath is a config drive's content_path, as it is written.
	NetworkConfigPath string
}

// ParseMetaData reads meta-data as YAML or JSON, and returns whatever was good.
// Providers add keys freely, so unknown ones pass in silence.
func ParseMetaData(name string, data []byte) (MetaData, diag.List) {
	var m MetaData
	doc, problems := yamldoc.Parse(name, plainJSON(data), yamldoc.Options{MaxNodes: maxValues})
	if doc != nil {
		var r reader
		m = r.metaData(doc.Root)
		problems = append(problems, r.problems...)
	}
	for i := range problems {
		problems[i].File, problems[i].Code = name, code.MetaDataInvalid
	}
	return m, capped(problems)
}

// plainJSON rewrites JSON that has escapes, since yaml.v3 knows neither "\/" nor
// surrogate pairs.
func plainJSON(data []byte) []byte {
	if len(data) > yamldoc.DefaultMaxSize || !bytes.Contains(data, []byte(`\`)) || !json.Valid(data) {
		return data
	}
	var value any
	dec := json.NewDecoder(bytes.NewReader(data))
	if dec.UseNumber(); dec.Decode(&value) != nil {
		return data
	}
	plain, _ := json.Marshal(value)
	return plain
}

func (r *reader) metaData(root *yaml.Node) (m MetaData) {
	if !yamldoc.IsNull(root) && root.Kind != yaml.MappingNode {
		r.wrongType(field{root, "meta-data"}, "a map")
	}
	first := func(keys ...string) field {
		for _, key := range keys {
			if value := yamldoc.Get(root, key); !yamldoc.IsNull(value) {
				return field{value, key}
			}
		}
		return field{Node: &yaml.Node{Kind: yaml.ScalarNode}}
	}
	m.InstanceID = r.checked(first("instance-id", "instance_id", "uuid"), checkLine)
	r.checked(first("local-hostname", "local_hostname", "hostname"), func(name string) (_ string, err error) {
		m.Hostname, m.FQDN, err = SplitHostname(name)
		return name, err
	})
	m.AuthorizedKeys = r.sshKeys(first("public-keys", "public_keys"), nil)
	m.SeedFrom = r.checked(first("seedfrom"), checkLine)
	m.NetworkInterfaces = r.text(first("network-interfaces"))
	m.NetworkConfigPath = yamldoc.Scalar(yamldoc.Get(root, "network_config", "content_path"))
	return m
}

// SplitHostname checks a name that a provider gives, and returns its first label
// and, if it has a domain, the whole. An IPv4 address becomes ip-a-b-c-d.
func SplitHostname(name string) (hostname, fqdn string, err error) {
	name = strings.TrimSpace(name)
	if addr, err := netip.ParseAddr(name); err == nil && addr.Is4() {
		return "ip-" + strings.ReplaceAll(name, ".", "-"), "", nil
	}
	if name, err = normaliseHostname(name); err != nil {
		return "", "", err
	}
	hostname, fqdn = chooseHostname(name, "")
	return hostname, fqdn, nil
}

// Marshal writes the id, name and keys as NoCloud meta-data.
func (m MetaData) Marshal() []byte {
	out := "instance-id: " + quoted(m.InstanceID) + "\n"
	if name := cmp.Or(m.FQDN, m.Hostname); name != "" {
		out += "local-hostname: " + quoted(name) + "\n"
	}
	if len(m.AuthorizedKeys) > 0 {
		out += "public-keys:\n"
	}
	for _, key := range m.AuthorizedKeys {
		out += "  - " + quoted(key) + "\n"
	}
	return []byte(out)
}
