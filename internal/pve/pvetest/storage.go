package pvetest

import (
	"io"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/routerd-iso/routerd-iso/builder/digest"
	"github.com/routerd-iso/routerd-iso/internal/pve"
)

var storages = []pve.Storage{{Name: "local", Content: "iso,import,vztmpl"}, {Name: "local-lvm", Content: "images,rootdir"}, {Name: "nfs", Content: "iso,images", Shared: 1}}

func storage(name, kind string) pve.Storage {
	i := slices.IndexFunc(storages, func(s pve.Storage) bool { return s.Name == name })
	if i < 0 {
		dief("storage '%s' does not exist", name)
	} else if !slices.Contains(strings.Split(storages[i].Content, ","), kind) {
		dief("storage '%s' does not support '%s' content", name, kind)
	}
	return storages[i]
}

// Path returns the file of a volume, whose folder exists.
func (c *Cluster) Path(host, volume string) string {
	name, rest, _ := strings.Cut(volume, ":")
	kind, file, named := strings.Cut(rest, "/")
	if !named {
		kind, file = "images", rest
	}
	if storage(name, kind).Shared != 0 {
		host = "all"
	}
	dir := filepath.Join(c.dir, host, name, kind)
	must(os.MkdirAll(dir, 0o755))
	return filepath.Join(dir, file)
}

func (c *Cluster) listStorages(r *http.Request) any {
	if params(r, only("enabled", "content")); c.Denied == "Datastore.Audit" {
		return []pve.Storage{}
	}
	return storages
}

func (c *Cluster) listContent(r *http.Request) any {
	c.need("/storage/"+r.PathValue("storage"), "Datastore.Audit")
	prefix := r.PathValue("storage") + ":" + params(r, only("content"))["content"] + "/"
	entries, err := os.ReadDir(c.Path(r.PathValue("node"), prefix))
	must(err)
	volumes := []pve.Volume{}
	for _, entry := range entries {
		info, err := entry.Info()
		must(err)
		volumes = append(volumes, pve.Volume{ID: prefix + entry.Name(), Size: info.Size()})
	}
	return volumes
}

var uploadNames = map[string]*regexp.Regexp{"iso": regexp.MustCompile(`^[\w.-]+\.(iso|img)$`), "import": regexp.MustCompile(`^[\w.-]+\.(qcow2|raw|vmdk)$`)}

func (c *Cluster) upload(r *http.Request) any {
	form, err := r.MultipartReader()
	must(err)
	var values []string
	spool, err := os.CreateTemp(c.dir, "pveupload-")
	must(err)
	defer spool.Close()
	for _, want := range []string{"content", "checksum-algorithm", "checksum", "filename"} {
		part, err := form.NextPart()
		if must(err); part.FormName() != want {
			dief("wrong field '%s' for file upload, expected '%s'", part.FormName(), want)
		}
		value := []byte(part.FileName())
		if want == "filename" {
			_, err = io.Copy(spool, part)
		} else {
			value, err = io.ReadAll(part)
		}
		must(err)
		values = append(values, string(value))
	}
	kind, name := values[0], values[3]
	c.need("/storage/"+r.PathValue("storage"), "Datastore.AllocateTemplate")
	if uploadNames[kind] == nil || !uploadNames[kind].MatchString(name) {
		badParameter("filename", "wrong file extension")
	}
	path := c.Path(r.PathValue("node"), r.PathValue("storage")+":"+kind+"/"+name)
	// The host that was called does the copying.
	return c.fork(hosts[0], "imgcopy", func() {
		if sum, _ := digest.File(spool.Name()); values[1] != "sha256" || sum.SHA256 != values[2] {
			dief("checksum mismatch: got '%s' != expect '%s'", sum.SHA256, values[2])
		}
		if _, err := os.Stat(path); err == nil {
			c.t.Errorf("%s is overwritten", name)
		}
		must(os.Rename(spool.Name(), path))
	})
}

// drives returns the file in each slot.
func (c *Cluster) drives(vm *VM) map[string]string {
	files := map[string]string{}
	for _, key := range slices.Sorted(maps.Keys(vm.Config)) {
		if volume, _, _ := strings.Cut(vm.Config[key], ","); driveKey.MatchString(key) && volume != "none" {
			files[key] = c.Path(vm.Host, volume)
			if _, err := os.Stat(files[key]); err != nil {
				dief("volume '%s' does not exist", volume)
			}
		}
	}
	return files
}
