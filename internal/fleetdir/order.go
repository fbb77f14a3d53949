package fleetdir

import (
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"time"

	"github.com/routerd-iso/routerd-iso/builder/digest"
	"github.com/routerd-iso/routerd-iso/internal/order"
)

// Files checks the files that orders name by a relative URL, reading each once.
type Files map[string]string

// Check returns an error unless they are all there, and whole. folder is the one that the order is served from.
func (digests Files) Check(folder string, o order.Order) error {
	objects := []order.Object{o.Config}
	if o.Image != nil {
		objects = append(objects, o.Image.Object)
	}
	for _, object := range objects {
		address, err := url.Parse(object.URL)
		if err != nil || address.Host != "" || filepath.IsAbs(address.Path) {
			continue
		}
		path := filepath.Join(folder, address.Path)
		if digests[path] == "" {
			if digests[path], err = digestOf(path); err != nil {
				return fmt.Errorf("the order names %s: %w", path, err)
			}
		}
		if digests[path] != object.SHA256 {
			return fmt.Errorf("the order names %s: it has another digest than the order gives", path)
		}
	}
	return nil
}

func digestOf(path string) (string, error) {
	if info, err := os.Stat(path); err != nil {
		return "", errors.Unwrap(err)
	} else if !info.Mode().IsRegular() {
		return "", errors.New("it is not a file")
	}
	sum, err := digest.File(path)
	return sum.SHA256, err
}

// AwaitNewStamp comes before an order is replaced, and waits a second at most. nginx
// and rsync tell files apart by their size and whole seconds, and orders seldom differ in size.
func AwaitNewStamp(path string) {
	// The kernel stamps files by a clock that is up to a tick behind.
	const tick = 20 * time.Millisecond
	if info, err := os.Stat(path); err == nil {
		if wait := time.Until(info.ModTime().Truncate(time.Second).Add(time.Second + tick)); wait <= time.Second+tick {
			time.Sleep(wait)
		}
	}
}
