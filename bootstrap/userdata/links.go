package userdata

import (
	"errors"
	"slices"
	"strings"
	"unicode"
)

// maxLinkName is the kernel's limit.
const maxLinkName = 15

func isLinkName(name string) bool {
	return madeOf(name, "._-") && len(name) <= maxLinkName && name[0] != '.' && name[0] != '-'
}

// appendLinks adds the names in text, which commas or spaces may separate, each once.
func appendLinks(links []string, text string) (_ []string, err error) {
	for name := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' || r == ';' || unicode.IsSpace(r) }) {
		if !isLinkName(name) {
			err = errors.New(`a link is named as the kernel does, such as ens20: up to 15 letters, digits, ".", "_" and "-"`)
		} else if !slices.Contains(links, name) {
			links = append(links, name)
		}
	}
	return links, err
}

func (r *reader) links(f field) (links []string) {
	for _, item := range r.items(f) {
		var err error
		if links, err = appendLinks(links, r.text(item)); err != nil {
			r.report(item.Node, problemAt(f.path, err))
		}
	}
	return links
}
