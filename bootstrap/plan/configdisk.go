package plan

import (
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/routerd-iso/routerd-iso/bootstrap/bundle"
	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/netconfig"
	"github.com/routerd-iso/routerd-iso/bootstrap/source"
	"github.com/routerd-iso/routerd-iso/bootstrap/userdata"
)

const hostsDir = "routerd/hosts"

// configDisk looks files up on a config disk. The zero value has none.
type configDisk struct {
	source.Volume
	// names are what the node may be called under hostsDir, best first.
	names []string
}

func (m *Machine) configDisk(problems *diag.List) configDisk {
	if len(m.ConfigDisks) == 0 {
		return configDisk{}
	}
	first := m.ConfigDisks[0]
	for _, other := range m.ConfigDisks[1:] {
		*problems = append(*problems, diag.Warningf("config_disk_ignored", "the config on %s is ignored, because there is one on %s", other.Name, first.Name).
			WithHint("attach only one config disk"))
	}
	return configDisk{Volume: first}
}

func nodeNames(hostname string, nics []netconfig.NIC) []string {
	short, _, _ := strings.Cut(hostname, ".")
	names := slices.Compact([]string{hostname, short})
	for _, nic := range nics {
		mac := nic.MAC
		names = append(names, mac, strings.ReplaceAll(mac, ":", ""), strings.ReplaceAll(mac, ":", "-"))
	}
	return slices.DeleteFunc(names, func(name string) bool { return name == "" })
}

// find returns the first of the paths that exists. In hostsDir letter case does
// not count, as it does not in hostnames and MACs.
func (d configDisk) find(paths ...string) (string, error) {
	if d.Files == nil {
		return "", nil
	}
	hosts, err := fs.ReadDir(d.Files, hostsDir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return hostsDir, err
	}
	for _, name := range paths {
		name = respell(name, hosts)
		if _, err := fs.Stat(d.Files, name); !errors.Is(err, fs.ErrNotExist) {
			return name, err
		}
	}
	return "", nil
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

// places lists where a file may be, with the node's own before everybody's.
func (d configDisk) places(name string) []string {
	var paths []string
	for _, node := range d.names {
		paths = append(paths, path.Join(hostsDir, node, name))
	}
	return append(paths, name, "routerd/"+name)
}

// read returns the first of the files that exists, and reports one that cannot be read.
func (d configDisk) read(problems *diag.List, paths ...string) (data []byte, name string) {
	name, err := d.find(paths...)
	if name != "" && err == nil {
		data, err = source.ReadFile(d.Files, name)
	}
	if err != nil {
		*problems = append(*problems, source.Unreadable(d.Name, name, err))
	}
	return data, name
}

func (d configDisk) authorizedKeys(problems *diag.List) []string {
	data, name := d.read(problems, d.places("authorized_keys")...)
	if len(data) == 0 {
		return nil
	}
	keys, found := userdata.ParseAuthorizedKeys("config-disk/"+name, data)
	*problems = append(*problems, found...)
	return keys
}

// bundle returns the node's config with its secrets, or nil if the disk has none for it.
func (d configDisk) bundle() (*bundle.Bundle, error) {
	var paths []string
	for _, node := range d.names {
		paths = append(paths, path.Join(hostsDir, node+".yaml"), path.Join(hostsDir, node+".yml"))
	}
	config, err := d.find(append(paths, "router.yaml", "router.yml", "routerd/router.yaml", "routerd/router.yml")...)
	if err != nil {
		return nil, source.Unreadable(d.Name, config, err)
	}
	if config == "" {
		return nil, nil
	}
	secrets, err := d.find(d.places(bundle.SecretsDir)...)
	if err != nil {
		return nil, source.Unreadable(d.Name, secrets, err)
	}
	return bundle.LoadFS(d.Files, config, secrets)
}

// offersOtherwise reports whether the disk is of use to a node for which it has no config.
func (d configDisk) offersOtherwise() bool {
	name, _ := d.find(append(d.places("authorized_keys"), "user-data", "routerd/user-data")...)
	others, _ := d.find(hostsDir)
	return name != "" && others == ""
}
