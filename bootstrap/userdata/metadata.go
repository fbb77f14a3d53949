package userdata

import (
	"bytes"
	"cmp"
	"encoding/json"
	"net/netip"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/yamldoc"
	"github.com/routerd-iso/routerd-iso/internal/code"
	"github.com/routerd-iso/routerd-iso/internal/lint"
	"github.com/routerd-iso/routerd-iso/internal/netfile"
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
// Providers add keys freely, so unknown ones pass in silence, unless they look meant for the node.
func ParseMetaData(name string, data []byte) (MetaData, diag.List) {
	var m MetaData
	doc, problems := yamldoc.Parse(name, plainJSON(data), yamldoc.Options{MaxNodes: maxValues})
	if doc != nil {
		var r reader
		m = r.metaData(doc.Root)
		problems = slices.Concat(problems, r.problems, misplaced(doc))
	}
	for i := range problems {
		if problems[i].File = name; problems[i].Severity == diag.Error {
			problems[i].Code = code.MetaDataInvalid
		}
	}
	return m, capped(problems)
}

// misplaced names the keys that belong in another file of the seed or are misspelt,
// and the placeholders in those that are read.
func misplaced(doc *yamldoc.Document) (problems diag.List) {
	read := []string{"instance-id", "instance_id", "uuid", "local-hostname", "local_hostname", "hostname", "public-keys", "public_keys", "seedfrom", "network-interfaces"}
	forUserData := append(oldPointerKeys(), "ssh_authorized_keys", "authorized_keys", "ssh_keys", "fqdn", "routerd", "user", "users", "password", "chpasswd",
		"ssh_pwauth", "disable_root", "timezone", "write_files", "files", "bootcmd", "runcmd", "packages", "user_data", "userdata")
	for key, value := range yamldoc.Pairs(doc.Root) {
		p := diag.Warningf(code.UnknownKey, "key %s is ignored in meta-data", yamldoc.Name(key.Value))
		switch name := strings.ReplaceAll(key.Value, "-", "_"); {
		case slices.Contains(read, key.Value):
			problems = append(problems, lint.Placeholders(&yamldoc.Document{Name: doc.Name, Text: doc.Text, Root: &yaml.Node{Kind: yaml.MappingNode, Content: []*yaml.Node{key, value}}})...)
		case yamldoc.Scalar(value) == "" && len(value.Content) == 0 || yamldoc.Get(value, "content_path") != nil:
		case slices.Contains(forUserData, name):
			problems = append(problems, doc.AtNode(p.WithHint("move it to user-data"), key))
		case name == "network" || name == "network_config" || netfile.IsKey(name):
			problems = append(problems, doc.AtNode(p.WithHint(networkHint), key))
		default:
			// Some tools write a key in several spellings.
			if near := yamldoc.Suggest(key.Value, read); near != "" && near != "uuid" && yamldoc.Get(doc.Root, near) == nil {
				problems = append(problems, doc.AtNode(p.WithHint("did you mean %q?", near), key))
			}
		}
	}
	return problems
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
