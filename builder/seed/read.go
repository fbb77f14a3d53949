package seed

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/imageinfo"
	"github.com/routerd-iso/routerd-iso/bootstrap/media"
	"github.com/routerd-iso/routerd-iso/bootstrap/plan"
	"github.com/routerd-iso/routerd-iso/bootstrap/slot"
	"github.com/routerd-iso/routerd-iso/bootstrap/source"
	"github.com/routerd-iso/routerd-iso/bootstrap/userdata"
	"github.com/routerd-iso/routerd-iso/bootstrap/yamldoc"
	"github.com/routerd-iso/routerd-iso/builder/disk"
	"github.com/routerd-iso/routerd-iso/internal/code"
)

// Kind says what a file is to a node.
type Kind string

// The kinds of file that Read takes.
const (
	KindSeed       Kind = "seed"
	KindUserData   Kind = "user-data"
	KindConfigDisk Kind = "config-disk"
	KindStateDisk  Kind = "state-disk"
	KindImage      Kind = "image"
	// KindBundle is told apart only by Inspect.
	KindBundle Kind = "bundle"
)

// Existing is a seed as a node finds it. Its documents are not yet parsed.
type Existing struct {
	source.Seed
	Name string
	Kind Kind
	// Volume is zero for a folder or a bare file.
	Volume media.Volume
	// config is set for a config disk.
	config *ConfigDisk
}

// Read reads a seed disk from any tool, a folder of seed files, a bare user-data
// file, or the seed that Customize put in an image. It also takes config and
// state disks, of which only the former can have user-data.
func Read(path string) (*Existing, error) {
	labels := slices.Concat([]string{source.NoCloudLabel, source.ConfigDriveLabel, imageinfo.VolumeLabel}, plan.ConfigLabels)
	d, err := disk.Open(path, labels...)
	if notDisk, ok := errors.AsType[*disk.NotDiskError](err); ok {
		return &Existing{Name: path, Kind: KindUserData, Seed: source.Seed{UserData: notDisk.Head}}, nil
	} else if err != nil {
		return nil, err
	}
	defer d.Close()
	e := &Existing{Name: path, Kind: KindSeed, Volume: d.Volume}
	volumes, places := []source.Volume{{Name: path, Files: d}}, source.Places{}
	switch {
	case d.HasLabel(plan.StateLabel):
		e.Kind = KindStateDisk
		return e, nil
	case d.HasLabel(plan.ConfigLabels...):
		e.Kind = KindConfigDisk
		if e.config, err = readConfigDisk(path, d); err != nil {
			return nil, err
		}
		e.UserData = e.config.Files[UserDataFile]
		return e, nil
	case d.HasLabel(imageinfo.VolumeLabel):
		e.Kind = KindImage
		if places.Embedded, err = embedded(d); err != nil {
			return nil, cannotRead(path, err)
		}
	case d.HasLabel(source.ConfigDriveLabel):
		places.ConfigDrives = volumes
	default:
		places.NoCloud = volumes
	}
	found, _ := source.Find(places)
	if e.Seed = *found; found.Provider == source.None {
		return nil, found.Problems
	}
	if e.Kind == KindSeed && d.Type != "" && !d.HasLabel(source.NoCloudLabel, source.ConfigDriveLabel) {
		e.Problems = append(e.Problems, diag.Warningf(code.SeedLabelWrong, "the disk is labelled %q, so a node does not take it for a seed", d.Label).
			WithHint("write it again with 'routerd-iso seed cidata --from'"))
	}
	return e, nil
}

func embedded(image fs.FS) (fs.FS, error) {
	file, err := image.Open(imageinfo.MediumSlot)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	content, err := slot.Read(file)
	return content.Seed, err
}

// parse names a document after the disk that it is on.
func (e *Existing) parse(file string, data []byte, opts userdata.Options) (*userdata.Document, diag.List) {
	if e.Kind == KindUserData {
		return userdata.Parse(e.Name, data, opts)
	}
	return userdata.Parse(fmt.Sprintf("%s(%s)", e.Name, file), data, opts)
}

// wantSeed refuses what Read takes but is no seed, and a seed of which a part is lost.
func (e *Existing) wantSeed() error {
	if e.Kind == KindConfigDisk || e.Kind == KindStateDisk {
		return fmt.Errorf("cannot use %s as a seed: it is a %s", e.Name, e.Kind)
	}
	if e.Kind == KindUserData && len(bytes.TrimSpace(yamldoc.TrimBOM(e.UserData))) == 0 {
		return fmt.Errorf("cannot use %s as a seed: it is empty", e.Name)
	}
	return e.Problems.Err()
}

