package source

import (
	"bytes"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/yamldoc"
	"github.com/routerd-iso/routerd-iso/internal/code"
)

// The bounds of the search for stray files: a seed may share its disk with anything.
const (
	maxStrayDepth   = 3
	maxStrayEntries = 500
	maxStrays       = 10
	maxStraySize    = 1 << 20
)

// The parts of a seed, by their names on a NoCloud disk, and what has no place on one.
const (
	partUserData   = "user-data"
	partMetaData   = "meta-data"
	partVendorData = "vendor-data"
	partNetwork    = "network-config"
	partConfig     = "router.yaml"
	partKeys       = "authorized_keys"
)

// partByName returns what a file's name suggests that it is, or "".
func partByName(name string) string {
	stem := strings.ToLower(path.Base(name))
	for slices.Contains([]string{".yaml", ".yml", ".json", ".txt", ".cfg", ".conf", ".sh", ".gz", ".b64", ".tpl", ".tmpl", ".tftpl", ".j2"}, path.Ext(stem)) {
		stem = strings.TrimSuffix(stem, path.Ext(stem))
	}
	switch {
	case strings.HasSuffix(stem, ".pub"):
		return partKeys
	case stem == "router":
		return partConfig
	case stem == "network" || stem == "interfaces" || stem == "netplan" || stem == "network_data" || stem == "network-data":
		return partNetwork
	case path.Ext(stem) != "":
		// Such as user-data.bak, which was put aside on purpose.
		return ""
	}
	return yamldoc.Suggest(stem, []string{partUserData, partMetaData, partVendorData, partNetwork, partKeys})
}

// reportStrays names the files that look meant for the node, but were not read.
func (r *reader) reportStrays() {
	entries, strays := 0, 0
	// What cannot be listed cannot be named, and the seed's own files have been tried.
	_ = fs.WalkDir(r.Files, ".", func(name string, entry fs.DirEntry, err error) error {
		switch entries++; {
		case entries > maxStrayEntries || strays == maxStrays:
			return fs.SkipAll
		case err != nil || name == ".":
		case entry.IsDir() && (entry.Name()[0] == '.' || strings.Count(name, "/") >= maxStrayDepth-1):
			return fs.SkipDir
		case entry.Type().IsRegular() && !strings.HasPrefix(entry.Name(), "."):
			if part := r.strayPart(name, entry); part != "" {
				strays++
				r.seed.report(diag.Warningf(code.SeedFileIgnored, "%.80q on %s is not read", name, r.Name).WithHint("%s", r.placeOf(part)))
			}
		}
		return nil
	})
}

// strayPart returns what a file would be to the node, or "" if nothing is lost with it.
func (r *reader) strayPart(name string, entry fs.DirEntry) string {
	part := partByName(name)
	mayBeUserData := slices.Contains([]string{".yaml", ".yml", ".cfg", ".txt"}, strings.ToLower(path.Ext(name))) || strings.HasPrefix(entry.Name(), "cloud-")
	if info, err := entry.Info(); err != nil || info.Size() > maxStraySize || part == "" && !mayBeUserData {
		return ""
	}
	data, _ := ReadFile(r.Files, name) // Then it is empty.
	text := bytes.TrimSpace(yamldoc.TrimBOM(data))
	if part == "" && bytes.HasPrefix(text, []byte("#cloud-config")) {
		part = partUserData
	}
	// Clouds repeat a seed for each version of their format.
	top, _, _ := strings.Cut(strings.ToLower(name), "/")
	_, hasPart := r.parts[part]
	if len(text) == 0 || string(text) == "{}" || hasPart && (top == "openstack" || top == "ec2") || r.took(data) {
		return ""
	}
	return part
}

// took goes by content, since a disk may list a file under another spelling than was asked for.
func (r *reader) took(data []byte) bool {
	for _, read := range r.parts {
		if bytes.Equal(read, data) {
			return true
		}
	}
	return false
}

func (r *reader) placeOf(part string) string {
	switch {
	case part == partConfig:
		return "put a router config on a config disk, or name it with routerd.config_url"
	case part == partKeys:
		return "put the keys under ssh_authorized_keys in user-data, or on a config disk"
	case r.seed.Provider == ConfigDrive:
		return "a config drive has its " + part + " in " + openStackDir + ", under OpenStack's name for it"
	}
	return `a node reads one file for this, named exactly "` + part + `", at the top of the seed`
}

// mentionsSettings tells JSON that is meant for the node from what a vendor keeps there for itself.
func mentionsSettings(json []byte) bool {
	return slices.ContainsFunc([]string{`"#cloud-config`, `"routerd"`, `"ssh_authorized_keys"`, `"runcmd"`, `"write_files"`}, func(sign string) bool {
		return bytes.Contains(json, []byte(sign))
	})
}
