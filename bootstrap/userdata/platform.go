package userdata

import (
	"bytes"
	"errors"
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/yamldoc"
)

// platformMark starts the platform part, and carries the version of its format.
const platformMark = "#cloud-config\n# routerd-iso platform settings, format 1\n"

// Platform is what flags or a fleet file say about a node. Every field is optional.
type Platform struct {
	Hostname       string
	LoginUser      string
	AuthorizedKeys []string
	PasswordHash   string
	DisableRoot    bool
	// SSHPasswordAuth turns on passwords for SSH.
	SSHPasswordAuth bool
	Routerd         Routerd
	KeepLinks       []string
	// ConfirmTimeout is a duration such as 90s, or a number of seconds.
	ConfirmTimeout string
	HealthChecks   []HealthCheck
	RebootWindow   string
}

// normalised checks each setting, and returns them as a node will read them.
func (p Platform) normalised() (Platform, diag.List) {
	var problems diag.List
	check := func(name string, value *string, normalise func(string) (string, error)) {
		if *value = strings.TrimSpace(*value); *value != "" {
			var err error
			*value, err = normalise(*value)
			problems = append(problems, badSetting(name, err)...)
		}
	}
	check("hostname", &p.Hostname, normaliseHostname)
	check("login_user", &p.LoginUser, func(name string) (string, error) {
		if name == defaultUser {
			return "", errors.New(`"default" is no user's name; leave the setting out for the image's login user`)
		}
		return checkName(name)
	})
	check("password_hash", &p.PasswordHash, checkHash)
	check("role", &p.Routerd.NodeRole, checkLine)
	check("transport_secret_ref", &p.Routerd.TransportSecretRef, checkLine)
	check("report_url", &p.Routerd.ReportURL, checkURL)
	check("config_url", &p.Routerd.Pointer.URL, checkURL)
	check("config_sha256", &p.Routerd.Pointer.SHA256, NormaliseDigest)
	check("config_public_key", &p.Routerd.Pointer.PublicKey, normalisePublicKey)
	check("config_signature_url", &p.Routerd.Pointer.SignatureURL, checkURL)
	check("follow_url", &p.Routerd.Pointer.FollowURL, checkURL)
	check("follow_interval", &p.Routerd.Pointer.FollowInterval, normaliseInterval)
	check("confirm_timeout", &p.ConfirmTimeout, normaliseTimeout)
	check("reboot_window", &p.RebootWindow, checkWindow)
	keys := p.AuthorizedKeys
	p.AuthorizedKeys = nil
	for _, key := range keys {
		if check("ssh_authorized_keys", &key, ParseKey); key != "" {
			p.AuthorizedKeys = append(p.AuthorizedKeys, key)
		}
	}
	problems = append(problems, p.normaliseLists()...)
	return p, problems
}

func (p *Platform) normaliseLists() diag.List {
	var err error
	p.KeepLinks, err = appendLinks(nil, strings.Join(p.KeepLinks, " "))
	problems, given := badSetting("keep_links", err), p.HealthChecks
	p.HealthChecks = nil
	for _, check := range given {
		check, err := check.normalised()
		p.HealthChecks, problems = append(p.HealthChecks, check), append(problems, badSetting("health_checks", err)...)
	}
	return problems
}

func badSetting(name string, err error) diag.List {
	if err == nil {
		return nil
	}
	problem := problemAt(name, err)
	problem.Setting = name
	return diag.List{problem}
}

// quoted returns text as a YAML scalar that no dialect retypes. Go's escapes are
// all YAML's too, given valid UTF-8.
func quoted(text string) string { return strconv.QuoteToASCII(text) }

