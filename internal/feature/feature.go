// Package feature lists the extras that `features` in image.yaml adds to an
// image, and says which of them brings a package or a program that routerd wants.
package feature

import "slices"

// Feature is one word of `features`.
type Feature struct {
	Word string
	// Purpose names what in routerd needs it.
	Purpose  string
	Packages []string
	// Programs are those of its programs that routerd or a plugin runs.
	Programs []string
	// Absent are the suites whose archives lack its packages.
	Absent []string
}

var all = []Feature{
	{Word: "aws", Purpose: "the AWS provider executor", Packages: []string{"awscli"}, Programs: []string{"aws"}, Absent: []string{"noble"}},
	{Word: "azure", Purpose: "the Azure provider executor", Packages: []string{"azure-cli"}, Programs: []string{"az"}, Absent: []string{"jammy", "noble", "resolute"}},
	{Word: "bfd", Purpose: "BFD", Packages: []string{"frr"}, Programs: []string{"vtysh"}},
	{Word: "dpi", Purpose: "TrafficFlowLog", Packages: []string{"libndpi-bin", "libnetfilter-log1"}},
	{Word: "python", Purpose: "the provider-private-ip-inventory plugin", Packages: []string{"python3"}, Programs: []string{"python3"}},
}

// All returns every feature, sorted by word.
func All() []Feature { return slices.Clone(all) }

// Words returns what `features` takes.
func Words() []string {
	var words []string
	for _, f := range all {
		words = append(words, f.Word)
	}
	return words
}

// Find returns the feature that a word names.
func Find(word string) (Feature, bool) {
	return first(func(f Feature) bool { return f.Word == word })
}

// Packages returns what the words add to an image.
func Packages(words []string) []string {
	var names []string
	for _, word := range words {
		f, _ := Find(word)
		names = append(names, f.Packages...)
	}
	return names
}

// ForPackage returns the feature that installs a package.
func ForPackage(name string) (Feature, bool) {
	return first(func(f Feature) bool { return slices.Contains(f.Packages, name) })
}

// ForProgram returns the feature that brings a program, named without its folder.
func ForProgram(name string) (Feature, bool) {
	return first(func(f Feature) bool { return slices.Contains(f.Programs, name) })
}

// In reports whether a suite has the feature's packages.
func (f Feature) In(suite string) bool { return !slices.Contains(f.Absent, suite) }

func first(match func(Feature) bool) (Feature, bool) {
	i := slices.IndexFunc(all, match)
	if i < 0 {
		return Feature{}, false
	}
	return all[i], true
}
