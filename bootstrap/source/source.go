// Package source finds a node's seed: on a disk, inside the image, at a URL or
// in a cloud's metadata service. Whatever the provider, the result is one Seed.
package source

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"time"

	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/fetch"
	"github.com/routerd-iso/routerd-iso/bootstrap/userdata"
	"github.com/routerd-iso/routerd-iso/internal/code"
	"github.com/routerd-iso/routerd-iso/internal/lint"
)

// Provider is the kind of place that a seed comes from.
type Provider string

// The providers.
const (
	None        Provider = "none"
	NoCloud     Provider = "nocloud"
	ConfigDrive Provider = "configdrive"
	AWS         Provider = "aws"
	Azure       Provider = "azure"
	OCI         Provider = "oci"
)

func (p Provider) isCloud() bool { return p == AWS || p == Azure || p == OCI }

// The labels of seed disks, in any letter case.
const (
	NoCloudLabel     = "cidata"
	ConfigDriveLabel = "config-2"
)

// Seed is what a provider says about a node. The documents are not yet parsed.
type Seed struct {
	Provider Provider
	Meta     userdata.MetaData
	UserData []byte
	// UserDataLost says that there is user-data, which could not be had.
	UserDataLost bool
	VendorData   []byte
	// Network is in any of the forms that netconfig reads.
	Network []byte
	// DiskUserData is the user-data of the config disk that a node had when its seed was kept.
	DiskUserData []byte
	Problems     diag.List
}

func (s *Seed) report(problems ...diag.Problem) { s.Problems = append(s.Problems, problems...) }

// setHostname takes a name from a provider, unless it gives none.
func (s *Seed) setHostname(name string) {
	if name == "" {
		return
	}
	hostname, fqdn, err := userdata.SplitHostname(name)
	if err != nil {
		s.reportIgnored("hostname", err)
		return
	}
	s.Meta.Hostname, s.Meta.FQDN = hostname, fqdn
}

func (s *Seed) addKeys(texts ...string) {
	for _, text := range texts {
		if key, err := userdata.ParseKey(text); err != nil {
			s.reportIgnored("SSH key", err)
		} else {
			s.Meta.AuthorizedKeys = append(s.Meta.AuthorizedKeys, key)
			s.report(lint.SecondKey(key)...)
		}
	}
}

func (s *Seed) reportIgnored(what string, err error) {
	problem := diag.Problem{Message: err.Error()}
	errors.As(err, &problem)
	s.report(diag.Warningf(code.MetaDataIgnored, "the provider's %s is ignored: %s", what, problem.Message))
}

// Remote is a seed that takes the network to read.
type Remote interface {
	// Read retries until it has the seed, fails for good, or ctx ends.
	Read(ctx context.Context) (*Seed, error)
	// Patience is how long a boot should wait for Read.
	Patience() time.Duration
}

// Volume is a labelled disk's files.
type Volume struct {
	// Name is for messages.
	Name  string
	Files fs.FS
}

// Places is everywhere that a seed may be.
type Places struct {
	Platform Platform
	// NoCloud and ConfigDrives are the disks with those labels, in name order.
	NoCloud      []Volume
	ConfigDrives []Volume
	// Embedded is the seed that customize put in the image, or nil.
	Embedded fs.FS
	// Kept is a folder that Seed.Files were written to, or nil. It yields to any other seed in silence.
	Kept fs.FS
	// Root is the node's own filesystem, where a seed URL may name a folder. It may be nil.
	Root fs.FS
	// Client reads a seed URL.
	Client *fetch.Client
}

// Find returns the seed that can be had without the network, which may be
// empty. If there is more on the network, it also returns the way to that.
func Find(places Places) (*Seed, Remote) {
	seed := &Seed{Provider: None}
	named := places.Platform.named()
	switch named {
	case "", NoCloud, ConfigDrive:
		seed = places.attached(named)
	case None, AWS, Azure, OCI:
	default:
		seed = places.attached("")
		seed.report(diag.Errorf(code.ProviderUnknown, "the kernel argument %s names no provider", ProviderArg).
			WithHint("use nocloud, configdrive, aws, azure, oci or none"))
	}
	cloud := places.Platform.Cloud()
	if cloud != None && named == "" && (seed.Provider != None || places.Platform.hints() != hints{}) {
		seed.report(diag.Warningf(code.SeedIgnored, "the %s metadata service is not asked, because there is another seed", cloud).
			WithHint("remove that seed, or choose with the kernel argument %s", ProviderArg))
	}
	if named == "" || named == NoCloud {
		if remote := places.followHints(seed); remote != nil {
			return seed, remote
		}
	}
	if cloud != None && seed.Provider == None {
		seed.Provider = cloud
		return seed, Cloud{Provider: cloud, URL: places.Platform.Arg(MetadataURLArg), known: seed.Problems}
	}
	return seed, nil
}

// attached returns the first seed that can be read, and names those that lose to it.
func (p Places) attached(only Provider) *Seed {
	var problems diag.List
	var seed *Seed
	var winner string
	for _, c := range p.candidates() {
		switch {
		case only != "" && only != c.provider:
		case seed != nil:
			problems = append(problems, diag.Warningf(code.SeedIgnored, "the seed on %s is ignored, because there is one on %s", c.Name, winner).
				WithHint("attach only one seed"))
		default:
			found, ok := c.read()
			problems = append(problems, found.Problems...)
			if ok {
				seed, winner = found, c.Name
			}
		}
	}
	if seed == nil {
		seed = p.kept(only)
		problems = append(problems, seed.Problems...)
	}
	seed.Problems = problems
	return seed
}

// candidates lists the seeds best first. Among disks of one label that is
// reverse name order, so that a node picks the disk that cloud-init would.
func (p Places) candidates() []candidate {
	var all []candidate
	for _, volume := range slices.Backward(p.NoCloud) {
		all = append(all, candidate{volume, NoCloud})
	}
	for _, volume := range slices.Backward(p.ConfigDrives) {
		all = append(all, candidate{volume, ConfigDrive})
	}
	if p.Embedded != nil {
		all = append(all, candidate{Volume{"the boot medium", p.Embedded}, NoCloud})
	}
	return all
}
