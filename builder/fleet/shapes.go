package fleet

import (
	"bytes"
	"regexp"
	"slices"

	"gopkg.in/yaml.v3"

	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/yamldoc"
	"github.com/routerd-iso/routerd-iso/internal/code"
)

var fleetKeys = []string{"version", "base_url", "defaults", "columns", "nodes"}

func isJSON(text []byte) bool {
	text = bytes.TrimSpace(text)
	return bytes.HasPrefix(text, []byte("{")) || bytes.HasPrefix(text, []byte("[")) && bytes.HasSuffix(text, []byte("]")) && bytes.Contains(text, []byte("{"))
}

// reshape makes a fleet file of what Terraform prints: all of its outputs, or one that has just the nodes.
func reshape(doc *yamldoc.Document) diag.List {
	if isOutputs(doc.Root) {
		outputs := doc.Root
		if doc.Root = fromOutputs(outputs); doc.Root == nil {
			problem := diag.Errorf(code.FleetInvalid, "none of these Terraform outputs is called nodes, and not just one is a list or a map of objects")
			return diag.List{doc.AtNode(problem.WithHint("choose one: terraform output -json NAME"), outputs)}
		}
	}
	if root := doc.Root; root != nil && (root.Kind == yaml.SequenceNode || isJSON(doc.Text) && holdsObjects(root) && !isFleet(root)) {
		doc.Root = mapping(root, scalar(root, "nodes"), root)
	}
	return nil
}

func isFleet(n *yaml.Node) bool {
	return slices.ContainsFunc(fleetKeys, func(key string) bool { return yamldoc.Get(n, key) != nil })
}

// listItems is nil for a map, which yamldoc would take for a list of one.
func listItems(n *yaml.Node) []*yaml.Node {
	if n == nil || n.Kind != yaml.SequenceNode {
		return nil
	}
	return slices.Clone(yamldoc.Items(n))
}

func values(n *yaml.Node) []*yaml.Node {
	all := listItems(n)
	for _, value := range yamldoc.Pairs(n) {
		all = append(all, value)
	}
	return all
}

func holdsObjects(n *yaml.Node) bool {
	all := values(n)
	return len(all) > 0 && !slices.ContainsFunc(all, func(value *yaml.Node) bool { return value.Kind != yaml.MappingNode })
}

func isOutputs(n *yaml.Node) bool {
	return holdsObjects(n) && n.Kind == yaml.MappingNode &&
		!slices.ContainsFunc(values(n), func(value *yaml.Node) bool {
			return yamldoc.Get(value, "sensitive") == nil || yamldoc.Get(value, "type") == nil
		})
}

// fromOutputs takes those that are named as a fleet file's keys, or else the only one that can be meant.
func fromOutputs(outputs *yaml.Node) *yaml.Node {
	fleet := mapping(outputs)
	var candidates []*yaml.Node
	for name, output := range yamldoc.Pairs(outputs) {
		switch value := yamldoc.Get(output, "value"); {
		case value == nil:
		case slices.Contains(fleetKeys[1:], name.Value):
			fleet.Content = append(fleet.Content, name, value)
		case holdsObjects(value) || yamldoc.Get(value, "nodes") != nil:
			candidates = append(candidates, value)
		}
	}
	switch {
	case yamldoc.Get(fleet, "nodes") != nil:
	case len(candidates) != 1:
		return nil
	case isFleet(candidates[0]):
		return candidates[0]
	default:
		fleet.Content = append(fleet.Content, scalar(candidates[0], "nodes"), candidates[0])
	}
	return fleet
}

// nodeItems returns the nodes of a list, or of a map in which a key is the hostname of a node that gives none.
func nodeItems(list *yaml.Node, names *columns) []*yaml.Node {
	items := listItems(list)
	for _, item := range items {
		names.rename(item)
	}
	for name, item := range yamldoc.Pairs(list) {
		if names.rename(item); yamldoc.IsNull(item) || item.Kind == yaml.MappingNode && yamldoc.Get(item, "hostname") == nil {
			item = mapping(name, slices.Concat(item.Content, []*yaml.Node{scalar(name, "hostname"), name})...)
		}
		items = append(items, item)
	}
	return items
}

func mapping(at *yaml.Node, content ...*yaml.Node) *yaml.Node {
	return &yaml.Node{Kind: yaml.MappingNode, Tag: "!!map", Content: content, Line: at.Line, Column: at.Column}
}

func scalar(at *yaml.Node, value string) *yaml.Node {
	return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: value, Line: at.Line, Column: at.Column}
}

const fromAnsible = `convert it: ansible-inventory -i FILE --list | jq '._meta.hostvars' > nodes.json, and name its variables under columns:`

// otherInventories are known by their first 4 KiB.
var otherInventories = []struct{ pattern, what, hint string }{
	{`"terraform_version"\s*:`, "Terraform's state or plan", "use: terraform output -json"},
	{`\A\s*\w+ = (\[|\{|to(list|map|set)\(|<sensitive>)`, "Terraform's output as text", "use: terraform output -json"},
	{`(?m)\A(\s*[#;].*\n)*\s*\[[\w:-]+\]\s*$|^[^#\s]+ +ansible_\w+=`, "an Ansible inventory", fromAnsible},
	{`(?m)^[\w-]+:\s*\n +(hosts|children):|"_meta"\s*:\s*\{`, "an Ansible inventory", fromAnsible},
	{`\A\s*\{\s*"count"\s*:\s*\d+,\s*"next"`, "an answer of NetBox's API", "use the CSV from Export, on its list of devices or virtual machines"},
	{`\A\s*VMID +NAME +STATUS`, "the output of qm list", "use: pvesh get /cluster/resources --type vm --output-format json, with columns: {name: hostname, '*': ignore}"},
	{`(?m)^127\.0\.0\.1\s+localhost`, "a hosts file", "write a CSV file with the columns hostname and address"},
}

// nameOther replaces the problems of a file that could not be read, if it is another program's inventory.
func nameOther(name string, data []byte, problems diag.List) diag.List {
	if !problems.HasErrors() {
		return problems
	}
	start, _ := yamldoc.Text(name, data, fileLimits)
	for _, other := range otherInventories {
		if regexp.MustCompile(other.pattern).Match(start[:min(len(start), 4096)]) {
			return diag.List{{Code: code.FleetInvalid, Severity: diag.Error, File: name, Message: "this is " + other.what + ", not a list of nodes", Hint: other.hint}}
		}
	}
	return problems
}

// IsInventory reports whether a file is another program's list of machines, which Check reads or names.
func IsInventory(name string, data []byte) bool {
	if named := nameOther(name, data, diag.List{{Severity: diag.Error}}); named[0].Message != "" {
		return true
	}
	doc, _ := yamldoc.Parse(name, data, fileLimits)
	if doc == nil {
		return false
	}
	return isOutputs(doc.Root) || holdsObjects(doc.Root) && (doc.Root.Kind == yaml.SequenceNode || isJSON(doc.Text)) &&
		!slices.ContainsFunc(values(doc.Root), func(n *yaml.Node) bool { return yamldoc.Get(n, "hostname") == nil && yamldoc.Get(n, "vmid") == nil })
}
