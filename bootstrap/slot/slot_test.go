package slot

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"testing"

	"github.com/routerd-iso/routerd-iso/bootstrap/imageinfo"
)

var seed = map[string][]byte{"user-data": []byte("#cloud-config\n")}

func TestRoundTrip(t *testing.T) {
	for _, config := range []map[string][]byte{nil, {"secrets/key": []byte("k")}} {
		data, err := Encode(seed, config)
		if err != nil || len(data) != imageinfo.SlotSize {
			t.Fatalf("%d bytes: %v", len(data), err)
		}
		content, err := Read(bytes.NewReader(data))
		if err != nil || (content.Config == nil) != (config == nil) {
			t.Fatalf("config is %v: %v", content.Config, err)
		}
		for fsys, files := range map[fs.FS]map[string][]byte{content.Seed: seed, content.Config: config} {
			for name, want := range files {
				if got, err := fs.ReadFile(fsys, name); err != nil || !bytes.Equal(got, want) {
					t.Errorf("%s is %q: %v", name, got, err)
				}
			}
		}
	}
}

func TestZerosAreEmpty(t *testing.T) {
	if _, err := Read(bytes.NewReader(make([]byte, imageinfo.SlotSize))); !errors.Is(err, ErrEmpty) {
		t.Errorf("got %v", err)
	}
}

func TestDamageIsNamed(t *testing.T) {
	for reason, damage := range map[string]func([]byte) []byte{
		"header is corrupt":       func(d []byte) []byte { d[0]++; return d },
		"it has format 2":         func(d []byte) []byte { d[12]++; return d },
		"checksum does not match": func(d []byte) []byte { d[headerSize+40]++; return d },
		"truncated":               func(d []byte) []byte { return d[:headerSize+10] },
	} {
		data, _ := Encode(seed, nil)
		if _, err := Read(bytes.NewReader(damage(data))); !strings.Contains(fmt.Sprint(err), reason) {
			t.Errorf("got %v, want %q", err, reason)
		}
	}
}

func TestLimits(t *testing.T) {
	noise := make([]byte, imageinfo.SlotSize)
	_, _ = rand.Read(noise)
	for reason, data := range map[string][]byte{"an image has room for": noise, "more than 32 MiB": make([]byte, maxUnpacked)} {
		if _, err := Encode(seed, map[string][]byte{"big": data}); !strings.Contains(fmt.Sprint(err), reason) {
			t.Errorf("got %v, want %q", err, reason)
		}
	}
}
