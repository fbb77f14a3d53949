// Package lint finds text that parses, but plainly does not say what its writer
// meant. It gives only warnings, and they never repeat a value.
package lint

import (
	"bytes"
	"iter"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/routerd-iso/routerd-iso/bootstrap/yamldoc"
)

// value is a scalar, with the keys that it is under.
type value struct {
	*yaml.Node
	// key is the nearest one.
	key *yaml.Node
	use use
}

// use is what becomes of a value.
type use int

const (
	setting use = iota
	password
	command
	// content is passed on to a program that has a syntax of its own.
	content
)

func useOf(key string, outer use) use {
	switch key = strings.ToLower(key); {
	case key == "runcmd" || key == "bootcmd" || key == "run":
		return command
	case slices.Contains([]string{"content", "command", "args", "script", "env", "template"}, key):
		return content
	case strings.HasSuffix(key, "password") || strings.HasSuffix(key, "passwd") || slices.Contains([]string{"passphrase", "psk", "presharedkey", "secret"}, key):
		return password
	case outer == password && key != "list":
		// The list of chpasswd holds passwords, and its other keys do not.
		return setting
	}
	return outer
}

// values yields each scalar that is under a key, once even if aliases repeat it.
// It yields none of a document that has none of the clues, which are characters.
func values(doc *yamldoc.Document, clues string) iter.Seq[value] {
	return func(yield func(value) bool) {
		if !bytes.ContainsAny(doc.Text, clues+`\`) {
			return
		}
		seen, mayRepeat := map[*yaml.Node]bool{}, bytes.ContainsRune(doc.Text, '&')
		var walk func(v value) bool
		walk = func(v value) bool {
			if seen[v.Node] {
				return true
			} else if mayRepeat {
				seen[v.Node] = true
			}
			if v.Kind == yaml.ScalarNode {
				return v.key == nil || yield(v)
			}
			for key, inner := range yamldoc.Pairs(v.Node) {
				if !walk(value{inner, key, useOf(key.Value, v.use)}) {
					return false
				}
			}
			return v.Kind == yaml.MappingNode || !slices.ContainsFunc(v.Content, func(item *yaml.Node) bool { return !walk(value{item, v.key, v.use}) })
		}
		walk(value{Node: doc.Root})
	}
}

func (v value) name() string { return yamldoc.Name(v.key.Value) }

// maxProblems is more than anyone reads, and bounds the work on a hostile document.
const maxProblems = 20
