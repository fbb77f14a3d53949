// Package deb reads Debian control data and rewrites binary packages.
package deb

import (
	"strings"
)

// Stanza is one paragraph of a control file or package index.
type Stanza string

// Stanzas splits control data into its paragraphs.
func Stanzas(text string) []Stanza {
	var stanzas []Stanza
	for paragraph := range strings.SplitSeq(text, "\n\n") {
		if paragraph = strings.Trim(paragraph, "\n"); paragraph != "" {
			stanzas = append(stanzas, Stanza(paragraph+"\n"))
		}
	}
	return stanzas
}

// Field returns the first line of a field's value, or "".
func (s Stanza) Field(name string) string {
	for line := range strings.Lines(string(s)) {
		if key, value, ok := strings.Cut(line, ":"); ok && strings.EqualFold(key, name) {
			return strings.TrimSpace(value)
		}
	}
	return ""
}

// Depends returns the first alternative of each dependency, without its version.
func (s Stanza) Depends() []string {
	var names []string
	for dependency := range strings.SplitSeq(s.Field("Depends"), ",") {
		words := strings.FieldsFunc(dependency, func(r rune) bool { return strings.ContainsRune(" (|:", r) })
		if len(words) > 0 {
			names = append(names, words[0])
		}
	}
	return names
}
