// Package archivetest makes small signed apt archives for tests.
package archivetest

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/ProtonMail/go-crypto/openpgp/clearsign"
	"github.com/ProtonMail/go-crypto/openpgp/packet"

	"github.com/routerd-iso/routerd-iso/bootstrap/testenv"
	"github.com/routerd-iso/routerd-iso/builder/deb"
	"github.com/routerd-iso/routerd-iso/builder/digest"
)

// Archive has Ubuntu's shape: noble's three pockets, each with main and universe.
type Archive struct {
	// Dir is its root, and Keyring the file with its public key.
	Dir, Keyring string
	// Date is that of the update pockets. The release pocket is frozen.
	Date time.Time

	t       testing.TB
	key     *openpgp.Entity
	indexes map[string]string
}

// New returns an empty archive.
func New(t testing.TB) *Archive {
	t.Helper()
	dir := t.TempDir()
	a := &Archive{
		Dir: dir, Keyring: filepath.Join(dir, "key.gpg"), Date: time.Date(2025, 6, 1, 12, 0, 0, 0, time.UTC),
		t: t, indexes: map[string]string{},
	}
	var err error
	a.key, err = openpgp.NewEntity("test archive", "", "", &packet.Config{Algorithm: packet.PubKeyAlgoEdDSA})
	testenv.Must(t, err)
	var public bytes.Buffer
	testenv.Must(t, a.key.Serialize(&public))
	a.write("key.gpg", public.String())
	return a
}

// AddStanza lists a package in a place such as "noble-updates/main". A stanza
// without a Filename gets a small file that is not a real package.
func (a *Archive) AddStanza(place, stanza string) {
	a.t.Helper()
	s := deb.Stanza(strings.TrimSpace(stanza) + "\n")
	if s.Field("Architecture") == "" {
		s += "Architecture: amd64\n"
	}
	if s.Field("Filename") == "" {
		a.write(poolPath(s), string(s))
		s += fileFields(s, digest.Bytes([]byte(s)))
	}
	a.indexes[place] += string(s) + "\n"
}

// AddDeb lists a real package.
func (a *Archive) AddDeb(place, path string) {
	a.t.Helper()
	s := deb.Stanza(run(a.t, "dpkg-deb", "--field", path))
	sum, err := digest.File(path)
	testenv.Must(a.t, err)
	testenv.Must(a.t, os.MkdirAll(filepath.Join(a.Dir, "pool"), 0o755))
	testenv.Must(a.t, os.Symlink(path, filepath.Join(a.Dir, poolPath(s))))
	a.AddStanza(place, string(s+fileFields(s, sum)))
}

func poolPath(s deb.Stanza) string {
	return "pool/" + s.Field("Package") + "_" + strings.ReplaceAll(s.Field("Version"), ":", "-") + ".deb"
}

func fileFields(s deb.Stanza, sum digest.Sum) deb.Stanza {
	return deb.Stanza(fmt.Sprintf("Filename: %s\nSize: %d\nSHA256: %s\n", poolPath(s), sum.Size, sum.SHA256))
}

// Publish writes and signs the indexes.
func (a *Archive) Publish() {
	a.t.Helper()
	for _, pocket := range []string{"noble", "noble-updates", "noble-security"} {
		date := a.Date
		if pocket == "noble" {
			date = time.Date(2024, 4, 25, 15, 10, 33, 0, time.UTC)
		}
		release := fmt.Sprintf("Origin: Ubuntu\nSuite: %s\nCodename: noble\nDate: %s\nArchitectures: amd64\nComponents: main universe\nSHA256:\n",
			pocket, date.Format(time.RFC1123))
		for _, component := range []string{"main", "universe"} {
			name, index := component+"/binary-amd64/Packages", []byte(a.indexes[pocket+"/"+component])
			a.write("dists/"+pocket+"/"+name, string(index))
			release += fmt.Sprintf(" %s %d %s\n", digest.Bytes(index).SHA256, len(index), name)
		}
		var signed bytes.Buffer
		w, err := clearsign.Encode(&signed, a.key.PrivateKey, nil)
		testenv.Must(a.t, err)
		_, err = w.Write([]byte(release))
		testenv.Must(a.t, err)
		testenv.Must(a.t, w.Close())
		a.write("dists/"+pocket+"/InRelease", signed.String()+"\n")
		a.write("dists/"+pocket+"/Release", release)
	}
}

// Serve publishes the archive on loopback, and returns its URL. fault, if set,
// sees each request first, and returns true if it has answered.
func (a *Archive) Serve(fault func(http.ResponseWriter, *http.Request) bool) string {
	a.t.Helper()
	a.Publish()
	files := http.FileServer(http.Dir(a.Dir))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if fault == nil || !fault(w, r) {
			files.ServeHTTP(w, r)
		}
	}))
	a.t.Cleanup(server.Close)
	return server.URL
}

// Deb builds a package from the files in dir, which may be empty, and those given
// by path. compression is one of dpkg-deb's: none, xz or zstd.
func Deb(t testing.TB, dir, compression, control string, files map[string]string) string {
	t.Helper()
	if dir == "" {
		dir = t.TempDir()
	}
	testenv.WriteFiles(t, dir, map[string]string{"DEBIAN/control": control + "\nArchitecture: amd64\nMaintainer: test\nDescription: test\n"})
	testenv.Must(t, os.Chmod(filepath.Join(dir, "DEBIAN"), 0o755))
	testenv.Must(t, os.Chmod(dir, 0o755))
	testenv.WriteFiles(t, dir, files)
	path := filepath.Join(t.TempDir(), "package.deb")
	run(t, "dpkg-deb", "--root-owner-group", "-Z"+compression, "--build", dir, path)
	return path
}

func run(t testing.TB, program string, args ...string) string {
	t.Helper()
	var stderr bytes.Buffer
	cmd := exec.CommandContext(t.Context(), testenv.Program(t, program), args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, &stderr)
	}
	return string(out)
}

func (a *Archive) write(name, content string) {
	a.t.Helper()
	testenv.WriteFiles(a.t, a.Dir, map[string]string{name: content})
}
