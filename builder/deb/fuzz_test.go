package deb

import (
	"testing"

	"slices"
	"strings"
)

func FuzzControl(f *testing.F) {
	f.Add("Package: a\nDepends: b (>= 1) | c,\n d:any\n\n\nPackage: b\n")
	f.Fuzz(func(t *testing.T, text string) {
		for _, stanza := range Stanzas(text) {
			if !slices.Equal(Stanzas(string(stanza)), []Stanza{stanza}) || strings.Contains(stanza.Field("Package"), "\n") || slices.Contains(stanza.Depends(), "") {
				t.Errorf("got %q", stanza)
			}
		}
	})
}