// marshal writes the platform part.
func (p Platform) marshal() []byte {
	var top, user, routerd strings.Builder
	text := func(to *strings.Builder, key, value string) {
		if value != "" {
			to.WriteString(key + ": " + quoted(value) + "\n")
		}
	}
	line := func(to *strings.Builder, wanted bool, line string) {
		if wanted {
			to.WriteString(line + "\n")
		}
	}
	text(&top, "hostname", p.Hostname)
	// As a map, user also wins over a map in the operator's document; text would not.
	text(&user, "  name", p.LoginUser)
	text(&user, "  hashed_passwd", p.PasswordHash)
	line(&user, p.PasswordHash != "", "  lock_passwd: false")
	// password alone would be skipped if the operator's chpasswd names anybody. It
	// is there to win over the operator's password.
	if isPortableHash(p.PasswordHash) {
		text(&top, "password", p.PasswordHash)
		line(&top, true, "chpasswd:\n  expire: false")
	}
	line(&top, user.Len() > 0, "user:\n"+strings.TrimSuffix(user.String(), "\n"))
	line(&top, len(p.AuthorizedKeys) > 0, "ssh_authorized_keys:")
	for _, key := range p.AuthorizedKeys {
		line(&top, true, "  - "+quoted(key))
	}
	// cloud-init turns root's keys away unless it is told not to.
	line(&top, p.DisableRoot || p.LoginUser == "root", "disable_root: "+strconv.FormatBool(p.DisableRoot))
	line(&top, p.SSHPasswordAuth, "ssh_pwauth: true")
	text(&routerd, "  node_role", p.Routerd.NodeRole)
	text(&routerd, "  follow_url", p.Routerd.Pointer.FollowURL)
	text(&routerd, "  follow_interval", p.Routerd.Pointer.FollowInterval)
	text(&routerd, "  config_url", p.Routerd.Pointer.URL)
	text(&routerd, "  config_sha256", p.Routerd.Pointer.SHA256)
	text(&routerd, "  config_public_key", p.Routerd.Pointer.PublicKey)
	text(&routerd, "  config_signature_url", p.Routerd.Pointer.SignatureURL)
	text(&routerd, "  transport_secret_ref", p.Routerd.TransportSecretRef)
	text(&routerd, "  report_url", p.Routerd.ReportURL)
	line(&routerd, p.Routerd.KeepUplinkDHCP, "  keep_uplink_dhcp: true")
	line(&routerd, len(p.KeepLinks) > 0, "  keep_links:")
	for _, link := range p.KeepLinks {
		line(&routerd, true, "    - "+quoted(link))
	}
	text(&routerd, "  confirm_timeout", p.ConfirmTimeout)
	text(&routerd, "  reboot_window", p.RebootWindow)
	line(&routerd, len(p.HealthChecks) > 0, "  health_checks:")
	for _, check := range p.HealthChecks {
		key, value := check.setting()
		text(&routerd, "    - "+key, value)
	}
	line(&top, routerd.Len() > 0, "routerd:")
	line(&top, top.Len() == 0, "{}")
	return []byte(platformMark + top.String() + routerd.String())
}

// unmarshalPlatform is the inverse of marshal. It returns nil for a part without
// the mark, and for one that was edited to say more than a Platform can hold.
func unmarshalPlatform(body []byte) *Platform {
	if !bytes.HasPrefix(bytes.ReplaceAll(body, []byte("\r"), nil), []byte(platformMark)) {
		return nil
	}
	doc, problems := yamldoc.Parse("", body, yamldoc.Options{MaxNodes: maxValues})
	if problems != nil {
		return nil
	}
	text := func(path ...any) string { return yamldoc.Scalar(yamldoc.Get(doc.Root, path...)) }
	p := Platform{
		Hostname:        text("hostname"),
		LoginUser:       text("user", "name"),
		PasswordHash:    text("user", "hashed_passwd"),
		DisableRoot:     text("disable_root") == "true",
		SSHPasswordAuth: text("ssh_pwauth") == "true",
		ConfirmTimeout:  text("routerd", "confirm_timeout"),
		RebootWindow:    text("routerd", "reboot_window"),
		Routerd: Routerd{
			NodeRole:           text("routerd", "node_role"),
			TransportSecretRef: text("routerd", "transport_secret_ref"),
			ReportURL:          text("routerd", "report_url"),
			KeepUplinkDHCP:     text("routerd", "keep_uplink_dhcp") == "true",
			Pointer: Pointer{
				URL:          text("routerd", "config_url"),
				SHA256:       text("routerd", "config_sha256"),
				PublicKey:    text("routerd", "config_public_key"),
				SignatureURL: text("routerd", "config_signature_url"),

				FollowURL:      text("routerd", "follow_url"),
				FollowInterval: text("routerd", "follow_interval"),
			},
		},
	}
	for _, key := range yamldoc.Items(yamldoc.Get(doc.Root, "ssh_authorized_keys")) {
		p.AuthorizedKeys = append(p.AuthorizedKeys, key.Value)
	}
	for _, link := range yamldoc.Items(yamldoc.Get(doc.Root, "routerd", "keep_links")) {
		p.KeepLinks = append(p.KeepLinks, link.Value)
	}
	if checks := yamldoc.Get(doc.Root, "routerd", "health_checks"); doc.DecodeNode(checks, "", &p.HealthChecks) != nil {
		return nil
	}
	var again yaml.Node
	if yaml.Unmarshal(p.marshal(), &again) != nil || !equal(again.Content[0], doc.Root) {
		return nil
	}
	return &p
}