// passedOver returns the warnings about what the seed holds that a copy of it will not.
func (e *Existing) passedOver() diag.List {
	return slices.DeleteFunc(slices.Clone(e.Problems), func(p diag.Problem) bool { return p.Code != code.SeedFileIgnored && p.Code != code.UnknownKey })
}

// hasDocument reports whether the seed holds user-data besides the platform part.
func (e *Existing) hasDocument() bool {
	document, _ := e.parse(UserDataFile, e.UserData, userdata.Options{Mode: userdata.Node})
	return document.SHA256 != ""
}

// Carry returns the settings that write this seed again, with the operator's
// document or without it.
func (e *Existing) Carry(keepDocument, allowSecrets bool) (Settings, error) {
	if err := e.wantSeed(); err != nil {
		return Settings{}, err
	}
	s := Settings{Network: e.Network, VendorData: e.VendorData, AllowSecrets: allowSecrets}
	old, problems := e.parse(UserDataFile, e.UserData, userdata.Options{Mode: userdata.Seed, AllowSecrets: allowSecrets})
	// A bare file that cannot be read has nothing else to give.
	if err := problems.Err(); err != nil && (keepDocument || e.Kind == KindUserData && old.Platform == nil) {
		return Settings{}, err
	}
	if keepDocument {
		s.Document = old
	}
	switch {
	case old.Platform != nil:
		s.Platform = *old.Platform
	case keepDocument:
		s.Platform.AuthorizedKeys = e.Meta.AuthorizedKeys
		if old.Config.Hostname == "" {
			s.Platform.Hostname = e.Meta.Hostname
		}
	default:
		s.Platform = liftPlatform(old.Config, e.Meta)
	}
	return s, nil
}

// liftPlatform saves the node's settings from another tool's document, which
// does not keep them apart from the rest.
func liftPlatform(c userdata.Config, meta userdata.MetaData) userdata.Platform {
	p := userdata.Platform{
		Hostname: c.Hostname, LoginUser: c.DefaultUser.Name, AuthorizedKeys: union(c.AuthorizedKeys, meta.AuthorizedKeys),
		DisableRoot: c.DisableRoot, SSHPasswordAuth: c.SSHPasswordAuth != nil && *c.SSHPasswordAuth, Routerd: c.Routerd,
		KeepLinks: c.KeepLinks, HealthChecks: c.HealthChecks, RebootWindow: c.RebootWindow,
	}
	if c.ConfirmTimeout != 0 {
		p.ConfirmTimeout = c.ConfirmTimeout.String()
	}
	if p.Hostname == "" {
		p.Hostname = meta.Hostname
	}
	for _, password := range c.Passwords {
		if password.User == "" && password.Hashed {
			p.PasswordHash = password.Value
		}
	}
	return p
}

func union(a, b []string) (all []string) {
	for _, item := range slices.Concat(a, b) {
		if !slices.Contains(all, item) {
			all = append(all, item)
		}
	}
	return all
}

// ReadFiles returns the files to embed for the seed at path, checked as the host
// checks any user-data.
func ReadFiles(path string, allowSecrets bool) (disk.Files, diag.List, error) {
	e, err := Read(path)
	if err == nil {
		err = e.wantSeed()
	}
	if err != nil {
		return nil, nil, err
	}
	opts := userdata.Options{Mode: userdata.Seed, AllowSecrets: true}
	// A seed of ours passed the check for secrets, or was let through, when it was written.
	document, problems := e.parse(UserDataFile, e.UserData, opts)
	if opts.AllowSecrets = allowSecrets; document.Platform == nil {
		_, problems = e.parse(UserDataFile, e.UserData, opts)
	}
	_, more := e.parse(vendorDataFile, e.VendorData, opts)
	problems = slices.Concat(e.passedOver(), problems, more)
	files := disk.Files{UserDataFile: e.UserData, metaDataFile: e.Meta.Marshal(), vendorDataFile: e.VendorData, NetworkFile: e.Network}
	return files, problems, problems.Err()
}

// Hostname returns the name, with any domain, that a seed's files give a node.
func Hostname(files disk.Files) string {
	document, _ := userdata.Parse("", files[UserDataFile], userdata.Options{Mode: userdata.Node})
	meta, _ := userdata.ParseMetaData("", files[metaDataFile])
	return cmp.Or(document.Config.FullName(), meta.FQDN, meta.Hostname)
}
