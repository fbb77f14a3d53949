package fleet

import (
	_ "embed"

	"github.com/routerd-iso/routerd-iso/bootstrap/userdata"
)

// Starter is a commented fleet.yaml to begin from.
//
//go:embed starter.yaml
var Starter []byte

// Format is the version of fleet.yaml that this release reads.
const Format = 1

// Spec is the content of a fleet.yaml.
type Spec struct {
	Version  int               `yaml:"version,omitempty" jsonschema:"enum=1" jsonschema_description:"The version of this file's format."`
	BaseURL  string            `yaml:"base_url,omitempty" jsonschema_description:"The URL at which the www/ folder is served."`
	Defaults Node              `yaml:"defaults,omitempty" jsonschema_description:"Settings for every node that does not give its own."`
	Nodes    []Node            `yaml:"nodes" jsonschema:"oneof_type=array;string;object" jsonschema_description:"The nodes, as a list or by hostname, or the path of a CSV file, a workbook or Terraform's JSON output."`
	Columns  map[string]string `yaml:"columns,omitempty" jsonschema_description:"For each column that is not named as a node's key: that key, or ignore. The name * stands for all others."`
}

// Node is one router's settings. Paths are relative to the file that holds them.
type Node struct {
	Hostname           string   `yaml:"hostname,omitempty" jsonschema_description:"The node's name, and that of its output folder."`
	Provider           string   `yaml:"provider,omitempty" jsonschema:"enum=pve,enum=aws,enum=azure,enum=oci,enum=metal" jsonschema_description:"Where the node runs, which decides its attach commands. The default is pve."`
	Role               string   `yaml:"role,omitempty" jsonschema_description:"A free-form hint for routerd, such as onprem-router."`
	SSHAuthorizedKeys  []string `yaml:"ssh_authorized_keys,omitempty" jsonschema:"oneof_type=array;string" jsonschema_description:"Public keys that may log in."`
	SSHKey             []string `yaml:"ssh_key,omitempty" jsonschema:"oneof_type=array;string" jsonschema_description:"Files of public keys that may log in."`
	LoginUser          string   `yaml:"login_user,omitempty" jsonschema_description:"The user who gets the keys and password."`
	PasswordHash       string   `yaml:"password_hash,omitempty" jsonschema_description:"The login user's password, as 'openssl passwd -6' prints it."`
	DisableRoot        *bool    `yaml:"disable_root,omitempty" jsonschema_description:"Refuse logins as root."`
	SSHPwauth          *bool    `yaml:"ssh_pwauth,omitempty" jsonschema_description:"Let sshd take passwords."`
	UserData           string   `yaml:"user_data,omitempty" jsonschema_description:"A file of your own user-data, which may be encrypted with age."`
	TransportSecretRef string   `yaml:"transport_secret_ref,omitempty" jsonschema_description:"A pointer to a secret, passed on to routerd."`
	ReportURL          string   `yaml:"report_url,omitempty" jsonschema_description:"Where the node posts its status. For a follower the default is /report under base_url."`
	KeepUplinkDHCP     *bool    `yaml:"keep_uplink_dhcp,omitempty" jsonschema_description:"Keep DHCP on the link that reached the config URL."`
	Format             string   `yaml:"format,omitempty" jsonschema:"enum=iso,enum=vfat,enum=snippet" jsonschema_description:"The seed disk: iso (the default), vfat, or snippet for none."`

	KeepLinks      []string               `yaml:"keep_links,omitempty" jsonschema:"oneof_type=array;string" jsonschema_description:"Links that keep their bootstrap addresses after routerd starts."`
	RebootWindow   string                 `yaml:"reboot_window,omitempty" jsonschema_description:"When a node may reboot into its order's image, such as Sat,Sun 02:00-04:00. The default is at once."`
	ConfirmTimeout string                 `yaml:"confirm_timeout,omitempty" jsonschema_description:"How long a config has to pass its checks. The default is 90s."`
	HealthChecks   []userdata.HealthCheck `yaml:"health_checks,omitempty" jsonschema_description:"Checks that must pass for the node to be ok."`

	Config             string `yaml:"config,omitempty" jsonschema_description:"A router.yaml, or a folder with router.yaml and secrets/. With .tmpl added to its name, it is a template."`
	Delivery           string `yaml:"delivery,omitempty" jsonschema:"enum=follow,enum=url,enum=disk,enum=customize" jsonschema_description:"How the config reaches the node. The default is url if there is a base_url, else disk."`
	ConfigVersion      int64  `yaml:"config_version,omitempty" jsonschema_description:"The bundle's version. A node refuses a signed bundle older than its last."`
	ConfigURL          string `yaml:"config_url,omitempty" jsonschema_description:"The URL of a config that is published by other means, instead of config."`
	ConfigSHA256       string `yaml:"config_sha256,omitempty" jsonschema_description:"The SHA-256 of the object at config_url."`
	ConfigPublicKey    string `yaml:"config_public_key,omitempty" jsonschema_description:"The minisign key, or its .pub file, that signed the object at config_url, or that a follower's seed names."`
	ConfigSignatureURL string `yaml:"config_signature_url,omitempty" jsonschema_description:"The signature's URL, if that is not config_url with .minisig added."`

	Vars           map[string]string `yaml:"vars,omitempty" jsonschema_description:"Values for a template's ${NAME}. A node's own add to those of defaults."`
	HostKey        string            `yaml:"host_key,omitempty" jsonschema_description:"The node's Ed25519 SSH key: a file with the private or the public key, or the public key itself. The default is host-keys/HOSTNAME."`
	FollowInterval string            `yaml:"follow_interval,omitempty" jsonschema_description:"How often a follower asks for a new order. The default is 60s."`
	Image          string            `yaml:"image,omitempty" jsonschema_description:"An ISO to publish, and to name in a follower's order."`

	MAC           string   `yaml:"mac,omitempty" jsonschema_description:"The MAC address of the link that gets address."`
	Address       []string `yaml:"address,omitempty" jsonschema:"oneof_type=array;string" jsonschema_description:"Static addresses for the bootstrap, such as 192.0.2.8/24."`
	Gateway       []string `yaml:"gateway,omitempty" jsonschema:"oneof_type=array;string" jsonschema_description:"The default gateway of each address family."`
	DNS           []string `yaml:"dns,omitempty" jsonschema:"oneof_type=array;string" jsonschema_description:"Name servers to use with address."`
	NetworkConfig string   `yaml:"network_config,omitempty" jsonschema_description:"A network-config file, instead of address."`
	Links         []string `yaml:"links,omitempty" jsonschema:"oneof_type=array;string" jsonschema_description:"The network that each card is on, in order. Nodes that name the same one share it. The default is wan."`

	VMID           int    `yaml:"vmid,omitempty" jsonschema_description:"The Proxmox VM's id."`
	PVENode        string `yaml:"pve_node,omitempty" jsonschema_description:"The Proxmox host on which deploy creates the VM. A cluster needs it."`
	PVEMemory      int    `yaml:"pve_memory,omitempty" jsonschema_description:"The memory of a VM that deploy creates, in MiB. The default is 2048."`
	PVECores       int    `yaml:"pve_cores,omitempty" jsonschema_description:"The cores of a VM that deploy creates. The default is 2."`
	ImportStorage  string `yaml:"import_storage,omitempty" jsonschema_description:"The Proxmox storage through which deploy imports a state disk. The default is iso_storage."`
	State          *bool  `yaml:"state,omitempty" jsonschema_description:"Add a state disk to the VM. The default is true."`
	StateSize      string `yaml:"state_size,omitempty" jsonschema_description:"The size of a new state disk. The default is 1G."`
	ISOStorage     string `yaml:"iso_storage,omitempty" jsonschema_description:"The Proxmox storage for ISOs. The default is local."`
	SnippetStorage string `yaml:"snippet_storage,omitempty" jsonschema_description:"The Proxmox storage for snippets. The default is local."`
	DiskStorage    string `yaml:"disk_storage,omitempty" jsonschema_description:"The Proxmox storage for the state disk and cloud-init drive. The default is local-lvm."`
	SeedSlot       string `yaml:"seed_slot,omitempty" jsonschema_description:"The VM's slot for the seed. The default is scsi1."`
	ConfigSlot     string `yaml:"config_slot,omitempty" jsonschema_description:"The VM's slot for the config disk. The default is scsi2."`
	StateSlot      string `yaml:"state_slot,omitempty" jsonschema_description:"The VM's slot for the state disk. The default is scsi3."`
}

// The values of Node.Provider that are not clouds, and of Node.Delivery.
const (
	providerPVE   = "pve"
	providerMetal = "metal"

	byFollow    = "follow"
	byURL       = "url"
	byDisk      = "disk"
	byCustomize = "customize"
)

func builtInDefaults() Node {
	return Node{
		Provider: providerPVE, Format: "iso", StateSize: "1G",
		ISOStorage: "local", SnippetStorage: "local", DiskStorage: "local-lvm",
		SeedSlot: "scsi1", ConfigSlot: "scsi2", StateSlot: "scsi3",
	}
}

// clone returns a copy that can be decoded into without changing n. It has no vars.
func (n Node) clone() Node {
	for _, flag := range []**bool{&n.DisableRoot, &n.SSHPwauth, &n.KeepUplinkDHCP, &n.State} {
		if *flag != nil {
			*flag = new(**flag)
		}
	}
	n.Vars = nil
	return n
}
