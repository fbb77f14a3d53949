package schema

import "github.com/invopop/jsonschema"

// cloudConfig is the shape of a #cloud-config document, in the spellings that
// should be written. The reader works on YAML nodes, since cloud-init allows many
// forms of a value; a test holds the two to the same keys.
type cloudConfig struct {
	Hostname       string      `yaml:"hostname" jsonschema_description:"The node's name."`
	FQDN           string      `yaml:"fqdn" jsonschema_description:"The node's name with its domain."`
	ManageEtcHosts any         `yaml:"manage_etc_hosts" jsonschema:"oneof_type=boolean;string" jsonschema_description:"true writes /etc/hosts, and localhost only its line for this node."`
	Keys           []string    `yaml:"ssh_authorized_keys" jsonschema:"oneof_type=array;string" jsonschema_description:"Public keys for the login user."`
	Routerd        routerd     `yaml:"routerd" jsonschema_description:"The node's role, and where its config is."`
	User           namedUser   `yaml:"user" jsonschema_description:"The login user's name or settings."`
	Users          []namedUser `yaml:"users" jsonschema:"oneof_type=array;string" jsonschema_description:"Users to create. The item default keeps the login user."`
	Password       string      `yaml:"password" jsonschema_description:"The login user's password, or its hash."`
	Chpasswd       chpasswd    `yaml:"chpasswd" jsonschema_description:"Passwords to set."`
	SSHPwauth      any         `yaml:"ssh_pwauth" jsonschema:"oneof_type=boolean;string" jsonschema_description:"Let sshd take passwords."`
	DisableRoot    bool        `yaml:"disable_root" jsonschema_description:"Refuse logins as root."`
	Timezone       string      `yaml:"timezone" jsonschema_description:"A zone's name, such as Asia/Tokyo."`
	WriteFiles     []file      `yaml:"write_files" jsonschema_description:"Files to write."`
	BootCmd        []command   `yaml:"bootcmd" jsonschema_description:"Commands that run before the config is installed."`
	RunCmd         []command   `yaml:"runcmd" jsonschema_description:"Commands that run after routerd has started."`
	Packages       []any       `yaml:"packages" jsonschema_description:"Packages to install: each a name, or a list of a name and a version."`
	PackageUpdate  bool        `yaml:"package_update" jsonschema_description:"Refresh the package index."`
	PackageUpgrade bool        `yaml:"package_upgrade" jsonschema_description:"Noted and skipped: build a new image instead."`
	MergeHow       any         `yaml:"merge_how" jsonschema:"oneof_type=array;string" jsonschema_description:"How this part merges into those before it."`
	VendorData     struct {
		Enabled bool `yaml:"enabled" jsonschema_description:"false turns vendor-data off."`
	} `yaml:"vendor_data"`
}

type routerd struct {
	NodeRole           string `yaml:"node_role" jsonschema_description:"A free-form hint, such as onprem-router, spine, rr or edge."`
	ConfigURL          string `yaml:"config_url" jsonschema:"pattern=^https?://" jsonschema_description:"A router.yaml or a bundle."`
	ConfigSHA256       string `yaml:"config_sha256" jsonschema:"pattern=^([Ss][Hh][Aa]256:)?[0-9A-Fa-f]{64}$" jsonschema_description:"The SHA-256 of the object at config_url."`
	ConfigPublicKey    string `yaml:"config_public_key" jsonschema_description:"The minisign key that signed that object."`
	ConfigSignatureURL string `yaml:"config_signature_url" jsonschema:"pattern=^https?://" jsonschema_description:"The signature, if it is not at config_url's path with .minisig added."`
	TransportSecretRef string `yaml:"transport_secret_ref" jsonschema_description:"A pointer to a secret, passed on to routerd."`
	ReportURL          string `yaml:"report_url" jsonschema:"pattern=^https?://" jsonschema_description:"Where the node posts its status."`
	KeepUplinkDHCP     bool   `yaml:"keep_uplink_dhcp" jsonschema_description:"Keep DHCP on the link that reached config_url."`

	FollowURL      string `yaml:"follow_url" jsonschema:"pattern=^https?://" jsonschema_description:"The node's order, instead of config_url. config_public_key checks it."`
	FollowInterval string `yaml:"follow_interval" jsonschema_description:"How often to ask for a new order. The default is 60s."`

	KeepLinks      []string      `yaml:"keep_links" jsonschema:"oneof_type=array;string" jsonschema_description:"Links that keep their bootstrap addresses after routerd starts."`
	RebootWindow   string        `yaml:"reboot_window" jsonschema_description:"When a node may reboot into its order's image, such as Sat,Sun 02:00-04:00. The default is at once."`
	ConfirmTimeout string        `yaml:"confirm_timeout" jsonschema_description:"How long a config has to pass its checks. The default is 90s."`
	HealthChecks   []healthCheck `yaml:"health_checks" jsonschema_description:"Checks that must pass for the node to be ok."`
}

