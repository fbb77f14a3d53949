package fleet

import (
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"gopkg.in/yaml.v3"

	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/userdata"
	"github.com/routerd-iso/routerd-iso/bootstrap/yamldoc"
	"github.com/routerd-iso/routerd-iso/builder/seed"
	"github.com/routerd-iso/routerd-iso/internal/code"
	"github.com/routerd-iso/routerd-iso/internal/fleetdir"
)

// The range of Proxmox's VM ids.
const minVMID, maxVMID = 100, 999_999_999

var (
	storageName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[A-Za-z][A-Za-z0-9._-]*$`) })
	slotName    = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^(ide[0-3]|sata[0-5]|scsi([12]?[0-9]|30))$`) })
)

// checker prepares one node, and gathers what is wrong with it. Its Node is a
// copy, which it puts into normal form.
type checker struct {
	member
	run      *run
	problems diag.List
	claims   []claim
	// read covers the files that have been read for the node.
	read fingerprint
	// configKey is config_public_key, as gather has read it.
	configKey    string
	configKeyErr error
}

// claim is a value that no other node may have, and the key that gave it.
type claim struct {
	key, what string
	// soft is set if sharing the value earns only a warning.
	soft bool
}

func (r *run) checker(m *member) *checker { return &checker{member: *m, run: r} }

func (c *checker) report(key string, p diag.Problem) { c.problems = append(c.problems, c.at(key, p)) }

func (c *checker) fail(key, message, hint string) {
	c.report(key, diag.Errorf(code.FleetInvalid, "%s", message).WithHint("%s", hint))
}

// own reports whether the node itself gives the key a value.
func (c *checker) own(key string) bool {
	value := yamldoc.Get(c.source, key)
	return yamldoc.Scalar(value) != "" || value != nil && len(value.Content) > 0
}

func (c *checker) choose(key string, value *string, choices ...string) {
	if *value = strings.ToLower(strings.TrimSpace(*value)); !slices.Contains(choices, *value) {
		c.fail(key, "unknown "+key, yamldoc.SuggestHint(*value, choices))
		c.misread = true
	}
}

func (c *checker) checkHostname() {
	c.Hostname = c.folder()
	switch name := strings.ToLower(c.Hostname); {
	case name == "" && !c.misread:
		c.fail("hostname", "the node has no hostname", "add one")
	case name == fleetdir.WWW || name == fleetdir.ManifestFile:
		c.fail("hostname", "a node cannot be called "+name+", which the output folder has already", "rename it")
	case name != "":
		short, _, _ := strings.Cut(name, ".")
		c.claims = append(c.claims, claim{key: "hostname", what: "hostname " + name}, claim{key: "hostname", what: "name " + short, soft: true})
	}
}

func (c *checker) checkDelivery() {
	if strings.EqualFold(c.Provider, "proxmox") {
		c.Provider = providerPVE
	}
	c.choose("provider", &c.Provider, providerPVE, "aws", "azure", "oci", providerMetal)
	c.choose("format", &c.Format, string(seed.ISO), string(seed.FAT), string(seed.Snippet))
	_, inCloud := clouds[c.Provider]
	if c.Delivery == "" {
		c.Delivery = byDisk
		if inCloud || c.run.baseURL != "" {
			c.Delivery = byURL
		}
	}
	c.choose("delivery", &c.Delivery, byFollow, byURL, byDisk, byCustomize)
	if !c.misread {
		c.checkConfigKeys(inCloud)
	}
	if !c.misread && c.Delivery != byFollow {
		c.checkOthers()
	}
}

// checkConfigKeys reports keys that do not go together.
func (c *checker) checkConfigKeys(inCloud bool) {
	switch {
	case c.Config != "" && c.ConfigURL+c.ConfigSHA256+c.ConfigSignatureURL != "":
		c.fail("config", "config cannot be set with config_url, config_sha256 or config_signature_url", "keep config to have it bundled here, or the others to point at your own")
	case c.Delivery == byFollow:
		c.checkFollower()
	case c.Config != "" && c.own("config_public_key"):
		c.fail("config_public_key", "config_public_key cannot be set with config", "pass --sign-key, which adds its public key")
	case c.Config != "" && c.Delivery == byURL && c.run.baseURL == "":
		c.fail("config", "delivery by URL needs base_url", "set base_url or pass --base-url, or use delivery: disk")
	case inCloud && c.Delivery != byURL && (c.Config != "" || c.Delivery == byCustomize):
		c.fail("delivery", "a node on "+c.Provider+" gets nothing but user-data", "use delivery: url")
	case c.Delivery == byCustomize && c.Format != string(seed.ISO):
		c.fail("format", "delivery: customize needs format: iso", "remove format")
	case c.Config+c.ConfigURL == "" && c.Delivery != byCustomize && c.own("delivery"):
		c.report("delivery", diag.Warningf(code.FleetInvalid, "the node has no config to deliver").WithHint("add config, or remove delivery"))
	}
}

