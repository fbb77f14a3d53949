package spec

import (
	"slices"
	"strings"

	"github.com/routerd-iso/routerd-iso/builder/distro"
	"github.com/routerd-iso/routerd-iso/internal/feature"
)

func (c *checker) checkFeatures() {
	target, _ := distro.Find(c.Distro, c.Suite, c.Arch) // checkPackages reports an unknown one
	for i, word := range c.Features {
		at := key{"features", i}
		c.oneOf(at, word, feature.Words()...)
		f, _ := feature.Find(word)
		if !f.In(target.Suite) {
			c.invalidf(at, "the feature %s needs %s, which %s does not have; choose another suite, or put %s in an overlay",
				word, strings.Join(f.Packages, " and "), target, strings.Join(f.Programs, " and "))
		}
		for _, name := range f.Packages {
			if slices.Contains(c.Packages.Remove, name) {
				c.invalidf(at, "the feature %s needs %s, which packages.remove takes away", word, name)
			}
		}
	}
}
