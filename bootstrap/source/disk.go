package source

import (
	"errors"
	"io"
	"io/fs"
	"path"
	"syscall"

	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/userdata"
	"github.com/routerd-iso/routerd-iso/internal/code"
)

const openStackDir = "openstack/latest/"

// userDataNames are the places of user-data on a NoCloud disk, best first.
var userDataNames = []string{"user-data", "userdata", openStackDir + "user_data", openStackDir + "user-data"}

// candidate is a volume that may hold a seed.
type candidate struct {
	Volume
	provider Provider
}

// read returns the volume's seed, and whether any of it was there and readable.
func (c candidate) read() (*Seed, bool) {
	r := &reader{Volume: c.Volume, seed: &Seed{Provider: c.provider}, parts: map[string][]byte{}}
	if c.provider == ConfigDrive {
		r.readConfigDrive()
	} else {
		r.readNoCloud()
	}
	if !r.found && len(r.seed.Problems) == 0 {
		r.seed.report(diag.Errorf(code.SeedEmpty, "%s has neither user-data nor meta-data", c.Name).
			WithHint("put the files at the top of the disk, under exactly those names"))
	}
	r.reportStrays()
	return r.seed, r.found
}

// reader fills a seed with whatever a volume yields.
type reader struct {
	Volume
	seed  *Seed
	found bool
	// parts holds what was read, for each part of the seed that has a file.
	parts map[string][]byte
}

func (r *reader) readNoCloud() {
	r.readUserData(userDataNames...)
	r.readMetaData("meta-data", openStackDir+"meta_data.json")
	r.seed.VendorData, _ = r.first(partVendorData, "vendor-data")
	if r.seed.Network, _ = r.first(partNetwork, "network-config"); len(r.seed.Network) == 0 {
		r.seed.Network = []byte(r.seed.Meta.NetworkInterfaces)
	} else if r.seed.Meta.NetworkInterfaces != "" {
		r.seed.report(diag.Warningf(code.MetaDataIgnored, "network-interfaces in the meta-data of %s is ignored, because there is a network-config", r.Name).
			WithHint("keep one of the two"))
	}
}

func (r *reader) readConfigDrive() {
	r.readUserData(openStackDir+"user_data", openStackDir+"user-data")
	r.readMetaData(openStackDir + "meta_data.json")
	vendor, _ := r.first(partVendorData, openStackDir+"vendor_data.json")
	if r.seed.VendorData = userdata.UnwrapVendorJSON(vendor); r.seed.VendorData == nil && mentionsSettings(vendor) {
		r.seed.report(diag.Warningf(code.SeedFileIgnored, "the settings in vendor_data.json on %s are not read", r.Name).
			WithHint(`write the document as one JSON string, alone or under "cloud-init"`))
	}
	names := []string{openStackDir + "network_data.json"}
	if content := r.seed.Meta.NetworkConfigPath; content != "" {
		names = append(names, "openstack"+path.Clean("/"+content))
	}
	r.seed.Network, _ = r.first(partNetwork, names...)
}

// readUserData comes first, so that found speaks of this file alone.
func (r *reader) readUserData(names ...string) {
	data, present := r.first(partUserData, names...)
	r.seed.UserData, r.seed.UserDataLost = data, present && !r.found
}

func (r *reader) readMetaData(names ...string) {
	data, present := r.first(partMetaData, names...)
	if !present && r.found {
		r.seed.report(diag.Warningf(code.MetaDataMissing, "%s has no %s, so cloud-init would ignore it", r.Name, names[0]))
	}
	meta, problems := userdata.ParseMetaData(path.Base(names[0]), data)
	r.seed.Meta = meta
	r.seed.report(problems...)
}

// first returns the first of the files that is present, and reports one that cannot be read.
func (r *reader) first(part string, names ...string) (data []byte, present bool) {
	for _, name := range names {
		data, err := ReadFile(r.Files, name)
		if Absent(err) {
			continue
		}
		if err != nil {
			r.seed.report(Unreadable(r.Name, name, err))
		}
		r.found, r.parts[part] = r.found || err == nil, data
		return data, true
	}
	return nil, false
}

// Absent reports whether err means that a disk has no such file. It has none
// below a name that is itself a file.
func Absent(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

// Unreadable is the problem of a file that is on a disk but cannot be read.
func Unreadable(disk, name string, err error) diag.Problem {
	if pathErr := new(fs.PathError); errors.As(err, &pathErr) {
		err = pathErr.Err
	}
	return diag.Errorf(code.DiskUnreadable, "cannot read %s on %s: %v", name, disk, err).
		WithHint("write the disk again")
}

// ReadFile reads a document from a disk, up to one byte past what any parser takes.
func ReadFile(files fs.FS, name string) ([]byte, error) {
	// Opening a named pipe would wait for ever.
	if info, err := fs.Stat(files, name); err != nil {
		return nil, err
	} else if !info.Mode().IsRegular() {
		return nil, errors.New("it is not a regular file")
	}
	file, err := files.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, userdata.MaxEncodedSize+1))
	if err != nil {
		// Half a document can mean something else than the whole.
		return nil, err
	}
	return data, nil
}
