package imagecheck

import (
	"slices"
	"strings"

	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/userdata"
	"github.com/routerd-iso/routerd-iso/internal/code"
	"github.com/routerd-iso/routerd-iso/internal/feature"
	"github.com/routerd-iso/routerd-iso/internal/routerspec"
)

// Lacks warns of each package and program that neither the image nor the node's
// user-data brings, at the first resource that needs it.
func (img *Image) Lacks(c Config, node *userdata.Config) (problems diag.List) {
	if img.root == nil {
		return nil
	}
	a := audit{root: img.root, node: node, settled: map[need]bool{{}: true}}
	for _, r := range c.spec().Resources {
		problems = slices.Concat(problems, a.packages(r), a.programs(r), a.timesyncd(r))
	}
	for _, r := range c.spec().Off {
		problems = append(problems, a.packages(r)...)
	}
	return problems
}

// audit is one node's needs against one image.
type audit struct {
	*root
	node    *userdata.Config
	settled map[need]bool
}

// unmet returns each need only the first time.
func (a audit) unmet(needs []need) (unmet []need) {
	for _, n := range needs {
		if !a.settled[n] && !a.met(n) {
			unmet = append(unmet, n)
		}
		a.settled[n] = true
	}
	return unmet
}

func (a audit) met(n need) bool {
	if slices.ContainsFunc(a.node.Packages, func(p userdata.Package) bool { return p.Name == n.pkg }) {
		return true
	}
	if n.program == "" {
		name, _, _ := strings.Cut(n.pkg, ":") // An architecture may follow.
		return a.Packages[name]
	}
	return slices.ContainsFunc(programPaths(n.program), func(path string) bool {
		f, _ := a.find(path)
		return f.Executable || writes(a.node, path)
	})
}

func (a audit) packages(r routerspec.Resource) diag.List {
	var names []string
	for _, n := range a.unmet(packagesOf(r, a.Distro)) {
		names = append(names, n.pkg)
	}
	if names == nil {
		return nil
	}
	noun := "package"
	if len(names) > 1 {
		noun = "packages"
	}
	p := diag.Warningf(code.PackageMissing, "%s needs the %s %s, which the image lacks", r, noun, strings.Join(names, ", "))
	return diag.List{r.At(p.WithHint("%s", a.remedy(names...)))}
}

func (a audit) programs(r routerspec.Resource) (problems diag.List) {
	for _, n := range a.unmet(programsOf(r)) {
		p := diag.Warningf(code.ProgramMissing, "%s needs the program %s, which the image lacks", r, n.program)
		if p.Hint = "put it, as an executable file, in a folder that `overlay` in image.yaml names, and build again"; n.pkg != "" {
			p.Hint = a.remedy(n.pkg)
		}
		problems = append(problems, r.At(p))
	}
	return problems
}

func (a audit) timesyncd(r routerspec.Resource) diag.List {
	unit := need{program: "systemd-timesyncd.service"}
	if !usesTimesyncd(r) || a.settled[unit] || a.hasUnit(unit.program) {
		return nil
	}
	a.settled[unit] = true
	p := diag.Warningf(code.ProgramMissing, "%s needs %s, which the image lacks", r, unit.program)
	return diag.List{r.At(p.WithHint("write `provider: chrony`, or build the image again with this release"))}
}

// remedy says what in image.yaml brings some packages.
func (a audit) remedy(packages ...string) string {
	var words, names, entries []string
	foreign := false
	for _, name := range packages {
		switch f, known := feature.ForPackage(name); {
		case known && f.In(a.Suite):
			words = append(words, f.Word)
		case name == "dnsutils":
			// The build adds an empty package of that name beside this one.
			names = append(names, "bind9-dnsutils")
		default:
			names, foreign = append(names, name), foreign || known || strings.HasPrefix(name, "tailscale")
		}
	}
	if words != nil {
		entries = append(entries, "`features: ["+strings.Join(slices.Compact(words), ", ")+"]`")
	}
	if names != nil {
		entries = append(entries, "`packages: {add: ["+strings.Join(names, ", ")+"]}`")
	}
	text := "add " + strings.Join(entries, " and ") + " to image.yaml, and build again"
	if foreign {
		text += " from a mirror that adds what the archive of " + a.Suite + " lacks"
	}
	return text
}
