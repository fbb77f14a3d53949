package imagecheck

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/userdata"
	"github.com/routerd-iso/routerd-iso/bootstrap/yamldoc"
	"github.com/routerd-iso/routerd-iso/internal/code"
)

// notStandard maps programs that user-data from other systems often runs, and that the
// standard image lacks, to their packages. Those with none have no use on a node.
var notStandard = map[string]string{
	"cloud-init": "", "cloud-init-per": "", "netplan": "", "nmcli": "", "ifup": "", "ifdown": "", "ifreload": "", "snap": "",
	"yum": "", "dnf": "", "apk": "", "zypper": "", "update-grub": "",
	"ansible-pull": "ansible", "ansible-playbook": "ansible", "aws": "awscli", "az": "azure-cli", "dhclient": "isc-dhcp-client",
	"docker": "docker.io", "firewall-cmd": "firewalld", "fish": "fish", "git": "git", "pip": "python3-pip", "pip3": "python3-pip",
	"python": "python-is-python3", "python3": "python3", "ruby": "ruby", "ufw": "ufw", "unzip": "unzip", "vtysh": "frr", "wget": "wget", "zsh": "zsh",
}

// The programs behind folders of settings, and behind services.
var (
	readers = map[string]string{
		"/etc/netplan/": "netplan", "/etc/cloud/": "cloud-init", "/var/lib/cloud/scripts/": "cloud-init", "/etc/network/interfaces": "ifup",
		"/etc/NetworkManager/": "nmcli", "/etc/sysconfig/network-scripts/": "ifup", "/etc/ufw/": "ufw", "/etc/docker/": "docker", "/etc/frr/": "vtysh",
	}
	services = map[string]string{"networking": "ifup", "NetworkManager": "nmcli", "docker": "docker", "frr": "vtysh", "ufw": "ufw", "firewalld": "firewall-cmd"}
)

// use is a program that some part of user-data counts on.
type use struct{ where, program string }

// Software warns of each program that user-data counts on, and that neither the image
// nor the user-data brings. Where the image's files are unknown, as for a nil Image,
// it goes by the standard image. Problems give name as their file.
func (img *Image) Software(name string, node *userdata.Config) (problems diag.List) {
	text, seen := commandText(node), map[string]bool{}
	for _, u := range usesOf(node) {
		program := path.Base(u.program)
		if seen[program] {
			continue
		}
		seen[program] = true
		if which := img.lacking(u.program, node, text); which != "" && !provides(node, text, u.program) {
			p := diag.Warningf(code.ProgramMissing, "%s counts on the program %s, which %s lacks", u.where, yamldoc.Name(program), which)
			p.File, p.Hint = name, remedyFor(program)
			problems = append(problems, p)
		}
	}
	return problems
}

func remedyFor(program string) string {
	switch pkg, listed := notStandard[program]; {
	case !listed:
		return "add its package to `packages` here or in image.yaml"
	case pkg == "":
		return "remove it: a node has no cloud-init, gets its network from network-config and router.yaml, and its packages from apt"
	default:
		return "add " + pkg + " to `packages` here or in image.yaml; if your image has it, check with --image"
	}
}

var installing = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\b(install|dpkg|tar|ln|cp|mv|chmod)\s|\|\s*(sudo )?(ba)?sh\b|\bPATH=|\(\)\s*\{|\b(function|source)\s|(?m:^)\s*\. `)
})

// lacking names the image that is known to lack a program, or returns "".
func (img *Image) lacking(program string, node *userdata.Config, text string) string {
	_, listed := notStandard[path.Base(program)]
	if img == nil || img.root == nil {
		if listed && slices.Contains([]string{".", "/bin", "/sbin", "/usr/bin", "/usr/sbin"}, path.Dir(program)) {
			return "the standard image"
		}
		return ""
	}
	// There is no telling which other programs a package or a command brings.
	mayCome := !listed && (len(node.Packages) > 0 || installing().MatchString(text) || strings.Contains(program, "/") && !strings.Contains(program, "bin/"))
	if mayCome || slices.ContainsFunc(programPaths(program), img.Has) {
		return ""
	}
	return "the image"
}

// provides reports whether user-data brings a program, or looks whether it is there.
func provides(node *userdata.Config, text, program string) bool {
	base := path.Base(program)
	// Debian has several packages for some, such as docker-ce and python3-yaml.
	stem := strings.FieldsFunc(notStandard[base]+" "+base+" x", func(r rune) bool { return r == '-' || r == '.' || r == ' ' })[0]
	brings := func(p userdata.Package) bool {
		return strings.HasPrefix(p.Name, stem) || strings.Contains(p.Name, base)
	}
	mention := regexp.MustCompile(`(\binstall\s.*|\b(command -v|which|type|hash)\s+|-[xef] \S*/|https?://\S*)(` + regexp.QuoteMeta(stem) + `|` + regexp.QuoteMeta(base) + `)`)
	return slices.ContainsFunc(node.Packages, brings) || mention.MatchString(text) ||
		slices.ContainsFunc(programPaths(program), func(path string) bool { return writes(node, path) })
}

func usesOf(node *userdata.Config) (uses []use) {
	for _, c := range commandsOf(node) {
		for _, program := range programsIn(c.text) {
			uses = append(uses, use{c.where, program})
		}
	}
	for _, user := range append([]userdata.User{node.DefaultUser}, node.Users...) {
		if user.Shell != "" {
			uses = append(uses, use{"a user's shell", user.Shell})
		}
	}
	for i, file := range node.WriteFiles {
		where := fmt.Sprintf("item %d of write_files", i+1)
		for prefix, program := range readers {
			if strings.HasPrefix(file.Path, prefix) {
				uses = append(uses, use{where, program})
			}
		}
		if program := interpreter(string(file.Content)); program != "" && file.Mode&0o111 != 0 {
			uses = append(uses, use{where, program})
		}
	}
	return uses
}
