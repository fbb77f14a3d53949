package state

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/routerd-iso/routerd-iso/bootstrap/bundle"
	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/fetch"
)

var errForeign = errors.New("it still holds the files of another node")

// Disk is a mounted state disk. What is already on it is not written again.
type Disk struct {
	dir  string
	fsys fs.FS
	w    writer
	// claimant is the hostname last given to Claim, whether or not that worked.
	claimant string
}

// Open returns the state disk that is mounted at dir. It fails, having changed
// nothing, on a disk of a newer format or one that cannot be read.
func Open(dir string) (*Disk, error) { return open(dir, writer{}) }

func open(dir string, w writer) (*Disk, error) {
	d := &Disk{dir: dir, fsys: os.DirFS(dir), w: w}
	rec, err := readRecord(d.fsys)
	if err != nil && !errors.Is(err, errGarbled) {
		return nil, unreadable(recordFile, err)
	}
	// routerd needs its files back after a move that a power cut stopped. A disk
	// that refuses this is still readable, and the next write reports it.
	_ = d.bringBack(rec)
	return d, nil
}

func (d *Disk) path(name ...string) string {
	return filepath.Join(append([]string{d.dir}, name...)...)
}

// Claim records the identity that the node was given. If the disk was another
// node's, all that node's files are set aside first, and this node's come back.
// Where that fails, this Disk refuses to save anything over them.
func (d *Disk) Claim(id Identity) diag.List {
	d.claimant = cmp.Or(id.FQDN, id.Hostname)
	var problems diag.List
	rec, err := d.prepare()
	if next := rec.next(d.fsys, id); err == nil && id.Hostname != "" && next != rec {
		err = d.changeOwner(rec, next)
	}
	if rec.isClone(d.claimant) && err == nil {
		problems = append(problems, diag.Warningf(CodeCloned, "the state disk was that of %q, whose keys, config and secrets are now in %s",
			rec.owner(), aside(rec.owner())).WithHint("delete that folder if this node is a clone"))
	}
	if err == nil {
		err = d.saveDetails(id.Details)
	}
	if err == nil {
		err = d.saveFile(keysFile, []byte(strings.Join(append(slices.Clone(id.AuthorizedKeys), ""), "\n")))
	}
	if err != nil {
		problems = append(problems, unwritable("save the node's identity", err))
	}
	return problems
}

// Foreign reports whether Claim has failed to move another node's files out of the way.
func (d *Disk) Foreign() bool {
	rec, err := readRecord(d.fsys)
	return err != nil || rec.isClone(d.claimant)
}

// SaveUplink records the MAC of the card that reached config_url.
func (d *Disk) SaveUplink(mac string) error {
	return d.saveOwn("save the uplink", uplinkFile, []byte(mac+"\n"))
}

// SaveOrder replaces the newest order.
func (d *Disk) SaveOrder(file []byte) error { return d.saveOwn("save the order", orderFile, file) }

func (d *Disk) saveOwn(action, name string, data []byte) error {
	err := errForeign
	if !d.Foreign() {
		err = d.saveFile(name, data)
	}
	if err != nil {
		return unwritable(action, err)
	}
	return nil
}

// SaveHostKeys replaces the SSH host keys.
func (d *Disk) SaveHostKeys(keys []File) error {
	if err := d.saveFolder(hostKeysDir, keys); err != nil {
		return unwritable("save the SSH host keys", err)
	}
	return nil
}

// SaveConfig replaces the last validated config and its secrets.
func (d *Disk) SaveConfig(v Validated) error { return d.saveConfig(configDir, v) }

// SavePrevious replaces the config that a rollback returns to.
func (d *Disk) SavePrevious(v Validated) error { return d.saveConfig(earlierDir, v) }

func (d *Disk) saveConfig(dir string, v Validated) error {
	from, err := json.MarshalIndent(origin{
		URL: fetch.Redact(v.URL), SHA256: v.SHA256, Signed: v.Signed, Metadata: v.Bundle.Metadata, Local: v.Local, Overrides: v.Overrides,
	}, "", "  ")
	if err == nil {
		err = d.saveFolder(dir, append(bundleFiles(v.Bundle), File{Name: originFile, Data: append(from, '\n')}))
	}
	if err != nil {
		return unwritable("save the config", err)
	}
	return nil
}

func bundleFiles(b *bundle.Bundle) []File {
	files := []File{{Name: bundle.ConfigName, Data: b.Config}}
	for _, secret := range b.Secrets {
		files = append(files, File{Name: bundle.SecretsDir + "/" + secret.Name, Data: secret.Data})
	}
	return files
}

// prepare leaves the disk with a record, and its owner's files at the top.
func (d *Disk) prepare() (record, error) {
	rec, err := readRecord(d.fsys)
	if errors.Is(err, errGarbled) {
		// Nothing says whose files these are, so no node may inherit them.
		err = d.setAside(d.unusedAside())
	}
	switch {
	case err != nil:
		return rec, err
	case rec.Format == 0:
		return rec, d.saveRecord(record{Format: format})
	}
	return rec, d.bringBack(rec)
}

func (d *Disk) saveRecord(rec record) error {
	data, err := json.MarshalIndent(rec, "", "  ")
	if err != nil {
		return err
	}
	return d.saveFile(recordFile, append(data, '\n'))
}

// saveDetails makes no file for a node that has none.
func (d *Disk) saveDetails(details Details) error {
	data, err := json.MarshalIndent(details, "", "  ")
	if _, missing := fs.Lstat(d.fsys, detailsFile); err != nil || missing != nil && string(data) == "{}" {
		return err
	}
	return d.saveFile(detailsFile, append(data, '\n'))
}

func (d *Disk) saveFile(name string, data []byte) error {
	if old, err := readFile(d.fsys, name); err == nil && bytes.Equal(old, data) {
		return nil
	}
	return d.w.Replace(d.path(name), func(staging string) error { return d.w.Write(staging, data) }, d.w.Commit)
}

func (d *Disk) saveFolder(name string, files []File) error {
	rec, err := d.prepare()
	if err != nil {
		return err
	}
	if rec.isClone(d.claimant) {
		return errForeign
	}
	seal := sums(files)
	if old, sealed, err := readSealed(d.fsys, name); err == nil && sealed && bytes.Equal(sums(old), seal) {
		return nil
	}
	files = append(slices.Clone(files), File{Name: sumsFile, Data: seal})
	return d.w.Replace(d.path(name), func(staging string) error { return d.w.writeFiles(staging, files) }, d.w.Commit)
}