// checkProxmox leaves only plain words in the values that the attach commands use.
func (c *checker) checkProxmox() (stateBytes int64) {
	switch {
	case c.VMID >= minVMID && c.VMID <= maxVMID:
		c.claims = append(c.claims, claim{key: "vmid", what: "vmid " + strconv.Itoa(c.VMID)})
	case c.VMID != 0 || c.own("vmid") && !c.misread:
		c.fail("vmid", fmt.Sprintf("vmid must be from %d to %d", minVMID, maxVMID), "copy it from 'qm list'")
	}
	for key, storage := range map[string]string{"iso_storage": c.ISOStorage, "snippet_storage": c.SnippetStorage, "disk_storage": c.DiskStorage, "import_storage": c.ImportStorage} {
		if !storageName().MatchString(storage) && (storage != "" || key != "import_storage") {
			c.fail(key, key+" is not the name of a Proxmox storage", "copy it from 'pvesm status'")
		}
	}
	if c.PVENode != "" && (userdata.CheckHostname(c.PVENode) != nil || strings.Contains(c.PVENode, ".")) {
		c.fail("pve_node", "pve_node is not the name of a Proxmox host", "copy it from 'pvecm nodes'")
	}
	if c.PVEMemory != 0 && c.PVEMemory < 256 {
		c.fail("pve_memory", "pve_memory is in MiB, and at least 256", "write it like 2048")
	}
	if c.PVECores < 0 {
		c.fail("pve_cores", "pve_cores cannot be negative", "write it like 2")
	}
	keys, slots := []string{"seed_slot", "config_slot", "state_slot"}, []string{c.SeedSlot, c.ConfigSlot, c.StateSlot}
	for i, slot := range slots {
		if !slotName().MatchString(slot) {
			c.fail(keys[i], keys[i]+" is not a SCSI, SATA or IDE slot", "write it like scsi4")
		} else if first := slices.Index(slots, slot); first < i {
			c.fail(keys[first], keys[first]+" and "+keys[i]+" are both "+slot, "give each its own slot")
		}
	}
	stateBytes, err := seed.ParseSize(c.StateSize)
	if err != nil {
		c.fail("state_size", "state_size: "+err.Error(), "")
	}
	return stateBytes
}

func (r *run) checkBaseURL() diag.List {
	r.baseURL = strings.TrimSpace(r.baseURL)
	u, err := url.Parse(r.baseURL)
	if r.baseURL == "" || err == nil && (u.Scheme == "http" || u.Scheme == "https") && u.Host != "" && u.User == nil && !strings.ContainsAny(r.baseURL, "?#") {
		if r.baseURL != "" {
			r.baseURL = strings.TrimRight(u.String(), "/")
		}
		return nil
	}
	// The nodes are still checked, as if it were good.
	r.baseURL = "https://invalid.example"
	problem := diag.Errorf(code.FleetInvalid, "the base URL must be http or https, with no password, query or fragment").WithHint("write it like https://config.example.net/routerd")
	if r.BaseURL != "" {
		return diag.List{problem}
	}
	return diag.List{r.doc.At(problem, "base_url")}
}

func (r *run) duplicates(claims [][]claim) (problems diag.List) {
	owners := map[string]*member{}
	for i, m := range r.members {
		refused := false
		for _, c := range claims[i] {
			switch owner := owners[c.what]; {
			case owner == nil:
				owners[c.what] = m
			case owner != m && (!c.soft || !refused):
				problems, refused = append(problems, m.duplicate(c, owner.source)), true
			}
		}
	}
	return problems
}

// duplicate is placed in the node, even if the value is a default that both share.
func (m *member) duplicate(c claim, first *yaml.Node) diag.Problem {
	what := c.what
	if _, value, _ := strings.Cut(what, " "); c.key == "hostname" && yamldoc.Name(value) != strconv.Quote(value) {
		what = "this hostname"
	}
	at := yamldoc.Get(m.source, c.key)
	if at == nil {
		at = m.source
	}
	if c.soft {
		return m.doc.AtNode(diag.Warningf(code.NodeDuplicate, "this node boots with the same name as the node at line %d: a hostname is cut at its first dot", first.Line).
			WithHint("give each its own first label, such as rt1-tokyo"), at)
	}
	return m.doc.AtNode(diag.Errorf(code.NodeDuplicate, "%s is also that of the node at line %d", what, first.Line).WithHint("give each node its own"), at)
}
