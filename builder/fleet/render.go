package fleet

import (
	"io/fs"
	"maps"
	"path"
	"slices"

	"github.com/routerd-iso/routerd-iso/builder/seed"
	"github.com/routerd-iso/routerd-iso/internal/fleetdir"
)

// draft is a file of a node's folder whose content is yet to be made.
type draft struct {
	name   string
	mode   fs.FileMode
	encode func() ([]byte, error)
}

// drafts lists the seed and the attach commands.
func (p *prepared) drafts() (drafts []draft) {
	if name, ok := map[seed.Format]string{seed.ISO: seedISO, seed.FAT: seedFAT}[seed.Format(p.Format)]; ok {
		drafts = append(drafts, draft{name, p.seed.Mode(), p.encodeSeed})
	}
	drafts = append(drafts, draft{userDataDoc, p.seed.Mode(), func() ([]byte, error) { return p.seed.Files[seed.UserDataFile], nil }})
	if p.Network {
		drafts = append(drafts, draft{networkDoc, p.seed.Mode(), func() ([]byte, error) { return p.seed.Files[seed.NetworkFile], nil }})
	}
	scripts := p.scripts()
	for _, name := range slices.Sorted(maps.Keys(scripts)) {
		drafts = append(drafts, draft{name, executable, func() ([]byte, error) { return p.script(scripts[name]) }})
	}
	return drafts
}

func (p *prepared) encodeSeed() (_ []byte, err error) {
	p.seedDisk, err = p.seed.Encode(seed.Format(p.Format))
	return p.seedDisk, err
}

// names returns the path of every file in the node's folder, and of known_hosts if the node is in it.
func (p *prepared) names() (names []string) {
	if p.knownHost != "" {
		names = append(names, fleetdir.KnownHosts)
	}
	if p.ConfigDisk {
		names = append(names, path.Join(p.Hostname, configISO))
	}
	for _, d := range p.drafts() {
		names = append(names, path.Join(p.Hostname, d.name))
	}
	return names
}

// render adds the drafts to the node's files.
func (p *prepared) render() error {
	for _, d := range p.drafts() {
		data, err := d.encode()
		if err != nil {
			return err
		}
		p.files = append(p.files, file{path.Join(p.Hostname, d.name), data, d.mode})
	}
	return nil
}
