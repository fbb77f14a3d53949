package fleet

import (
	"cmp"
	"slices"
	"strings"
	"unicode"

	"gopkg.in/yaml.v3"

	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/yamldoc"
	"github.com/routerd-iso/routerd-iso/internal/code"
)

const (
	ignore       = "ignore"
	otherColumns = "*"
)

// usualColumns are the other names that people give a column, squashed. Those that are
// ignored are for people, as is any column whose name starts with "#".
var usualColumns = map[string]string{
	"macaddress": "mac", "ip": "address", "ipaddress": "address", "noderole": "role", "sshkeys": "ssh_authorized_keys",
	"": ignore, "note": ignore, "notes": ignore, "comment": ignore, "comments": ignore, "remark": ignore, "remarks": ignore, "description": ignore,
}

// netBoxColumns are those of its devices and virtual machines that have another name here.
var netBoxColumns = map[string]string{
	"name": "hostname", "devicerole": "role", "ipv4address": "address", "ipv6address": "address",
	"primaryip": "address", "primaryipv4": "address", "primaryipv6": "address",
}

// netBoxLookalikes are its own columns that could be taken for a misspelt key.
var netBoxLookalikes = []string{"status", "site", "name", "id", "tags", "rack", "disk", "images", "configtemplate", "configcontext"}

// isNetBox knows an export by columns that both of its default views have.
func isNetBox(titles []string) bool {
	has := func(names ...string) bool {
		return slices.ContainsFunc(titles, func(title string) bool { return slices.Contains(names, squash(title)) })
	}
	return has("name") && has("status") && has("site", "tenant", "cluster", "rack", "manufacturer")
}

// squash drops what may differ between two spellings of a column's name.
func squash(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) || r == '_' || r == '-' {
			return -1
		}
		return unicode.ToLower(r)
	}, name)
}

// ownKey returns the node's key, or the vars.NAME, that a title spells, or "".
func ownKey(title string) string {
	if prefix, variable, _ := strings.Cut(title, "."); squash(prefix) == varsKey {
		return varsKey + "." + strings.ToLower(strings.TrimSpace(variable))
	}
	name := squash(title)
	if i := slices.IndexFunc(nodeKeys(), func(key string) bool { return strings.ReplaceAll(key, "_", "") == name }); i >= 0 {
		return nodeKeys()[i]
	}
	return ""
}

// columns is a fleet file's map of that name, by squashed titles. The zero value is an empty one.
type columns struct {
	keys map[string]string
	// unused has the entries that no column has matched yet.
	unused map[string]*yaml.Node
}

func readColumns(doc *yamldoc.Document) (c *columns, problems diag.List) {
	c = &columns{map[string]string{}, map[string]*yaml.Node{}}
	for title, value := range yamldoc.Pairs(yamldoc.Get(doc.Root, "columns")) {
		given := yamldoc.Scalar(value)
		key := ownKey(given)
		if squash(given) == ignore {
			key = ignore
		}
		if key == "" || title.Value == otherColumns && key != ignore {
			problem := diag.Errorf(code.FleetInvalid, "the column %s must become a node's key or vars.NAME, or be ignored", yamldoc.Name(title.Value))
			problems = append(problems, doc.AtNode(problem.WithHint("did you mean %s?", cmp.Or(yamldoc.Suggest(given, nodeKeys()), ignore)), value))
		} else if c.keys[squash(title.Value)] = key; key != ignore {
			c.unused[squash(title.Value)] = title
		}
	}
	return c, problems
}

func (c *columns) renames(title string) bool { return c.keys[squash(title)] != "" }

// key returns what a column is read as: a key, ignore, or "" if it is unknown.
func (c *columns) key(title string, fromNetBox bool) string {
	name := squash(title)
	delete(c.unused, name)
	if strings.HasPrefix(name, "#") {
		return cmp.Or(c.keys[name], ignore)
	}
	key := cmp.Or(c.keys[name], ownKey(title), usualColumns[name])
	if key == "" && fromNetBox {
		// A custom field counts if it is named as a key.
		if key = cmp.Or(netBoxColumns[name], ownKey(strings.TrimPrefix(title, "cf_"))); key == "" {
			return ignore
		}
	}
	return cmp.Or(key, c.keys[otherColumns])
}

// keysOf returns what each of a header's columns is read as.
func (c *columns) keysOf(titles []string) []string {
	keys, fromNetBox := make([]string, len(titles)), isNetBox(titles)
	for i, title := range titles {
		keys[i] = c.key(title, fromNetBox)
	}
	// NetBox's Name yields to any other column for the hostname.
	if i := slices.IndexFunc(titles, func(title string) bool { return squash(title) == "name" }); fromNetBox && !c.renames("name") &&
		slices.Contains(slices.Concat(keys[:i], keys[i+1:]), "hostname") {
		keys[i] = ignore
	}
	return keys
}

// hostname returns which of a header's cells is that column, or -1.
func (c *columns) hostname(titles []string) int {
	// Looking for the header uses no entry up.
	return slices.Index((&columns{keys: c.keys}).keysOf(titles), "hostname")
}

// rename does to a node's keys what it does to columns. The keys that it has no entry for are left to the decoder.
func (c *columns) rename(item *yaml.Node) {
	if len(c.keys) == 0 || item.Kind != yaml.MappingNode {
		return
	}
	pairs := item.Content
	item.Content = nil
	var vars []*yaml.Node
	for i := 0; i+1 < len(pairs); i += 2 {
		title, value := *pairs[i], pairs[i+1]
		key := c.key(title.Value, false)
		if title.Value == varsKey || title.Tag == "!!merge" {
			key = title.Value
		}
		if variable, isVar := strings.CutPrefix(key, varsKey+"."); isVar {
			title.Value = variable
			vars = append(vars, &title, value)
		} else if title.Value = cmp.Or(key, title.Value); key != ignore && !yamldoc.IsNull(value) {
			item.Content = append(item.Content, &title, value)
		}
	}
	for pair := range slices.Chunk(vars, 2) {
		putVar(item, pair[0], pair[1])
	}
}

// putVar adds to a node's vars.
func putVar(item, name, value *yaml.Node) {
	vars := yamldoc.Get(item, varsKey)
	if vars == nil {
		key := *name
		key.Value, vars = varsKey, &yaml.Node{Kind: yaml.MappingNode, Tag: "!!map", Line: name.Line, Column: name.Column}
		item.Content = append(item.Content, &key, vars)
	}
	vars.Content = append(vars.Content, name, value)
}

// checkUsed warns of an entry that may be misspelt, as its column would be passed over.
func (c *columns) checkUsed(doc *yamldoc.Document) (problems diag.List) {
	for _, title := range c.unused {
		problem := diag.Warningf(code.FleetInvalid, "the nodes have no column %s", yamldoc.Name(title.Value))
		problems = append(problems, doc.AtNode(problem.WithHint("spell it as the inventory does"), title))
	}
	return problems
}
