package cloudconfig

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"
)

func TestModesAndOwners(t *testing.T) {
	m := newMachine(t, `
users: [default, ops]
write_files:
  - {path: /octal, permissions: 0600}
  - {path: /quoted, permissions: "0600"}
  - {path: /decimal, permissions: 384}
  - {path: /setuid, permissions: "4111", owner: "ops:ops"}
  - {path: /srv/new/early, owner: "ops:ops"}
  - {path: /srv/late/file, owner: "ops:ops", defer: true}
  - {path: /home/ops/.config/x/file}`)
	m.write("/srv/old", "")
	same(t, m.boot(), nil)
	for _, name := range []string{"/octal", "/quoted", "/decimal"} {
		m.wantStat(name, 0o600, m.root)
	}
	m.wantStat("/setuid", 0o4111, m.user)
	m.wantStat("/srv/new/early", 0o644, m.user)
	m.wantStat("/srv/late/file", 0o644, m.user)
	for _, name := range []string{"/srv/new", "/srv/late", "/home/ops", "/home/ops/.config", "/home/ops/.config/x"} {
		m.wantStat(name, 0o755, m.user)
	}
	m.wantStat("/home", 0o755, m.root)
}

func TestContent(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("X-Token") != "yes" {
			w.WriteHeader(http.StatusForbidden)
		}
		_, _ = io.WriteString(w, "fetched")
	}))
	defer server.Close()
	m := newMachine(t, `
write_files:
  - {path: /log, content: " new", append: true}
  - {path: /link, content: through}
  - {path: /log/MARKER}
  - {path: /orphan, owner: marker}
  - {path: /fetched, content: inline, source: {uri: "`+server.URL+`", headers: {X-Token: "yes"}}}
  - {path: /fallback, content: inline, source: {uri: "`+server.URL+`/?MARKER"}}
  - {path: /root/.ssh/authorized_keys, content: written}
  - {path: /etc/ssh/sshd_config.d/10.conf}`)
	m.Keys = []string{"given"}
	m.write("/log", "old")
	m.write("/target", "old")
	must(t, os.Symlink("target", m.Root+"/link"))
	same(t, m.boot(), []string{
		"write_file_failed: cannot write item 3 of write_files: not a directory",
		"write_file_failed: cannot write item 4 of write_files: its owner does not exist; for a user that a package creates, set defer: true",
		"write_file_failed (warning): item 6 of write_files has its inline content: cannot fetch " + server.URL + "/: the server answered 403 Forbidden",
	})
	for name, want := range map[string]string{"/log": "old new", "/target": "through", "/fetched": "fetched", "/fallback": "inline", rootKeys: "written\ngiven\n"} {
		same(t, m.read(name), want)
	}
	same(t, m.ran, []string{"systemctl --no-block try-reload-or-restart ssh.service"})
}

func TestEtcHosts(t *testing.T) {
	const old, line = "127.0.1.1 old\n192.0.2.1 peer", "127.0.1.1 rt07.example.net rt07\n"
	for mode, want := range map[string]string{"false": old, "localhost": "192.0.2.1 peer\n" + line, "true": managedHosts + line} {
		m := newMachine(t, "fqdn: rt07.example.net\nmanage_etc_hosts: "+mode)
		m.write("/etc/hosts", old)
		same(t, m.boot(), nil)
		same(t, m.read("/etc/hosts"), want)
	}
}

func TestTimezone(t *testing.T) {
	m := newMachine(t, "timezone: Asia/Tokyo")
	same(t, m.boot(), []string{"timezone_failed: cannot set timezone: the image has no such zone; `timedatectl list-timezones` lists those it has"})
	m.write("/usr/share/zoneinfo/Asia/Tokyo", "TZif2")
	m.write("/etc/localtime", "TZif2")
	same(t, m.boot(), nil)
	target, _ := os.Readlink(m.Root + "/etc/localtime")
	same(t, target, "/usr/share/zoneinfo/Asia/Tokyo")
}
