package upgrade

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/routerd-iso/routerd-iso/bootstrap/imageinfo"
	"github.com/routerd-iso/routerd-iso/bootstrap/testenv"
	"github.com/routerd-iso/routerd-iso/builder/sign"
	"github.com/routerd-iso/routerd-iso/internal/bootenv"
	"github.com/routerd-iso/routerd-iso/internal/delta"
	"github.com/routerd-iso/routerd-iso/internal/medium"
	"github.com/routerd-iso/routerd-iso/internal/medium/mediumtest"
	"github.com/routerd-iso/routerd-iso/internal/mkfs"
	"github.com/routerd-iso/routerd-iso/internal/slots"
)

// site is a node that runs slot a, and a server for a folder.
type site struct {
	Node
	t        *testing.T
	disk     *os.File
	dir, url string
}

func newSite(t *testing.T) *site {
	s := &site{t: t, disk: mediumtest.Disk(t, mediumtest.ISO(t, "v1", "", nil)), dir: t.TempDir()}
	s.Node = Node{Disk: s.disk.Name(), Running: bootenv.A, ID: mediumtest.Sum([]byte("v1"))[:32], Patience: time.Millisecond}
	server := httptest.NewServer(http.FileServer(http.Dir(s.dir)))
	t.Cleanup(server.Close)
	s.url = server.URL
	return s
}

// publish returns the requests for an image, by URL and by path.
func (s *site) publish(iso []byte) []Request {
	var index delta.Indexer
	_, _ = index.Write(iso)
	testenv.WriteFiles(s.t, s.dir, map[string]string{"new.iso": string(iso), "new.iso" + delta.Extension: string(index.Index())})
	return []Request{{From: s.url + "/new.iso", SHA256: mediumtest.Sum(iso)}, {From: s.dir + "/new.iso", SHA256: mediumtest.Sum(iso)}}
}

func (s *site) upgrade(r Request) (Result, bootenv.Env, error) {
	result, err := s.Stage(s.t.Context(), r, func(env *bootenv.Env) { env.Next = bootenv.B })
	env, unread := bootenv.Read(s.disk)
	testenv.Must(s.t, unread)
	return result, env, err
}

func TestOnlyWhatIsLackingIsDownloaded(t *testing.T) {
	s, iso := newSite(t), mediumtest.ISO(t, "v2", "", nil)
	result, env, err := s.upgrade(s.publish(iso)[0])
	testenv.Must(t, err)
	layout, _ := slots.Read(s.disk)
	got, _ := io.ReadAll(io.LimitReader(layout.B.Of(s.disk), result.Size))
	if !bytes.Equal(got, iso) || result.Release != "v2" || result.Downloaded > result.Size/4 || env.Default != bootenv.A || env.Next != bootenv.B || env.B != mediumtest.Sum(iso) {
		t.Errorf("got %+v and %+v", result, env)
	}
}

func TestBadImagesNeverGetABoot(t *testing.T) {
	damaged := mediumtest.ISO(t, "v2", "", nil)
	damaged[len(damaged)/2] ^= 1
	for reason, iso := range map[string][]byte{
		"it has 5 MiB, and a slot of this disk holds 3": mediumtest.ISO(t, "v2", "", func(f mkfs.Files) { f["big"] = make([]byte, 3<<20) }),
		`it is for "riscv64", and this node is`:         mediumtest.ISO(t, "v2", "riscv64", nil),
		"routerd/base.squashfs is damaged":              damaged,
		"cannot boot from a slot":                       mediumtest.ISO(t, "v2", "", func(f mkfs.Files) { delete(f, medium.SlotScript) }),
		"the disk is truncated":                         mediumtest.ISO(t, "v2", "", nil)[:1<<19],
		"it is not an ISO from routerd-iso":             []byte("<html>"),
	} {
		s := newSite(t)
		for _, r := range s.publish(iso) {
			_, env, err := s.upgrade(r)
			if testenv.WantError(t, err, reason); env.Default != bootenv.A || env.Next != "" || env.B != "" {
				t.Errorf("%s: the boot order is %+v", reason, env)
			}
		}
	}
}

func TestSomethingMustVouchForAnImage(t *testing.T) {
	trusted, err := sign.Generate()
	testenv.Must(t, err)
	other, err := sign.Generate()
	testenv.Must(t, err)
	iso := mediumtest.ISO(t, "v2", "", nil)
	signed := func(key *sign.Key, data []byte) string {
		signature, err := key.SignReader(bytes.NewReader(data), "new.iso")
		testenv.Must(t, err)
		return string(signature)
	}
	keys := imageinfo.Info{TrustedKeys: []string{trusted.Public()}}
	strict := imageinfo.Info{TrustedKeys: keys.TrustedKeys, RequireSignature: true}
	for _, c := range []struct {
		image                     imageinfo.Info
		digest, signature, reason string
	}{
		{reason: "pass --sha256"},
		{digest: strings.Repeat("0", 64), reason: "its SHA-256 is " + mediumtest.Sum(iso)},
		{image: keys, reason: "it is not signed"},
		{image: strict, digest: mediumtest.Sum(iso), reason: "it is not signed"},
		{image: keys, signature: "<html>", reason: "is not a minisign signature"},
		{image: keys, signature: signed(other, iso), reason: "not among this image's trusted_keys"},
		{image: keys, signature: signed(trusted, iso[1:]), reason: "does not match its content"},
		{image: strict, signature: signed(trusted, iso)},
		{image: keys, digest: mediumtest.Sum(iso)},
	} {
		s := newSite(t)
		if s.Image = c.image; c.signature != "" {
			testenv.WriteFiles(t, s.dir, map[string]string{"new.iso.minisig": c.signature})
		}
		for _, r := range s.publish(iso) {
			r.SHA256 = c.digest
			_, env, err := s.upgrade(r)
			if c.reason != "" {
				testenv.WantError(t, err, c.reason)
			}
			if (env.Next == bootenv.B) != (c.reason == "") {
				t.Errorf("%+v: %v, and the boot order is %+v", c, err, env)
			}
		}
	}
}

func TestAnEarlyRefusalKeepsTheImageToGoBackTo(t *testing.T) {
	s := newSite(t)
	_, before, err := s.upgrade(s.publish(mediumtest.ISO(t, "v2", "", nil))[0])
	testenv.Must(t, err)
	for from, reason := range map[string]string{s.url + "/typo.iso": "404", s.dir + "/typo.iso": "no such file", s.dir: "it is not a file"} {
		_, env, err := s.upgrade(Request{From: from, SHA256: before.B})
		if testenv.WantError(t, err, reason); env != before {
			t.Errorf("%s: the boot order is %+v", from, env)
		}
	}
}

func TestAnOrderForTheRunningImageNeedsNoBoot(t *testing.T) {
	s := newSite(t)
	r := s.publish(append(mediumtest.ISO(t, "v1", "", nil), "as a whole disk"...))[0]
	r.Ordered = true
	if _, env, err := s.upgrade(r); err != nil || env.Next != "" || env.A != r.SHA256 {
		t.Errorf("got %+v, %v", env, err)
	}
}
