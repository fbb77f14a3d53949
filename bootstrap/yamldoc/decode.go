package yamldoc

import (
	"encoding"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"

	"gopkg.in/yaml.v3"

	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/internal/code"
)

// Decode fills the struct that into points to, by its yaml tags (",inline" too),
// and reports every unknown key and every value of the wrong type.
//
// A string gets the value's source text, so 0123 stays 0123. Integers are
// decimal. A single value stands for a list of one. An absent, null or wrong
// value leaves its field as it was, so defaults can be set beforehand. A field
// may also be a pointer, a map with string keys, a yaml.Node, a yaml.Unmarshaler
// or an encoding.TextUnmarshaler.
func (d *Document) Decode(into any) diag.List { return d.DecodeNode(d.Root, "", into) }

// DecodeNode is Decode for one node of the document, which messages call path.
func (d *Document) DecodeNode(n *yaml.Node, path string, into any) diag.List {
	dec := decoder{doc: d}
	dec.value(n, path, reflect.ValueOf(into).Elem())
	return dec.problems
}

type decoder struct {
	doc      *Document
	problems diag.List
}

func (d *decoder) report(n *yaml.Node, p diag.Problem, hint string) {
	p.Hint = hint
	d.problems = append(d.problems, d.doc.AtNode(p, n))
}

// WrongType is the problem of a value that is not what its key takes.
func WrongType(n *yaml.Node, path, want string) diag.Problem {
	if path == "" {
		path = "the document"
	}
	p := diag.Errorf(code.WrongType, "%s must be %s, not %s", path, want, Describe(n))
	switch {
	case strings.HasPrefix(want, "a whole") && Describe(n) == "a number":
		p.Message, p.Hint = path+" must be "+want, "write it in plain digits, within the key's range"
	case want == "text" && n.Kind == yaml.MappingNode:
		p.Hint = `quote a value that holds ": " or starts with "{"`
	case want == "a map":
		p.Hint = `write "key: value" lines, with a space after each colon`
	default:
		p.Hint = "write " + want + " here"
	}
	return p
}

func (d *decoder) wrongType(n *yaml.Node, path, want string) bool {
	d.problems = append(d.problems, d.doc.AtNode(WrongType(n, path, want), n))
	return false
}

// value reports whether it set v.
func (d *decoder) value(n *yaml.Node, path string, v reflect.Value) bool {
	if IsNull(n) {
		return false
	}
	switch target := v.Addr().Interface().(type) {
	case *yaml.Node:
		*target = *n
		return true
	case yaml.Unmarshaler:
		return d.accepted(n, path, target.UnmarshalYAML(n))
	case encoding.TextUnmarshaler:
		if n.Kind != yaml.ScalarNode {
			return d.wrongType(n, path, "text")
		}
		return d.accepted(n, path, target.UnmarshalText([]byte(n.Value)))
	}
	switch v.Kind() {
	case reflect.Pointer:
		target := v
		if v.IsNil() {
			target = reflect.New(v.Type().Elem())
		}
		if !d.value(n, path, target.Elem()) {
			return false
		}
		v.Set(target)
		return true
	case reflect.Slice:
		return d.list(n, path, v)
	case reflect.Struct, reflect.Map:
		return d.mapping(n, path, v)
	default:
		return d.scalar(n, path, v)
	}
}

func (d *decoder) accepted(n *yaml.Node, path string, err error) bool {
	if err != nil {
		d.report(n, diag.Errorf(code.InvalidValue, "%s: %v", path, err), "")
	}
	return err == nil
}

func (d *decoder) scalar(n *yaml.Node, path string, v reflect.Value) bool {
	switch {
	case v.Kind() == reflect.String:
		if n.Kind != yaml.ScalarNode {
			return d.wrongType(n, path, "text")
		}
		v.SetString(n.Value)
	case v.Kind() == reflect.Bool:
		value, ok := Bool(n.Value)
		if !ok {
			return d.wrongType(n, path, "true or false")
		}
		v.SetBool(value)
	case v.CanInt():
		value, err := strconv.ParseInt(strings.TrimSpace(n.Value), 10, v.Type().Bits())
		if err != nil {
			return d.wrongType(n, path, "a whole decimal number")
		}
		v.SetInt(value)
	case v.CanUint():
		value, err := strconv.ParseUint(strings.TrimSpace(n.Value), 10, v.Type().Bits())
		if err != nil {
			return d.wrongType(n, path, "a whole decimal number, 0 or more")
		}
		v.SetUint(value)
	default:
		panic("yamldoc: cannot decode into " + v.Type().String())
	}
	return true
}

// list keeps a wrong item as a zero value, so that indexes match the document.
func (d *decoder) list(n *yaml.Node, path string, v reflect.Value) bool {
	if n.Kind == yaml.MappingNode {
		return d.wrongType(n, path, "a list")
	}
	items := Items(n)
	v.Set(reflect.MakeSlice(v.Type(), len(items), len(items)))
	for i, item := range items {
		itemPath := fmt.Sprintf("%s[%d]", path, i)
		if IsNull(item) {
			d.report(item, diag.Errorf(code.WrongType, "%s is empty", itemPath), "remove the item")
		}
		d.value(item, itemPath, v.Index(i))
	}
	return true
}

func (d *decoder) mapping(n *yaml.Node, path string, v reflect.Value) bool {
	if n.Kind != yaml.MappingNode {
		return d.wrongType(n, path, "a map")
	}
	prefix, where := "", ""
	if path != "" {
		prefix, where = path+".", " in "+path
	}
	if v.Kind() == reflect.Map {
		v.Set(reflect.MakeMap(v.Type()))
		for key, value := range Pairs(n) {
			item := reflect.New(v.Type().Elem()).Elem()
			d.value(value, prefix+strings.Trim(Name(key.Value), `"`), item)
			v.SetMapIndex(reflect.ValueOf(key.Value).Convert(v.Type().Key()), item)
		}
		return true
	}
	fields := fieldsOf(v.Type())
	for key, value := range Pairs(n) {
		if i := slices.Index(fields.names, key.Value); i >= 0 {
			d.value(value, prefix+key.Value, v.FieldByIndex(fields.indexes[i]))
		} else {
			d.report(key, diag.Errorf(code.UnknownKey, "unknown key %s%s", Name(key.Value), where), SuggestHint(key.Value, fields.names))
		}
	}
	return true
}

type structFields struct {
	names   []string
	indexes [][]int
}

var fieldCache sync.Map

func fieldsOf(t reflect.Type) structFields {
	if cached, ok := fieldCache.Load(t); ok {
		return cached.(structFields)
	}
	var fields structFields
	for i := range t.NumField() {
		name, options, _ := strings.Cut(t.Field(i).Tag.Get("yaml"), ",")
		switch {
		case strings.Contains(options, "inline"):
			inner := fieldsOf(t.Field(i).Type)
			fields.names = append(fields.names, inner.names...)
			for _, index := range inner.indexes {
				fields.indexes = append(fields.indexes, append([]int{i}, index...))
			}
		case name != "" && name != "-":
			fields.names, fields.indexes = append(fields.names, name), append(fields.indexes, []int{i})
		}
	}
	fieldCache.Store(t, fields)
	return fields
}
