package userdata

import (
	"strings"
	"time"
)

// Config is what user-data asks of a node. Every value in it has been checked: a
// bad one was reported and left out.
type Config struct {
	// Hostname is the name to set, chosen from hostname and fqdn as cloud-init
	// does on Debian and Ubuntu. FQDN is empty unless the document gives one.
	Hostname string
	FQDN     string
	EtcHosts HostsMode
	// AuthorizedKeys are authorized_keys lines for the login user.
	AuthorizedKeys []string
	Routerd        Routerd
	// KeepLinks, ConfirmTimeout and HealthChecks are under routerd too. The links
	// are kernel names, each once, and the timeout is 0 unless given.
	KeepLinks      []string
	ConfirmTimeout time.Duration
	HealthChecks   []HealthCheck
	// RebootWindow, if set, is when an order's image may be booted. One that cannot be read is "never".
	RebootWindow string

	// DefaultUser is what the document says of the login user. An empty Name
	// stands for the image's.
	DefaultUser User
	// NoDefaultUser is set when users leaves out "default" and user is absent.
	NoDefaultUser bool
	// Users are the other users, each name once.
	Users []User
	// Passwords come from chpasswd, else from password.
	Passwords []Password
	// ExpirePasswords is chpasswd.expire, which is on unless turned off. It is
	// false when Passwords is empty.
	ExpirePasswords bool
	// SSHPasswordAuth is nil where sshd's setting is to stay as it is.
	SSHPasswordAuth *bool
	// DisableRoot is true only if the document says so.
	DisableRoot bool

	Timezone      string
	WriteFiles    []File
	BootCmd       []Command
	RunCmd        []Command
	Packages      []Package
	PackageUpdate bool
	// Scripts are in the order in which they run.
	Scripts []Script
}

// FullName is the hostname with its domain, where FQDN gives one for that name.
func (c Config) FullName() string {
	if strings.HasPrefix(strings.ToLower(c.FQDN), strings.ToLower(c.Hostname)+".") {
		return c.FQDN
	}
	return c.Hostname
}

// HostsMode is the value of manage_etc_hosts.
type HostsMode string

// What may happen to /etc/hosts.
const (
	HostsUnmanaged HostsMode = ""
	HostsTemplate  HostsMode = "template"  // the whole file is written
	HostsLocalhost HostsMode = "localhost" // only the line for 127.0.1.1
)

// Routerd is the routerd key.
type Routerd struct {
	NodeRole           string
	TransportSecretRef string
	ReportURL          string
	KeepUplinkDHCP     bool
	Pointer            Pointer
}

// Pointer says where a node's config is and how to check it. Its fields always
// come together, from one source; the zero value means that none was given.
type Pointer struct {
	URL string
	// SHA256 is 64 hex digits in lower case.
	SHA256       string
	PublicKey    string
	SignatureURL string
	// FollowURL is the node's order, which PublicKey checks. URL, SHA256 and
	// SignatureURL are then empty. FollowInterval is such as "60s", or empty.
	FollowURL      string
	FollowInterval string
	// Refused is set, and the rest empty, when one of the settings was bad. A
	// config was asked for, but there is nothing that may be fetched.
	Refused bool
}

// User is an item of users, or the key user.
type User struct {
	Name         string
	Gecos        string
	Home         string
	Shell        string
	PrimaryGroup string
	Groups       []string
	UID          *int
	System       bool
	NoCreateHome bool
	NoUserGroup  bool
	ExpireDate   string // YYYY-MM-DD
	Inactive     string // days
	// Sudo holds sudoers rules without the user's name. NoSudo is set when the
	// document says null or false, which takes a default user's rule away.
	Sudo   []string
	NoSudo bool
	// InitialHash is passwd, which applies only to a user who is being created.
	InitialHash    string
	HashedPassword string
	PlainPassword  string
	// UnlockPassword is "lock_passwd: false".
	UnlockPassword bool
	AuthorizedKeys []string
}

// Password is one password to set. It holds no line break.
type Password struct {
	// User is empty for the login user.
	User   string
	Value  string
	Hashed bool
	// Random asks for a generated password; Value is then empty.
	Random bool
}

// File is an item of write_files.
type File struct {
	// Path is absolute and clean.
	Path string
	// Content is decoded.
	Content []byte
	// Mode is as chmod(2) takes it, setuid and the like included.
	Mode uint32
	// Owner is "root" unless given, and Group is empty if only a user was.
	Owner  string
	Group  string
	Append bool
	Defer  bool
	// SourceURL, if set, supplies the content, and Content is the fallback.
	SourceURL     string
	SourceHeaders map[string]string
}

// Command is an item of bootcmd or runcmd: either Shell, to go into the script
// as it is, or Args, each to be quoted.
type Command struct {
	Shell string
	Args  []string
}

// Package is an item of packages. Name never starts with "-".
type Package struct {
	Name    string
	Version string
}

// Script is a "#!" document or part.
type Script struct {
	// Name is safe as a file name, and unique among a Config's scripts.
	Name string
	// Body starts with "#!", and its first line holds no carriage return.
	Body []byte
}
