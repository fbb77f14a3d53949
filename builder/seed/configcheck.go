package seed

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/routerd-iso/routerd-iso/bootstrap/bundle"
	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/routerconfig"
	"github.com/routerd-iso/routerd-iso/bootstrap/userdata"
	"github.com/routerd-iso/routerd-iso/builder/pack"
	"github.com/routerd-iso/routerd-iso/internal/code"
	"github.com/routerd-iso/routerd-iso/internal/nodekey"
)

// Check reports what is wrong with the router configs and key files.
func (c *ConfigDisk) Check() (problems diag.List) {
	for _, name := range c.routerConfigs() {
		problems = append(problems, routerconfig.Check(c.describe(name), c.Files[name])...)
	}
	for _, name := range c.keyFiles() {
		_, found := userdata.ParseAuthorizedKeys(c.describe(name), c.Files[name])
		problems = append(problems, found...)
	}
	for _, name := range c.hostKeys() {
		if _, err := nodekey.Parse(nodekey.Tidy(c.Files[name])); err != nil {
			problems = append(problems, diag.Errorf(code.HostKeyInvalid, "cannot use %s: %v", c.describe(name), err))
		}
	}
	if len(c.routerConfigs()) == 0 && c.Files[UserDataFile] == nil && len(c.hostKeys()) == 0 {
		problems = append(problems, diag.Errorf(code.ConfigMissing, "%s holds no router config", c.name).
			WithHint("add router.yaml, or routerd/hosts/HOSTNAME.yaml for each node"))
	}
	for _, name := range slices.Sorted(maps.Keys(c.Files)) {
		if pack.IsEncrypted(c.Files[name]) {
			problems = append(problems, diag.Warningf(code.EncryptedInput, "%s is encrypted with age, and a node does not decrypt it", c.describe(name)).
				WithHint("use 'routerd-iso fleet --identity'"))
		}
	}
	for _, left := range c.leftOut {
		problems = append(problems, diag.Warningf(code.ConfigFileLeftOut, "%s is not on the disk", left.Path).WithHint("%s", left.Hint))
	}
	for _, name := range c.unread() {
		problems = append(problems, diag.Warningf(code.ConfigFileLeftOut, "no node reads %s", c.describe(name)).
			WithHint("under routerd/hosts/ a node reads NAME.yaml, NAME/secrets/, NAME/authorized_keys and NAME/%s", nodekey.File))
	}
	return problems
}

var secretPath = regexp.MustCompile(`^(routerd/(hosts/[^/]+/)?)?secrets/`)

// unread returns the files on the disk that no node looks for.
func (c *ConfigDisk) unread() []string {
	read := slices.Concat(c.routerConfigs(), c.keyFiles(), c.hostKeys(), []string{UserDataFile, "routerd/" + UserDataFile})
	return slices.DeleteFunc(slices.Sorted(maps.Keys(c.Files)), func(name string) bool {
		return strings.Contains(name, "/.") || secretPath.MatchString(name) || slices.Contains(read, name)
	})
}

// CheckNode refuses a config that is bound to another node. The disk's own
// user-data names the node, else the hostname of its seed, if that is known.
func (c *ConfigDisk) CheckNode(seedHostname string) diag.List {
	hostname := cmp.Or(Hostname(c.Files), seedHostname)
	if hostname == "" && c.metadata.Node != "" {
		return diag.List{diag.Warningf(bundle.CodeInvalid, "the bundle is for the node %.64q, but any node takes this disk", c.metadata.Node).
			WithHint("attach it to that node alone")}
	}
	return pack.CheckNode(c.metadata, hostname)
}