type healthCheck struct {
	Ping string  `yaml:"ping" jsonschema_description:"A host that must answer a ping."`
	TCP  string  `yaml:"tcp" jsonschema_description:"A HOST:PORT that must take a connection."`
	Run  command `yaml:"run" jsonschema_description:"A command that must exit with 0."`
}

// namedUser is a user's settings, or only the name.
type namedUser struct {
	Name            string   `yaml:"name"`
	Gecos           string   `yaml:"gecos" jsonschema_description:"The user's full name."`
	Homedir         string   `yaml:"homedir"`
	Shell           string   `yaml:"shell"`
	PrimaryGroup    string   `yaml:"primary_group"`
	Groups          []string `yaml:"groups" jsonschema:"oneof_type=array;string" jsonschema_description:"Further groups, which are created if missing."`
	UID             int      `yaml:"uid"`
	System          bool     `yaml:"system"`
	NoCreateHome    bool     `yaml:"no_create_home"`
	NoUserGroup     bool     `yaml:"no_user_group"`
	ExpireDate      string   `yaml:"expiredate" jsonschema_description:"The account's last day, as YYYY-MM-DD."`
	Inactive        string   `yaml:"inactive" jsonschema_description:"Days from a password's expiry until the account is disabled."`
	Sudo            any      `yaml:"sudo" jsonschema:"oneof_type=array;string;boolean;null" jsonschema_description:"sudoers rules, or false for none."`
	Passwd          string   `yaml:"passwd" jsonschema_description:"A password's hash, for a new user only."`
	HashedPasswd    string   `yaml:"hashed_passwd" jsonschema_description:"A password's hash."`
	PlainTextPasswd string   `yaml:"plain_text_passwd"`
	LockPasswd      bool     `yaml:"lock_passwd" jsonschema_description:"false lets the password be used."`
	Keys            []string `yaml:"ssh_authorized_keys" jsonschema:"oneof_type=array;string"`
}

func (namedUser) JSONSchemaExtend(s *jsonschema.Schema) {
	s.Type, s.AnyOf = "", []*jsonschema.Schema{{Type: "object"}, {Type: "string"}}
}

type chpasswd struct {
	Expire bool `yaml:"expire" jsonschema_description:"Make users change the password when they log in. The default is true."`
	Users  []struct {
		Name     string `yaml:"name" jsonschema:"required"`
		Password string `yaml:"password"`
		Type     string `yaml:"type" jsonschema:"enum=hash,enum=text,enum=RANDOM"`
	} `yaml:"users"`
	List []string `yaml:"list" jsonschema:"oneof_type=array;string" jsonschema_description:"Lines of user:password."`
}

type file struct {
	Path        string `yaml:"path" jsonschema:"required"`
	Content     string `yaml:"content"`
	Encoding    string `yaml:"encoding" jsonschema_description:"b64, gzip, gz+b64 or text/plain."`
	Permissions string `yaml:"permissions" jsonschema_description:"Octal, in quotes. The default is '0644'."`
	Owner       string `yaml:"owner" jsonschema_description:"user or user:group."`
	Append      bool   `yaml:"append"`
	Defer       bool   `yaml:"defer" jsonschema_description:"Write the file after packages are installed."`
	Source      struct {
		URI     string            `yaml:"uri" jsonschema:"required"`
		Headers map[string]string `yaml:"headers"`
	} `yaml:"source" jsonschema_description:"Where to fetch the content. content is the fallback."`
}

// command is a line of shell, or a program and its arguments.
type command struct{}

func (command) JSONSchema() *jsonschema.Schema {
	return &jsonschema.Schema{AnyOf: []*jsonschema.Schema{{Type: "string"}, {Type: "array"}}}
}
