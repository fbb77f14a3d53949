package fleet

import (
	"bytes"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"gopkg.in/yaml.v3"

	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/yamldoc"
	"github.com/routerd-iso/routerd-iso/builder/seed"
	"github.com/routerd-iso/routerd-iso/builder/userpath"
	"github.com/routerd-iso/routerd-iso/internal/code"
)

// MaxSize is the largest fleet.yaml or CSV file.
const MaxSize = 16 << 20

const (
	maxNodes = 20_000
	maxItems = 500_000
)

var fileLimits = yamldoc.Options{MaxSize: MaxSize, MaxNodes: 1_000_000}

// inventory is a fleet file with its defaults applied.
type inventory struct {
	doc       *yamldoc.Document
	defaults  *yaml.Node
	baseURL   string
	members   []*member
	hostnames map[string]bool
	// home is the fleet file's folder, and vars are those of defaults.
	home     string
	vars     map[string]string
	roles    func() map[string][]*member
	varNames func() []string
}

// member is a node and the place where it was written.
type member struct {
	Node
	inventory *inventory
	doc       *yamldoc.Document // the fleet file, or the CSV file that it names
	source    *yaml.Node
	// misread is set if a value could not be decoded, so that rules which
	// involve several keys would report what is not wrong.
	misread bool
	// checked is nil unless it has been kept for writing.
	checked *prepared
	// receipt is that of an earlier run if redeemed is set, and else this run's.
	receipt   *receipt
	redeemed  bool
	knownHost string
}

// IsCSV reports whether a file is a table of nodes, as text or in a workbook.
func IsCSV(name string, data []byte) bool {
	if isWorkbook(data) {
		return true
	}
	switch strings.ToLower(filepath.Ext(name)) {
	case ".csv", ".tsv", ".xlsx":
		return true
	case ".yaml", ".yml":
		return false
	}
	text, _ := yamldoc.Text(name, data, fileLimits)
	h, ok := findHeader(text, new(columns))
	// A YAML flow map, "{vmid: 1, hostname, ...", is no header.
	line, _, _ := strings.Cut(string(text[h.offset:]), "\n")
	return ok && !strings.Contains(line, ":")
}

func load(name string, data []byte) (*inventory, diag.List) {
	inv, problems := loadAny(name, data)
	if named := nameOther(name, data, problems); !slices.Equal(named, problems) {
		return nil, named
	}
	return inv, problems
}

func loadAny(name string, data []byte) (*inventory, diag.List) {
	inv := &inventory{hostnames: map[string]bool{}, home: filepath.Dir(name)}
	inv.roles, inv.varNames = sync.OnceValue(inv.groupByRole), sync.OnceValue(inv.listVarNames)
	if IsCSV(name, data) {
		table, problems := loadTable(name, data, new(columns))
		if table == nil {
			return nil, problems
		}
		return inv, append(problems, inv.addNodes(table, table.Root.Content, builtInDefaults())...)
	}
	var problems diag.List
	if inv.doc, problems = parseFleet(name, data); inv.doc == nil {
		return nil, problems
	}
	// This is Spec with the nodes left undecoded, as each starts from the defaults.
	spec := struct {
		Version  int               `yaml:"version"`
		BaseURL  string            `yaml:"base_url"`
		Defaults Node              `yaml:"defaults"`
		Nodes    yaml.Node         `yaml:"nodes"`
		Columns  map[string]string `yaml:"columns"`
	}{Version: Format, Defaults: builtInDefaults()}
	decodeProblems := inv.doc.Decode(&spec)
	if spec.Version != Format {
		problem := diag.Errorf(code.FleetInvalid, "this file has version %d, and this release reads %d", spec.Version, Format)
		return nil, diag.List{inv.doc.At(problem.WithHint("use a newer routerd-iso"), "version")}
	}
	problems = append(problems, decodeProblems...)
	inv.baseURL, inv.defaults = spec.BaseURL, yamldoc.Get(inv.doc.Root, "defaults")
	var badVars diag.List
	inv.vars, badVars = settleVars(inv.doc, inv.defaults, spec.Defaults.Vars)
	names, badNames := readColumns(inv.doc)
	if problems = slices.Concat(problems, badVars, badNames, inv.loadNodes(spec.Defaults, names)); len(inv.members) > 0 {
		problems = append(problems, names.checkUsed(inv.doc)...)
	}
	return inv, problems
}

func parseFleet(name string, data []byte) (*yamldoc.Document, diag.List) {
	if countItems(data) > maxItems {
		message := fmt.Sprintf("the file has more than %d lines and list items", maxItems)
		return nil, diag.List{{Code: code.TooLarge, Severity: diag.Error, File: name, Message: message, Hint: "split the fleet, or list its nodes in a CSV file"}}
	}
	doc, problems := yamldoc.Parse(name, data, fileLimits)
	if doc == nil {
		return nil, problems
	} else if failed := reshape(doc); failed != nil {
		return nil, failed
	}
	return doc, problems
}

// countItems bounds the values of a YAML text before it is parsed. Parsing takes
// 200 bytes for each, which for a file of nothing else would be gigabytes.
func countItems(data []byte) (count int) {
	text, _ := yamldoc.Text("", data, fileLimits)
	for _, start := range []string{"\n", ",", "[", "{", "- ", "? "} {
		count += bytes.Count(text, []byte(start))
	}
	return count
}

