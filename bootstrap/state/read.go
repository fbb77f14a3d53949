package state

import (
	"encoding/json"
	"errors"
	"io/fs"
	"path"
	"strings"

	"github.com/routerd-iso/routerd-iso/bootstrap/bundle"
	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
)

// Read returns what the disk holds for the node that used it last. A damaged
// part is reported and left out.
func Read(fsys fs.FS) (Contents, diag.List) { return ReadAs(fsys, "") }

// CheckFormat refuses a disk of a newer format. It reads one file only: before the disk's journal
// has been replayed, the others may look damaged, and the kernel would mark the filesystem so.
func CheckFormat(fsys fs.FS) diag.List {
	if _, err := readRecord(fsys); err != nil {
		if problem := unreadable(recordFile, err); problem.Code == CodeNewer {
			return diag.List{problem}
		}
	}
	return nil
}

// ReadAs returns what the disk holds for the node that was given this hostname,
// with its domain if it has one, whether or not Claim has run or can: for a clone that is nothing, or what was
// set aside under its name. With no hostname it is Read.
func ReadAs(fsys fs.FS, hostname string) (Contents, diag.List) {
	rec, err := readRecord(fsys)
	if err != nil {
		return Contents{}, diag.List{unreadable(recordFile, err)}
	}
	r := reader{fsys: fsys, places: []string{"."}}
	var c Contents
	switch {
	case rec.isClone(hostname):
		r.places = rec.next(fsys, Identity{Hostname: hostname}).asides()
	case rec.Hostname != "":
		c.Identity.Hostname, c.Identity.FQDN = rec.Hostname, rec.FQDN
		r.places = append(r.places, rec.asides()...)
	}
	r.part(keysFile, func(name string) error {
		data, err := readFile(fsys, name)
		for line := range strings.FieldsFuncSeq(string(data), func(r rune) bool { return r == '\n' }) {
			c.Identity.AuthorizedKeys = append(c.Identity.AuthorizedKeys, line)
		}
		return err
	})
	r.part(detailsFile, func(name string) error {
		data, err := readFile(fsys, name)
		if err == nil && json.Unmarshal(data, &c.Identity.Details) != nil {
			c.Identity.Details, err = Details{}, errGarbled
		}
		return err
	})
	r.part(uplinkFile, func(name string) error {
		data, err := readFile(fsys, name)
		c.Uplink = strings.TrimSpace(string(data))
		return err
	})
	r.part(orderFile, func(name string) (err error) {
		c.Order, err = readFile(fsys, name)
		return err
	})
	r.part(hostKeysDir, func(name string) (err error) {
		c.HostKeys, _, err = readSealed(fsys, name)
		return err
	})
	r.part(configDir, func(name string) (err error) {
		c.Config, err = readConfig(fsys, name)
		return err
	})
	problems := r.problems
	// A node can do without this one, and nothing would write it anew.
	r.part(earlierDir, func(name string) (err error) {
		c.Previous, err = readConfig(fsys, name)
		return err
	})
	return c, problems
}

type reader struct {
	fsys     fs.FS
	places   []string
	problems diag.List
}

// part calls read with the first place that has name.
func (r *reader) part(name string, read func(name string) error) {
	for _, place := range r.places {
		_, err := fs.Stat(r.fsys, path.Join(place, name))
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err == nil {
			err = read(path.Join(place, name))
		}
		if err != nil {
			r.problems = append(r.problems, unreadable(name, err))
		}
		return
	}
}

func readConfig(fsys fs.FS, dir string) (*Validated, error) {
	files, sealed, err := readSealed(fsys, dir)
	if err != nil {
		return nil, err
	}
	b := new(bundle.Bundle)
	var from origin
	for _, file := range files {
		if name, ok := strings.CutPrefix(file.Name, bundle.SecretsDir+"/"); ok {
			b.Secrets = append(b.Secrets, bundle.Secret{Name: name, Data: file.Data})
		} else if file.Name == bundle.ConfigName {
			b.Config = file.Data
		} else if file.Name == originFile && json.Unmarshal(file.Data, &from) != nil {
			return nil, errGarbled
		}
	}
	if b.Config == nil || b.Check() != nil {
		return nil, errGarbled
	}
	b.Metadata = from.Metadata
	if !sealed {
		// Someone edited it, so it is no longer the object that was fetched.
		return &Validated{Bundle: b, SHA256: bundle.Digest(b.Config)}, nil
	}
	return &Validated{Bundle: b, URL: from.URL, SHA256: from.SHA256, Signed: from.Signed, Local: from.Local, Overrides: from.Overrides}, nil
}
