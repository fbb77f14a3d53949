package lock

import (
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/routerd-iso/routerd-iso/bootstrap/testenv"
	"github.com/routerd-iso/routerd-iso/builder/archivetest"
	"github.com/routerd-iso/routerd-iso/builder/digest"
)

func localDeb(t *testing.T, control string) File {
	path := archivetest.Deb(t, "", "none", control, nil)
	sum, err := digest.File(path)
	testenv.Must(t, err)
	return File{path, sum}
}

func TestPackagesFromElsewhere(t *testing.T) {
	base, other := ubuntuArchive(t), archivetest.New(t)
	other.Date = other.Date.AddDate(0, 1, 0)
	other.AddStanza("noble-updates/main", "Package: frr\nVersion: 10\nDepends: cron")
	url, otherURL := base.Serve(nil), other.Serve(func(w http.ResponseWriter, r *http.Request) bool {
		user, password, _ := r.BasicAuth()
		if user != "ann" || password != "s3cret" {
			w.WriteHeader(http.StatusUnauthorized)
		}
		return user != "ann" || password != "s3cret"
	})
	etc := t.TempDir()
	testenv.WriteFiles(t, etc, map[string]string{
		"apt.conf":             `Dir::Etc::netrcparts "` + etc + `/auth.conf.d";`,
		"auth.conf.d/frr.conf": "machine example.net login no password no\r\nmachine " + otherURL + "\r\nlogin ann\r\npassword s3cret\r\n",
	})
	t.Setenv("APT_CONFIG", etc+"/apt.conf")
	resolve := func(change func(*Selection)) (*Lock, error) {
		sel := Selection{
			Target: noble(t), Only: []string{"curl"}, Kernel: KernelNone,
			// The archive's curl is newer.
			Files:        []File{localDeb(t, "Package: tool\nVersion: 1\nDepends: frr"), localDeb(t, "Package: curl\nVersion: 0.1")},
			Repositories: []Repository{{Name: "frr", URL: otherURL, Suite: "noble-updates", Components: []string{"main"}, KeyFile: other.Keyring}},
		}
		change(&sel)
		return Resolve(t.Context(), sel, archiveAt(t, url, base.Keyring))
	}

	l, err := resolve(func(*Selection) {})
	testenv.Must(t, err)
	var got []string
	for _, p := range l.Packages {
		got = append(got, p.Name+"="+p.Version+"@"+p.Repository)
	}
	for _, want := range []string{"tool=1@local", "curl=0.1@local", "frr=10@frr", "cron=1@"} {
		if !slices.Contains(got, want) {
			t.Errorf("want %s among %v", want, got)
		}
	}
	if data, _ := l.Encode(); !l.Date.Equal(base.Date) || strings.Contains(string(data), "127.0.0.1") || strings.Contains(string(data), os.TempDir()) {
		t.Errorf("want the distribution's date, and no host or path:\n%s", data)
	}
	if found, err := archiveAt(t, url, base.Keyring).Gate.Exists(t.Context(), otherURL+"/pool/frr_10.deb"); !found {
		t.Errorf("a download does not log in: %v", err)
	}

	for reason, change := range map[string]func(*Selection){
		"cannot trust the repository frr": func(s *Selection) { s.Repositories[0].KeyFile = base.Keyring },
		"does not have a Release file":    func(s *Selection) { s.Repositories[0].Suite = "jammy" },
		"has nothing for amd64 in stable": func(s *Selection) { s.Repositories[0].Components = []string{"stable"} },
		"tool : Depends: frr":             func(s *Selection) { s.Repositories = nil },
		"another file is tool too":        func(s *Selection) { s.Files = append(s.Files, localDeb(t, "Package: tool\nVersion: 2")) },
		"not a Debian format archive":     func(s *Selection) { s.Files[0].Path = filepath.Join(etc, "auth.conf.d/frr.conf") },
	} {
		_, err := resolve(change)
		testenv.WantError(t, err, reason)
	}
	t.Setenv("APT_CONFIG", "")
	_, err = resolve(func(*Selection) {})
	testenv.WantError(t, err, "it wants a login")
}
