package source

import (
	"io/fs"
	"strconv"
)

const keptDiskUserData = "config-disk-user-data"

// Files returns the seed in the form that Places.Kept reads. A cloud's has none, as it is there at every boot.
func (s *Seed) Files() map[string][]byte {
	if s.Provider.isCloud() || s.Provider == None && len(s.DiskUserData) == 0 {
		return nil
	}
	meta := s.Meta.Marshal()
	if s.Meta.SeedFrom != "" {
		meta = append(meta, "seedfrom: "+strconv.Quote(s.Meta.SeedFrom)+"\n"...)
	}
	return map[string][]byte{
		"meta-data": meta, "user-data": s.UserData, "vendor-data": s.VendorData, "network-config": s.Network, keptDiskUserData: s.DiskUserData,
	}
}

func (p Places) kept(only Provider) *Seed {
	if p.Kept == nil || only == ConfigDrive {
		return &Seed{Provider: None}
	}
	if _, err := fs.Stat(p.Kept, "meta-data"); err != nil {
		return &Seed{Provider: None}
	}
	volume := Volume{"the state disk", p.Kept}
	seed, _ := candidate{volume, NoCloud}.read()
	var err error
	if seed.DiskUserData, err = ReadFile(p.Kept, keptDiskUserData); err != nil && !Absent(err) {
		seed.report(Unreadable(volume.Name, keptDiskUserData, err))
	}
	return seed
}
