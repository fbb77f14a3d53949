package userdata

import (
	"encoding/json"
	"slices"

	"gopkg.in/yaml.v3"

	"github.com/routerd-iso/routerd-iso/bootstrap/yamldoc"
)

// Over returns the Config of d laid over a weaker document, as user-data is over
// vendor-data: maps merge, and lists and single values come whole from d. The
// config pointer comes whole from one of the two, and the weaker one's scripts
// run first. Parse has reported the problems of both. weaker may be nil.
func (d *Document) Over(weaker *Document) Config {
	enabled, given := yamldoc.Bool(yamldoc.Scalar(yamldoc.Get(d.merged, "vendor_data", "enabled")))
	if weaker == nil || given && !enabled {
		return d.Config
	}
	under := weaker.merged
	if d.Config.Hostname != "" {
		under = without(under, "hostname", "fqdn")
	}
	var r reader
	config := r.config(overlay(d.merged, under))
	if config.Routerd.Pointer = d.Config.Routerd.Pointer; config.Routerd.Pointer == (Pointer{}) {
		config.Routerd.Pointer = weaker.Config.Routerd.Pointer
	}
	if config.Hostname == "" {
		config.Hostname, config.FQDN = weaker.Config.Hostname, weaker.Config.FQDN
	}
	for _, script := range weaker.Config.Scripts {
		config.Scripts = append(config.Scripts, Script{Name: "vendor-" + script.Name, Body: script.Body})
	}
	config.Scripts = withUniqueNames(append(config.Scripts, d.Config.Scripts...))
	return config
}

func overlay(stronger, weaker *yaml.Node) *yaml.Node {
	if stronger.Kind != yaml.MappingNode || weaker.Kind != yaml.MappingNode {
		return stronger
	}
	out, index := *stronger, indexOf(stronger)
	out.Content = slices.Clone(stronger.Content)
	for key, value := range yamldoc.Pairs(weaker) {
		if i, present := index[key.Value]; present {
			out.Content[i+1] = overlay(out.Content[i+1], value)
		} else {
			out.Content = append(out.Content, key, value)
		}
	}
	return &out
}

// UnwrapVendorJSON returns the document inside a config drive's vendor_data.json:
// a JSON string, alone or under "cloud-init". What is not JSON is returned as it
// is, because Proxmox copies a snippet there unchanged.
func UnwrapVendorJSON(data []byte) []byte {
	if !json.Valid(data) {
		return data
	}
	var text string
	var object map[string]json.RawMessage
	if json.Unmarshal(data, &object) == nil {
		data = object["cloud-init"]
	}
	if json.Unmarshal(data, &text) != nil {
		return nil
	}
	return []byte(text)
}
