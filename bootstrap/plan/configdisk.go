package plan

import (
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/routerd-iso/routerd-iso/bootstrap/bundle"
	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/netconfig"
	"github.com/routerd-iso/routerd-iso/bootstrap/source"
	"github.com/routerd-iso/routerd-iso/bootstrap/userdata"
	"github.com/routerd-iso/routerd-iso/internal/code"
	"github.com/routerd-iso/routerd-iso/internal/nodekey"
)

const hostsDir = "routerd/hosts"

// userDataPaths are the places of a config disk's own user-data.
var userDataPaths = []string{"user-data", "routerd/user-data"}

// configDisk looks files up on a config disk. The zero value has none.
type configDisk struct{ source.Volume }

// diskWith returns the first config disk that has one of the paths, and names those that lose to it.
func (m *Machine) diskWith(problems *diag.List, what string, paths []string) (first configDisk) {
	for _, volume := range m.ConfigDisks {
		switch name, _ := (configDisk{volume}).find(paths...); { // Reading the file reports an error.
		case name == "":
		case first.Files == nil:
			first = configDisk{volume}
		default:
			*problems = append(*problems, diag.Warningf(code.ConfigDiskIgnored, "the %s on %s is ignored, because there is one on %s", what, volume.Name, first.Name).
				WithHint("attach only one config disk"))
		}
	}
	return first
}

// nodeNames are what a node may be called under hostsDir, best first.
type nodeNames []string

func namesOf(hostname string, nics []netconfig.NIC) nodeNames {
	short, _, _ := strings.Cut(hostname, ".")
	names := slices.Compact([]string{hostname, short})
	for _, nic := range nics {
		mac := nic.MAC
		names = append(names, mac, strings.ReplaceAll(mac, ":", ""), strings.ReplaceAll(mac, ":", "-"))
	}
	return slices.DeleteFunc(names, func(name string) bool { return name == "" })
}

// places lists where a file may be, with the node's own before everybody's.
func (names nodeNames) places(name string) []string {
	var paths []string
	for _, node := range names {
		paths = append(paths, path.Join(hostsDir, node, name))
	}
	return append(paths, name, "routerd/"+name)
}

func (names nodeNames) configs() []string {
	var paths []string
	for _, node := range names {
		paths = append(paths, path.Join(hostsDir, node+".yaml"), path.Join(hostsDir, node+".yml"))
	}
	return append(paths, "router.yaml", "router.yml", "routerd/router.yaml", "routerd/router.yml")
}

// find returns the first of the paths that exists. In hostsDir letter case does
// not count, as it does not in hostnames and MACs.
func (d configDisk) find(paths ...string) (string, error) {
	if d.Files == nil {
		return "", nil
	}
	hosts, err := d.hosts()
	if err != nil {
		return hostsDir, err
	}
	for _, name := range paths {
		name = respell(name, hosts)
		if _, err := fs.Stat(d.Files, name); !source.Absent(err) {
			return name, err
		}
	}
	return "", nil
}

func (d configDisk) hosts() ([]fs.DirEntry, error) {
	if info, err := fs.Stat(d.Files, hostsDir); source.Absent(err) || err == nil && !info.IsDir() {
		return nil, nil
	}
	return fs.ReadDir(d.Files, hostsDir)
}

func respell(name string, hosts []fs.DirEntry) string {
	inside, ok := strings.CutPrefix(name, hostsDir+"/")
	if !ok {
		return name
	}
	host, rest, _ := strings.Cut(inside, "/")
	if i := slices.IndexFunc(hosts, func(e fs.DirEntry) bool { return strings.EqualFold(e.Name(), host) }); i >= 0 {
		return path.Join(hostsDir, hosts[i].Name(), rest)
	}
	return name
}

// read returns the first of the files that exists, and reports one that cannot be read.
func (d configDisk) read(problems *diag.List, paths ...string) (data []byte, name string, ok bool) {
	name, err := d.find(paths...)
	if name != "" && err == nil {
		data, err = source.ReadFile(d.Files, name)
	}
	if err != nil {
		*problems = append(*problems, source.Unreadable(d.Name, name, err))
	}
	return data, name, err == nil
}

func (m *Machine) diskKeys(id *Identity) (keys []string, problems diag.List) {
	paths := id.names.places("authorized_keys")
	data, name, _ := m.diskWith(&problems, "authorized_keys file", paths).read(&problems, paths...)
	if len(data) == 0 {
		return nil, problems
	}
	keys, found := userdata.ParseAuthorizedKeys("config-disk/"+name, data)
	return keys, append(problems, found...)
}

// diskWithConfig also warns of secrets on the other disks: a config brings its own.
func (m *Machine) diskWithConfig(id *Identity) configDisk {
	for _, volume := range m.ConfigDisks {
		config, _ := configDisk{volume}.find(id.names.configs()...)
		if secrets, _ := (configDisk{volume}).find(id.names.places(bundle.SecretsDir)...); config == "" && secrets != "" {
			id.Problems = append(id.Problems, diag.Warningf(code.SecretsIgnored, "%s on %s is not installed, because that disk has no config for this node", secrets, volume.Name).
				WithHint("put router.yaml on the disk, or the secrets in the config's bundle"))
		}
	}
	return m.diskWith(&id.Problems, "config", id.names.configs())
}

// bundle returns the node's config with its secrets, or nil if the disk has none for it.
func (d configDisk) bundle(names nodeNames) (*bundle.Bundle, error) {
	config, err := d.find(names.configs()...)
	if err != nil {
		return nil, source.Unreadable(d.Name, config, err)
	}
	if config == "" {
		return nil, nil
	}
	secrets, err := d.find(names.places(bundle.SecretsDir)...)
	if err != nil {
		return nil, source.Unreadable(d.Name, secrets, err)
	}
	return bundle.LoadFS(d.Files, config, secrets)
}

// offersOtherwise reports whether the disk is of use to a node for which it has no config.
func (d configDisk) offersOtherwise(id *Identity) bool {
	if key, _ := nodekey.FromDisk(d.Files, id.Hostname); key != nil {
		return true
	}
	name, _ := d.find(append(id.names.places("authorized_keys"), userDataPaths...)...)
	others, _ := d.find(hostsDir)
	return name != "" && others == ""
}
