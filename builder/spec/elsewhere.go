package spec

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/routerd-iso/routerd-iso/builder/digest"
	"github.com/routerd-iso/routerd-iso/builder/lock"
)

// Repository is a signed apt archive besides the distribution's.
type Repository struct {
	Name       string   `yaml:"name" jsonschema_description:"What the lock and the SBOM call it."`
	URL        string   `yaml:"url" jsonschema_description:"Where it is, as on a deb line."`
	Suite      string   `yaml:"suite" jsonschema_description:"The default is the image's. A flat archive's ends with a slash."`
	Components []string `yaml:"components" jsonschema_description:"The default is main."`
	Key        string   `yaml:"key" jsonschema_description:"A file with the OpenPGP keys that sign it, armored or not."`
}

func isDeb(name string) bool { return strings.HasSuffix(strings.ToLower(name), ".deb") }

func (s *Spec) addElsewhere(sel *lock.Selection) {
	for _, path := range s.Packages.Add {
		if isDeb(path) {
			sum, _ := digest.File(path) // Check reports a file that cannot be read.
			sel.Files = append(sel.Files, lock.File{Path: path, Sum: sum})
		}
	}
	for _, r := range s.Repositories {
		if len(r.Components) == 0 && !strings.HasSuffix(r.Suite, "/") {
			r.Components = []string{"main"}
		}
		sel.Repositories = append(sel.Repositories, lock.Repository{
			Name: r.Name, URL: strings.TrimRight(r.URL, "/"), Suite: cmp.Or(r.Suite, sel.Target.Suite), Components: r.Components, KeyFile: r.Key,
		})
	}
}

func (c *checker) checkDeb(at key, path string) {
	if IsURL(path) {
		c.invalidf(at, "a .deb must be a file; download it, or add its archive under repositories")
	} else if info := c.checkPath(at, path); info != nil && !info.Mode().IsRegular() {
		c.invalidf(at, "%s is not a file", path)
	}
}

// sourceWord cannot end a word, or start an option or a comment, in apt's sources.
var sourceWord = regexp.MustCompile(`^[A-Za-z0-9._+~/-]+$`)

func (c *checker) checkRepositories() {
	for i, r := range c.Repositories {
		at := func(field string) key { return key{"repositories", i, field} }
		switch {
		case !lock.ValidName(r.Name) || r.Name == lock.Local:
			c.invalidf(at("name"), "a repository needs a name of two or more lower-case letters, digits and dashes, other than %s", lock.Local)
		case slices.ContainsFunc(c.Repositories[:i], func(other Repository) bool { return other.Name == r.Name }):
			c.invalidf(at("name"), "two repositories are called %s", r.Name)
		case r.URL == "" || r.Key == "":
			c.invalidf(at("name"), "the repository %s needs a url, and a key: the file with the keys that sign it", r.Name)
		case IsURL(r.Key):
			c.invalidf(at("key"), "a repository's key must be a file; download it, and keep it beside the spec")
		case r.Suite != "" && !sourceWord.MatchString(r.Suite):
			c.invalidf(at("suite"), "a repository's suite must be one word")
		case slices.ContainsFunc(r.Components, func(word string) bool { return !sourceWord.MatchString(word) }):
			c.invalidf(at("components"), "write one component an item")
		case strings.HasSuffix(r.Suite, "/") && len(r.Components) > 0:
			c.invalidf(at("components"), "a flat repository, whose suite ends with a slash, has no components")
		default:
			c.checkMirror(at("url"), r.URL)
			c.checkPath(at("key"), r.Key)
		}
	}
}
