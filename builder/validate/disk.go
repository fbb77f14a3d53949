package validate

import (
	"io/fs"
	"slices"

	"github.com/routerd-iso/routerd-iso/bootstrap/bundle"
	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/netconfig"
	"github.com/routerd-iso/routerd-iso/bootstrap/userdata"
	"github.com/routerd-iso/routerd-iso/builder/pack"
	"github.com/routerd-iso/routerd-iso/builder/seed"
	"github.com/routerd-iso/routerd-iso/internal/code"
	"github.com/routerd-iso/routerd-iso/internal/template"
)

func holds(folder fs.FS, names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool {
		_, err := fs.Stat(folder, name)
		return err == nil
	})
}

func isSeedFolder(folder fs.FS) bool {
	return !holds(folder, bundle.ConfigName, "router.yml", template.ConfigName, "routerd")
}

// configFolder checks a folder that is laid out as a bundle or as a config disk.
func (r *Result) configFolder(path string, folder fs.FS) error {
	if holds(folder, "routerd", "router.yml", seed.UserDataFile, "authorized_keys") {
		return r.configDisk(path)
	}
	if holds(folder, template.ConfigName) && !holds(folder, bundle.ConfigName) {
		return r.templateFolder(path, folder)
	}
	r.Kind = Bundle
	b, err := bundle.LoadDir(folder)
	if err == nil {
		r.add(slices.Concat(pack.Check(pack.ConfigPath(path), b), pack.CheckFolder(path)))
		r.checkOnImage(pack.ConfigPath(path), asDelivered(b), userdata.Config{})
	}
	return err
}

func (r *Result) configDisk(path string) error {
	r.Kind = ConfigDisk
	c, err := seed.LoadConfigDisk(path)
	if err != nil {
		return err
	}
	r.add(c.Check())
	// A node reads the last of these that is there.
	var node userdata.Config
	for _, name := range []string{"routerd/" + seed.UserDataFile, seed.UserDataFile} {
		if data, present := c.Files[name]; present {
			node = r.document(r.inner(name, data), data).Config
		}
	}
	r.add(r.on.image.Software(r.File, &node))
	r.diskOnImage(c.Files, node)
	return nil
}

// seed checks a seed by the host's rules, which are stricter than a node's.
func (r *Result) seed(path string) error {
	s, err := seed.Read(path)
	switch {
	case err != nil:
		return err
	case s.Kind == seed.KindConfigDisk:
		return r.configDisk(path)
	case s.Kind == seed.KindStateDisk:
		return diag.Errorf(code.UnsupportedFormat, "cannot validate a state disk: only a node writes to it").WithHint("give a seed or a config disk")
	}
	r.Kind = Seed
	r.add(s.Problems)
	user := r.document(r.inner(seed.UserDataFile, s.UserData), s.UserData)
	vendor := r.document(r.inner("vendor-data", s.VendorData), s.VendorData)
	r.UserData = new(seed.Describe(user))
	// The name may come from any of three files, so no one of them misses it.
	r.add(slices.DeleteFunc(slices.Concat(user.Review(), vendor.Review()), func(p diag.Problem) bool { return p.Code == code.HostnameMissing }))
	if s.Meta.Hostname == "" && user.Over(vendor).Hostname == "" {
		r.add(diag.List{diag.Warningf(code.HostnameMissing, "the seed gives no hostname").WithHint("add one to its user-data or meta-data")})
	}
	r.add(r.on.image.Software(r.File, new(user.Over(vendor))))
	_, problems := netconfig.Parse(r.inner(seed.NetworkFile, s.Network), s.Network)
	r.add(problems)
	return nil
}