func loadTable(name string, data []byte, names *columns) (*yamldoc.Document, diag.List) {
	if isWorkbook(data) || bytes.HasPrefix(data, []byte("PK\x03\x04")) {
		return loadWorkbook(name, data, names)
	}
	text, problems := yamldoc.Text(name, data, fileLimits)
	if problems.HasErrors() {
		return nil, problems
	}
	return parseCSV(name, text, names, nil)
}

func (inv *inventory) loadNodes(defaults Node, names *columns) diag.List {
	list := yamldoc.Get(inv.doc.Root, "nodes")
	if name := yamldoc.Get(list, "hostname"); name != nil && name.Kind == yaml.ScalarNode {
		return diag.List{inv.doc.AtNode(yamldoc.WrongType(list, "nodes", "a list, or the path of a CSV file"), list)}
	} else if yamldoc.IsNull(list) || list.Kind != yaml.ScalarNode {
		// The fleet file's own nodes have no other columns, only misspelt keys.
		delete(names.keys, otherColumns)
		return inv.addNodes(inv.doc, nodeItems(list, names), defaults)
	}
	path := resolve(inv.doc, list.Value)
	data, err := yamldoc.ReadFile(path, fileLimits)
	if err != nil {
		return diag.List{inv.doc.AtNode(seed.Unreadable("nodes", path, err), list)}
	}
	doc, items, problems := loadList(path, data, names)
	if doc != nil {
		problems = append(problems, inv.addNodes(doc, items, defaults)...)
	}
	if named := nameOther(path, data, problems); !slices.Equal(named, problems) {
		inv.members = nil
		return named
	}
	return problems
}

// loadList reads the file that a fleet file names for its nodes.
func loadList(path string, data []byte, names *columns) (doc *yamldoc.Document, items []*yaml.Node, problems diag.List) {
	if text, _ := yamldoc.Text(path, data, fileLimits); !isJSON(text) {
		if doc, problems = loadTable(path, data, names); doc != nil {
			items = doc.Root.Content
		}
		return doc, items, problems
	}
	if doc, problems = parseFleet(path, data); doc == nil {
		return nil, nil, problems
	}
	for key := range yamldoc.Pairs(doc.Root) {
		if key.Value != "nodes" && key.Value != "version" {
			problem := diag.Warningf(code.FleetInvalid, "only this file's nodes are read, not its %s", yamldoc.Name(key.Value))
			problems = append(problems, doc.AtNode(problem.WithHint("move that to the fleet file"), key))
		}
	}
	return doc, nodeItems(yamldoc.Get(doc.Root, "nodes"), names), problems
}

func (inv *inventory) addNodes(doc *yamldoc.Document, items []*yaml.Node, defaults Node) (problems diag.List) {
	if len(items) == 0 || len(items) > maxNodes {
		problem := diag.Errorf(code.FleetInvalid, "a fleet needs from 1 to %d nodes", maxNodes).WithHint("list the nodes, or split them over several files")
		return diag.List{doc.At(problem, "nodes")}
	}
	for _, item := range items {
		m := &member{Node: defaults.clone(), inventory: inv, doc: doc, source: item}
		found := doc.DecodeNode(item, "node", &m.Node)
		vars, badVars := settleVars(doc, item, m.Vars)
		m.Vars, found = vars, append(found, badVars...)
		m.misread, problems = found.HasErrors(), append(problems, found...)
		if item.Kind == yaml.MappingNode || !m.misread {
			inv.members = append(inv.members, m)
			inv.hostnames[m.folder()] = true
		}
	}
	return problems
}

// folder is the hostname in normal form, which names the node's folder.
func (m *member) folder() string { return strings.TrimSuffix(strings.TrimSpace(m.Hostname), ".") }

// origin returns where a key's value was written: in the node, else under
// defaults. For a key that is in neither it returns the node itself.
func (m *member) origin(key string) (*yamldoc.Document, *yaml.Node) {
	if value := yamldoc.Get(m.source, key); !yamldoc.IsNull(value) {
		return m.doc, value
	}
	if value := yamldoc.Get(m.inventory.defaults, key); !yamldoc.IsNull(value) {
		return m.inventory.doc, value
	}
	return m.doc, m.source
}

// at places a problem at a key's value.
func (m *member) at(key string, p diag.Problem) diag.Problem {
	doc, value := m.origin(key)
	return doc.AtNode(p, value)
}

// path resolves a path that is a key's value.
func (m *member) path(key, value string) string {
	doc, _ := m.origin(key)
	return resolve(doc, value)
}

func resolve(doc *yamldoc.Document, path string) string {
	return userpath.Resolve(filepath.Dir(doc.Name), path)
}

// distinct drops repeats: a mistake under defaults is found once for every node.
func distinct(problems diag.List) diag.List {
	seen := map[diag.Problem]bool{}
	problems = slices.DeleteFunc(problems, func(p diag.Problem) bool {
		p.Setting = "" // It is not shown, and a receipt does not keep it.
		repeat := seen[p]
		seen[p] = true
		return repeat
	})
	problems.Sort()
	return problems
}
