package userdata

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/yamldoc"
	"github.com/routerd-iso/routerd-iso/internal/code"
	"github.com/routerd-iso/routerd-iso/internal/netfile"
)

// reader turns YAML into a Config. A bad value is reported and left out.
type reader struct {
	origin      origins
	problems    diag.List
	droppedPart bool
	// rejected holds the code of the error at each value that has one.
	rejected map[*yaml.Node]string
	// secrets are found only if wanted, and are problems only if not allowed.
	wantSecrets bool
	secrets     diag.List
	// fileBytes is the decoded size of write_files so far.
	fileBytes int
}

// field is a value, with the name that messages give it.
type field struct {
	*yaml.Node
	path string
}

// setters says what to do with each key of a map.
type setters map[string]func(field)

func (r *reader) report(n *yaml.Node, p diag.Problem) {
	r.problems = append(r.problems, r.origin.locate(p, n))
	if p.Severity == diag.Error && r.rejected != nil {
		r.rejected[n] = p.Code
	}
}

func (r *reader) invalid(f field, reason, hint string) {
	r.report(f.Node, diag.Errorf(code.InvalidValue, "%s %s", f.path, reason).WithHint("%s", hint))
}

func (r *reader) wrongType(f field, want string) {
	r.report(f.Node, yamldoc.WrongType(f.Node, f.path, want))
}

// errorFree runs read and reports whether it found no error.
func (r *reader) errorFree(read func()) bool {
	before := len(r.problems)
	read()
	return !r.problems[before:].HasErrors()
}

// fields calls the setter of each key of a map, and reports the keys that have
// none. As in cloud-init, "-" in a key may stand for "_".
func (r *reader) fields(f field, known setters) {
	if !yamldoc.IsNull(f.Node) && f.Kind != yaml.MappingNode {
		r.wrongType(f, "a map")
	}
	var names []string
	for key, value := range yamldoc.Pairs(f.Node) {
		if set := known[strings.ReplaceAll(key.Value, "-", "_")]; set != nil {
			set(field{value, strings.TrimPrefix(f.path+"."+key.Value, ".")})
			continue
		}
		if names == nil {
			names = slices.Sorted(maps.Keys(known))
		}
		r.report(key, unknownKey(f.path, key.Value, names))
	}
}

// items returns the items of a list, without the null ones.
func (r *reader) items(f field) []field {
	var items []field
	for _, item := range yamldoc.Items(f.Node) {
		if !yamldoc.IsNull(item) {
			items = append(items, field{item, f.path + "[]"})
		}
	}
	return items
}

// list is items for a key that takes nothing but a list.
func (r *reader) list(f field) []field {
	if !yamldoc.IsNull(f.Node) && f.Kind != yaml.SequenceNode {
		r.wrongType(f, "a list")
		return nil
	}
	return r.items(f)
}

// text returns a value's source text, and "" for a null or a bad value.
func (r *reader) text(f field) string {
	if f.Kind != yaml.ScalarNode {
		r.wrongType(f, "text")
	} else if strings.Contains(f.Value, "\x00") {
		r.invalid(f, "holds a NUL", "remove it")
		return ""
	}
	return yamldoc.Scalar(f.Node)
}

// checked returns a value as normalise leaves it, and "" for a null or bad one.
func (r *reader) checked(f field, normalise func(string) (string, error)) string {
	text := strings.TrimSpace(r.text(f))
	if text == "" {
		return ""
	}
	text, err := normalise(text)
	if err != nil {
		r.report(f.Node, problemAt(f.path, err))
		return ""
	}
	return text
}

// problemAt names the key that an error of this package's checks is about.
func problemAt(path string, err error) diag.Problem {
	p := diag.Errorf(code.InvalidValue, "%v", err)
	errors.As(err, &p)
	p.Message = path + ": " + p.Message
	return p
}

func (r *reader) setText(to *string, normalise func(string) (string, error)) func(field) {
	return func(f field) { *to = r.checked(f, normalise) }
}

func (r *reader) setBool(to *bool) func(field) {
	return func(f field) {
		if value, ok := yamldoc.Bool(f.Value); ok {
			*to = value
		} else if !yamldoc.IsNull(f.Node) {
			r.wrongType(f, "true or false")
		}
	}
}

func ignore(field) {}

// unsupportedKeys are cloud-init's, and so no misspelling of ours.
const unsupportedKeys = " allow_public_ssh_keys ansible apt apt_pipelining autoinstall byobu_by_default ca_certs chef" +
	" cloud_config_modules cloud_final_modules cloud_init_modules create_groups create_hostname_file datasource device_aliases" +
	" disable_ec2_metadata disable_root_opts disk_setup doas drivers final_message fs_setup groups growpart keyboard landscape" +
	" locale lxd manage_resolv_conf mounts no_log_init no_ssh_fingerprints ntp output package_reboot_if_required" +
	" phone_home power_state prefer_fqdn_over_hostname preserve_hostname puppet random_seed reporting resize_rootfs resolv_conf" +
	" rsyslog salt_minion selinux_user snap snapuser ssh ssh_deletekeys ssh_genkeytypes ssh_import_id ssh_keys" +
	" ssh_publish_hostkeys ssh_quiet_keygen ssh_redirect_user swap system_info ubuntu_advantage ubuntu_pro updates wireguard yum_repos "

func unknownKey(parent, key string, known []string) diag.Problem {
	name := yamldoc.Name(key)
	if parent != "" {
		name += " in " + parent
	}
	p := diag.Warningf(code.UnknownKey, "unknown key %s is ignored", name)
	switch {
	case parent == "" && (key == "network" || netfile.IsKey(key)):
		return p.WithHint(networkHint)
	case key != "" && strings.Contains(unsupportedKeys, " "+strings.ReplaceAll(key, "-", "_")+" "):
		return p.WithHint("cloud-init has this key, but a node does not act on it")
	case parent == "" && slices.Contains(routerdKeys(), key):
		return p.WithHint(`indent it under "routerd:"`)
	}
	return p.WithHint("%s", yamldoc.SuggestHint(key, known))
}
