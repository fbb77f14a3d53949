package userdata

import (
	"cmp"
	"encoding/json"
	"slices"

	"gopkg.in/yaml.v3"

	"github.com/routerd-iso/routerd-iso/bootstrap/yamldoc"
)

// Over returns the Config of d laid over weaker documents, strongest first, as
// user-data is over vendor-data: maps merge, and lists and single values come
// whole from the stronger. The config pointer comes whole from one document, and
// a weaker one's scripts run first. Any of weaker may be nil. The last is the
// vendor-data, which vendor_data.enabled can turn off.
//
// Parse has reported the problems of each.
func (d *Document) Over(weaker ...*Document) Config {
	for i, under := range weaker {
		enabled, given := yamldoc.Bool(yamldoc.Scalar(yamldoc.Get(d.merged, "vendor_data", "enabled")))
		if under != nil && (i < len(weaker)-1 || enabled || !given) {
			d = d.over(under)
		}
	}
	return d.Config
}

func (d *Document) over(weaker *Document) *Document {
	merged := overlay(d.merged, weaker.merged)
	config := new(reader).config(merged)
	config.Routerd.Pointer = cmp.Or(d.Config.Routerd.Pointer, weaker.Config.Routerd.Pointer)
	named := d.Config
	if named.Hostname == "" {
		named = weaker.Config
	}
	config.Hostname, config.FQDN = named.Hostname, named.FQDN
	config.Scripts = withUniqueNames(slices.Concat(weaker.Config.Scripts, d.Config.Scripts))
	return &Document{merged: merged, Config: config}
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
