package validate

import (
	"bytes"
	"encoding/json"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/routerd-iso/routerd-iso/bootstrap/yamldoc"
	"github.com/routerd-iso/routerd-iso/builder/fleet"
	"github.com/routerd-iso/routerd-iso/builder/pack"
	"github.com/routerd-iso/routerd-iso/builder/spec"
	"github.com/routerd-iso/routerd-iso/internal/netfile"
	"github.com/routerd-iso/routerd-iso/internal/order"
	"github.com/routerd-iso/routerd-iso/internal/template"
)

// Kind is what a file was taken for.
type Kind string

// The kinds. Unknown is for what could not be read at all.
const (
	UserData      Kind = "user-data"
	Image         Kind = "image"
	Fleet         Kind = "fleet"
	Router        Kind = "router"
	Template      Kind = "template"
	Order         Kind = "order"
	Bundle        Kind = "bundle"
	NetworkConfig Kind = "network-config"
	MetaData      Kind = "meta-data"
	Lock          Kind = "lock"
	Manifest      Kind = "manifest"
	Seed          Kind = "seed"
	ConfigDisk    Kind = "config-disk"
	Unknown       Kind = "unknown"
)

// FileKinds returns the kinds that Options.Kind may be.
func FileKinds() []Kind {
	return []Kind{UserData, Image, Fleet, Router, Template, Order, Bundle, NetworkConfig, MetaData, Lock}
}

// recognise tells a file's kind by its content, and by its name only where the
// content says nothing. What is left is user-data, whose reader then says what
// is wrong with it.
func recognise(name string, data []byte) Kind {
	switch {
	case bytes.HasPrefix(data, []byte("PK")) && fleet.IsCSV("", data):
		return Fleet
	case pack.IsArchive(data):
		return Bundle
	case order.Is(data):
		return Order
	}
	kind := recogniseText(name, data)
	if kind == Router && template.Is(name) {
		return Template
	}
	return kind
}

func recogniseText(name string, data []byte) Kind {
	text, problems := yamldoc.Text(name, data, yamldoc.Options{MaxSize: fleet.MaxSize})
	if problems != nil {
		text = yamldoc.TrimBOM(data[:min(len(data), fleet.MaxSize)])
	}
	start := strings.ToLower(string(bytes.TrimSpace(text[:min(len(text), 4096)])))
	if strings.HasPrefix(start, "#cloud-config") && isHeadedNetwork(name, topKeys(text)) {
		return NetworkConfig
	}
	for _, header := range []string{"#cloud-", "# cloud-config", "#!", "#include", "## template:", "content-type:", "mime-version:"} {
		if strings.HasPrefix(start, header) {
			return UserData
		}
	}
	if kind := generatedKind(name, text); kind != "" {
		return kind
	}
	kind := kindByKeys(topKeys(text))
	// A near miss of an image's key is the weakest of the signs.
	if _, foreign := netfile.Foreign(text); (foreign || netfile.IsInterfaces(text)) && (kind == "" || kind == Image) {
		return NetworkConfig
	} else if kind != "" {
		return kind
	}
	if fleet.IsCSV(name, data) || fleet.IsInventory(name, data) {
		return Fleet
	}
	base := strings.ToLower(filepath.Base(name))
	for _, kind := range []Kind{Image, Fleet, Router, Order, NetworkConfig, MetaData} {
		if stem, _, _ := strings.Cut(base, "."); stem == string(kind) {
			return kind
		}
	}
	return UserData
}

// isHeadedNetwork tells a network-config that starts with "#cloud-config", which is a comment
// there. With nothing but "network:" it may be user-data that a node would ignore, so the name decides.
func isHeadedNetwork(name string, keys []string) bool {
	bare := slices.Contains(keys, "version") || slices.ContainsFunc(keys, netfile.IsKey)
	return kindByKeys(keys) == NetworkConfig && (bare || strings.Contains(strings.ToLower(filepath.Base(name)), "net"))
}

// generatedKind recognises the JSON files that the product writes itself.
func generatedKind(name string, text []byte) Kind {
	var keys struct {
		Spec   string `json:"spec_sha256"`
		Kind   string
		Inputs *struct{}
	}
	_ = json.Unmarshal(text, &keys) // Any other file leaves them empty.
	switch {
	case keys.Inputs != nil || keys.Kind == fleet.ManifestKind:
		return Manifest
	case keys.Spec != "" || strings.HasSuffix(name, ".lock.json"):
		return Lock
	}
	return ""
}

// topKeys returns a document's first-level keys and those of packages, also
// if it cannot be parsed.
func topKeys(text []byte) (keys []string) {
	if doc, _ := yamldoc.Parse("", text, yamldoc.Options{}); doc != nil {
		for key := range yamldoc.Pairs(doc.Root) {
			keys = append(keys, key.Value)
		}
		// In user-data, packages is a list.
		for key := range yamldoc.Pairs(yamldoc.Get(doc.Root, "packages")) {
			keys = append(keys, "packages."+key.Value)
		}
		return keys
	}
	for line := range bytes.Lines(text) {
		if key, _, found := bytes.Cut(line, []byte(":")); found && len(keys) < 100 && !bytes.ContainsAny(key, " \t#") {
			keys = append(keys, strings.Trim(string(key), `"'`))
		}
	}
	return keys
}

func kindByKeys(keys []string) Kind {
	has := func(names ...string) bool {
		return slices.ContainsFunc(keys, func(key string) bool { return slices.Contains(names, key) })
	}
	switch {
	case has("apiVersion", "kind"):
		return Router
	case has("nodes", "defaults", "base_url"):
		return Fleet
	case has("instance-id", "local-hostname", "public-keys", "uuid"):
		return MetaData
	case has("hostname", "fqdn", "routerd", "ssh_authorized_keys", "users", "write_files", "runcmd", "bootcmd"):
		return UserData
	case has("network", "config", "links") || slices.ContainsFunc(keys, netfile.IsKey):
		return NetworkConfig
	}
	names := slices.DeleteFunc(yamlNames(reflect.TypeFor[spec.Spec]()), func(name string) bool { return name == "packages" })
	if slices.ContainsFunc(keys, func(key string) bool { return yamldoc.Suggest(key, names) != "" }) || has("packages.add", "packages.remove", "packages.only") {
		return Image
	}
	return ""
}

func yamlNames(t reflect.Type) (names []string) {
	for field := range t.Fields() {
		if name, _, _ := strings.Cut(field.Tag.Get("yaml"), ","); name != "" {
			names = append(names, name)
		}
	}
	return names
}
