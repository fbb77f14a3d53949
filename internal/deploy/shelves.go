package deploy

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/routerd-iso/routerd-iso/internal/pve"
)

// Upload is a file that a storage lacks.
type Upload struct {
	Host   string `json:"pve_node"`
	Volume string `json:"volume"`
	Size   int64  `json:"size"`
	Done   bool   `json:"done"`

	request pve.Upload
	file    *file
}

// shelf is the files of one kind on a storage. It has no host if that is shared.
type shelf struct{ host, storage, kind string }

// shelves knows what the storages hold, or will once the uploads are done.
type shelves struct {
	client   *pve.Client
	storages map[string][]pve.Storage
	sizes    map[shelf]map[string]int64
	states   map[int64]*file
	uploads  []*Upload
}

func newShelves(client *pve.Client) shelves {
	return shelves{client: client, storages: map[string][]pve.Storage{}, sizes: map[shelf]map[string]int64{}, states: map[int64]*file{}}
}

// storage returns one that takes a kind of content.
func (s *shelves) storage(ctx context.Context, host, name, kind string) (found pve.Storage, err error) {
	if s.storages[host] == nil {
		if s.storages[host], err = s.client.Storages(ctx, host); err != nil {
			return found, err
		}
	}
	i := slices.IndexFunc(s.storages[host], func(other pve.Storage) bool { return other.Name == name })
	if i < 0 {
		return found, fmt.Errorf("%s has no storage %s, or the token lacks Datastore.Audit on it", host, name)
	}
	if found = s.storages[host][i]; !slices.Contains(strings.Split(found.Content, ","), kind) {
		return found, fmt.Errorf("the storage %s does not take %q content; allow that under Datacenter > Storage, or name another in the fleet file", name, kind)
	}
	return found, nil
}

// place returns the volume that holds a file, and plans its upload if there is none.
func (s *shelves) place(ctx context.Context, host, name string, f *file) (string, error) {
	storage, err := s.storage(ctx, host, name, f.kind)
	if err != nil {
		return "", err
	}
	at := shelf{host, name, f.kind}
	if storage.Shared != 0 {
		at.host = ""
	}
	if s.sizes[at] == nil {
		volumes, err := s.client.Volumes(ctx, host, name, f.kind)
		if err != nil {
			return "", err
		}
		s.sizes[at] = map[string]int64{}
		for _, volume := range volumes {
			s.sizes[at][volume.ID] = volume.Size
		}
	}
	// A copy that was cut short is passed over, as even that may be in a VM's drive.
	for attempt := 0; ; attempt++ {
		fileName := f.prefix + strings.TrimSuffix(fmt.Sprint(f.SHA256[:16], ".", attempt), ".0") + f.suffix
		volume := name + ":" + f.kind + "/" + fileName
		size, taken := s.sizes[at][volume]
		if !taken {
			size, s.sizes[at][volume] = f.Size, f.Size
			s.uploads = append(s.uploads, &Upload{
				Host: host, Volume: volume, Size: f.Size, file: f,
				request: pve.Upload{Host: host, Storage: name, Kind: f.kind, Name: fileName, SHA256: f.SHA256, Size: f.Size},
			})
		}
		if size == f.Size {
			return volume, nil
		}
	}
}
