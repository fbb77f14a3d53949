package fleet

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"

	"gopkg.in/yaml.v3"

	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/yamldoc"
	"github.com/routerd-iso/routerd-iso/internal/code"
	"github.com/routerd-iso/routerd-iso/internal/template"
)

const varsKey = "vars"

// nodeKeys names the fields of Node, in order.
var nodeKeys = sync.OnceValue(func() (keys []string) {
	for field := range reflect.TypeFor[Node]().Fields() {
		keys = append(keys, strings.TrimSuffix(field.Tag.Get("yaml"), ",omitempty"))
	}
	return keys
})

// hiddenKeys are those that no template sees, as a config may be published.
var hiddenKeys = []string{"password_hash", "host_key", "health_checks", varsKey}

// settleVars returns the variables of a node or the defaults under their names in
// lower case, without those that are left blank, and reports bad names.
func settleVars(doc *yamldoc.Document, source *yaml.Node, vars map[string]string) (settled map[string]string, problems diag.List) {
	settled = map[string]string{}
	for key, value := range yamldoc.Pairs(yamldoc.Get(source, varsKey)) {
		name := strings.ToLower(key.Value)
		switch _, twice := settled[name]; {
		case !template.IsName(name):
			problems = append(problems, doc.AtNode(badVarName(code.FleetInvalid), key))
		case twice:
			problems = append(problems, doc.AtNode(diag.Errorf(code.FleetInvalid, "the variable %s is given twice, as case does not count", name).WithHint("remove one"), key))
		case !yamldoc.IsNull(value):
			settled[name] = vars[key.Value]
		}
	}
	return settled, problems
}

func badVarName(code string) diag.Problem {
	return diag.Errorf(code, `a variable's name is up to 40 letters, digits, "_" and "-"`).WithHint("rename it")
}

// Value returns a variable, else a key, so that no key of a later release changes a template.
func (m *member) Value(name string) (string, error) {
	name, onlyVars := strings.CutPrefix(strings.ToLower(name), varsKey+".")
	for _, vars := range []map[string]string{m.Vars, m.inventory.vars} {
		if value, ok := vars[name]; ok {
			return value, nil
		}
	}
	index := slices.Index(nodeKeys(), name)
	if index < 0 || onlyVars || slices.Contains(hiddenKeys, name) {
		return "", m.unknown(name)
	}
	switch values := m.values(index); len(values) {
	case 1:
		return values[0], nil
	case 0:
		return "", diag.Errorf(code.TemplateInvalid, "%s has no %s", yamldoc.Name(m.folder()), name).WithHint("set it for the node, or under defaults")
	}
	return "", diag.Errorf(code.TemplateInvalid, "%s has several values for %s", yamldoc.Name(m.folder()), name).WithHint("put the one that is meant under vars")
}

// values returns those of a field of Node.
func (m *member) values(index int) []string {
	switch field := reflect.ValueOf(m.Node).Field(index); {
	case field.IsZero():
		return nil
	case nodeKeys()[index] == "hostname":
		return []string{m.folder()}
	case strings.HasPrefix(nodeKeys()[index], "ssh_") && field.Kind() == reflect.Slice:
		return field.Interface().([]string)
	case field.Kind() == reflect.Slice:
		return words(field.Interface().([]string))
	default:
		return []string{strings.TrimSpace(fmt.Sprint(reflect.Indirect(field)))}
	}
}

// unknown names the node only if another has the variable: a slip in the template is one problem, not one a node.
func (m *member) unknown(name string) diag.Problem {
	names := m.inventory.varNames()
	if slices.Contains(names, name) {
		return diag.Errorf(code.TemplateInvalid, "%s has no variable %s", yamldoc.Name(m.folder()), yamldoc.Name(name)).WithHint("set it under the node's vars, or those of defaults")
	}
	p := diag.Errorf(code.TemplateInvalid, "unknown name %s", yamldoc.Name(name)).WithHint("set it under vars")
	known := slices.DeleteFunc(slices.Concat(names, nodeKeys()), func(key string) bool { return slices.Contains(hiddenKeys, key) })
	if near := yamldoc.Suggest(name, known); near != "" {
		p.Hint = fmt.Sprintf("did you mean %q?", near)
	}
	return p
}

// Others lists them by hostname, so that reordering the fleet file changes no config.
func (m *member) Others(role string) (nodes []template.Node) {
	for _, other := range m.inventory.roles()[strings.ToLower(role)] {
		if other.source != m.source {
			nodes = append(nodes, other)
		}
	}
	return nodes
}

func (inv *inventory) groupByRole() map[string][]*member {
	roles := map[string][]*member{}
	for _, m := range slices.SortedFunc(slices.Values(inv.members), func(a, b *member) int { return strings.Compare(a.folder(), b.folder()) }) {
		if role := strings.ToLower(strings.TrimSpace(m.Role)); role != "" {
			roles[role] = append(roles[role], m)
		}
	}
	return roles
}

func (inv *inventory) listVarNames() []string {
	all := map[string]string{}
	maps.Copy(all, inv.vars)
	for _, m := range inv.members {
		maps.Copy(all, m.Vars)
	}
	return slices.Sorted(maps.Keys(all))
}
