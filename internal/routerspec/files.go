package routerspec

import (
	"path"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/routerd-iso/routerd-iso/bootstrap/bundle"
	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/yamldoc"
	"github.com/routerd-iso/routerd-iso/internal/code"
)

const (
	// SecretsDir is where a node installs a config's secrets/.
	SecretsDir = "/usr/local/etc/routerd/secrets/"
	// StateDir is where the state disk is mounted.
	StateDir = "/var/lib/routerd/"
)

// fileKeys name a file that routerd reads, in whichever kind they stand.
var fileKeys = []string{"authKeyFile", "caFile", "certFile", "clientCAFile", "keyFile", "passwordFile", "presharedKeyFile", "privateKeyFile", "secretFile"}

// File is a secret, key or certificate that a config refers to.
type File struct {
	// Path is absolute and clean.
	Path     string
	Resource Resource
	// Made is set if routerd makes the file when it is not there: a WireGuard private key.
	Made bool

	node *yaml.Node
}

// Files returns every reference to a file, in the config's order.
func (s *Spec) Files() (files []File) {
	for _, r := range s.Resources {
		files = r.appendFiles(files, r.spec)
	}
	return files
}

func (r Resource) appendFiles(files []File, n *yaml.Node) []File {
	if n != nil && n.Kind == yaml.SequenceNode {
		for _, item := range n.Content {
			files = r.appendFiles(files, item)
		}
	}
	for key, value := range yamldoc.Pairs(n) {
		if name := fileNamed(n, key.Value, value); text(name) != "" {
			// routerd runs in the root directory.
			files = append(files, File{Path: path.Join("/", text(name)), Resource: r, Made: key.Value == "privateKeyFile", node: name})
		} else if key.Value != "env" {
			files = r.appendFiles(files, value)
		}
	}
	return files
}

// fileNamed returns the path that a key of parent gives, if it is one that does.
func fileNamed(parent *yaml.Node, key string, value *yaml.Node) *yaml.Node {
	switch {
	case strings.HasSuffix(key, "From"):
		return yamldoc.Get(value, "file")
	case key == "certificateRef" && path.IsAbs(text(value)):
		return value
	// A value written out, such as privateKey, wins over its file.
	case slices.Contains(fileKeys, key) && text(parent, strings.TrimSuffix(key, "File")) == "":
		return value
	}
	return nil
}

// MissingSecrets warns once of each file that is neither among the config's own
// secrets nor, by the word of elsewhere, on the node. elsewhere may be nil.
func (s *Spec) MissingSecrets(secrets []bundle.Secret, elsewhere func(path string) bool) (problems diag.List) {
	settled := map[string]bool{}
	for _, secret := range secrets {
		settled[SecretsDir+secret.Name] = true
	}
	for _, f := range s.Files() {
		lasts := f.Made && strings.HasPrefix(f.Path, StateDir)
		if !settled[f.Path] && !lasts && (elsewhere == nil || !elsewhere(f.Path)) {
			problems, settled[f.Path] = append(problems, f.Resource.at(f.missing(), f.node)), true
		}
	}
	return problems
}

func (f File) missing() diag.Problem {
	p := diag.Warningf(code.SecretMissing, "%s needs %s, which the node does not have", f.Resource, f.Path)
	if name, isSecret := strings.CutPrefix(f.Path, SecretsDir); isSecret {
		p.Hint = "add secrets/" + name + " to the config's folder"
	} else {
		p.Hint = "add the file to secrets/ in the config's folder, and write " + SecretsDir + path.Base(f.Path)
	}
	if f.Made {
		p.Message += ", so routerd makes a new key at every boot and no peer knows it"
		p.Hint += "; or name a file in " + StateDir + ", which a state disk keeps"
	}
	return p
}
