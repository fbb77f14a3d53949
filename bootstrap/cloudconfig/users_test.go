package cloudconfig

import (
	"os"
	"strings"
	"testing"
)

const (
	rootKeys = "/root/.ssh/authorized_keys"
	someKey  = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAABAgMEBQYHCAkKCwwNDg8QERITFBUWFxgZGhscHR4f ops"
	hash     = "$6$salt$MARKER"
)

func TestRootWithKeysStartsNoProgram(t *testing.T) {
	m := newMachine(t, "users: [default]\nssh_pwauth: false")
	m.Keys = []string{"key 1", "key 2", "key 1"}
	m.write(rootKeys, "from the image")
	same(t, m.boot(), nil)
	same(t, m.ran, nil)
	same(t, m.read(rootKeys), "from the image\nkey 1\nkey 2\n")
	m.wantStat(rootKeys, 0o600, m.root)
	m.wantStat("/root/.ssh", 0o700, m.root)

	m.Config, m.Keys = nil, []string{"key 2", "key 3"}
	same(t, m.boot(), nil)
	same(t, m.read(rootKeys), "from the image\nkey 2\nkey 3\n")
}

func TestWhereTheKeysGo(t *testing.T) {
	for _, c := range []struct{ imageUser, document, file, problem string }{
		{"ops", "{}", "/home/ops/.ssh/authorized_keys", ""},
		{"ops", "user: admin", "/home/admin/.ssh/authorized_keys", ""},
		{"ops", "user: root", rootKeys, ""},
		{"ops", "users: [other]", "/home/ops/.ssh/authorized_keys", ""},
		{"root", "user: ops\ndisable_root: true", "/home/ops/.ssh/authorized_keys", ""},
		{"root", "disable_root: true", "", "login_disabled (warning)"},
	} {
		m := newMachine(t, c.document)
		m.LoginUser, m.Keys = c.imageUser, []string{"key"}
		problem, _, _ := strings.Cut(strings.Join(m.boot(), ""), ":")
		same(t, problem, c.problem)
		if c.file != "" && m.read(c.file) != "key\n" || c.file != rootKeys && m.read(rootKeys) != "" {
			t.Errorf("%q on an image for %s: the key is not in %q alone", c.document, c.imageUser, c.file)
		}
	}
}

func TestUsers(t *testing.T) {
	m := newMachine(t, `
user: ops
users:
  - default
  - {name: a.b, gecos: "-$(x)", groups: "adm, noc", sudo: "ALL=(ALL) ALL", passwd: "`+hash+`", ssh-authorized-keys: [`+someKey+`]}
  - {name: operator, system: true, plain_text_passwd: MARKER, lock_passwd: false}
  - {name: root, shell: /bin/zsh, passwd: "`+hash+`"}`)
	same(t, m.boot(), nil)
	same(t, m.ran, []string{
		"useradd --create-home --shell=/bin/bash --groups=adm,sudo -- ops",
		"groupadd -- noc",
		"useradd --create-home --comment=-$(x) --groups=adm,noc -- a.b",
		"chpasswd --encrypted < a.b:" + hash,
		"passwd --lock -- a.b",
		"visudo --check --quiet --file=- < a.b ALL=(ALL) ALL",
		"useradd --no-create-home --system --gid=operator -- operator",
		"chpasswd < operator:MARKER",
	})
	same(t, m.read("/etc/sudoers.d/90-routerd-ops"), "ops ALL=(ALL) NOPASSWD:ALL\n")
	m.wantStat("/etc/sudoers.d/90-routerd-a%2Eb", 0o440, m.root)
	same(t, m.read("/home/a.b/.ssh/authorized_keys"), someKey+"\n")
	m.wantStat("/home/a.b/.ssh/authorized_keys", 0o600, m.user)
	m.wantStat("/home", 0o755, m.root)
}

func TestAFailedUserCostsOnlyItself(t *testing.T) {
	m := newMachine(t, "users: [default, marker, {name: b, sudo: MARKER}, c]")
	m.fail = []string{"marker", "visudo"}
	same(t, m.boot(), []string{
		"user_failed: cannot set up user 1 of users (not counting default): useradd ended with exit status 1",
		"user_failed: cannot set up user 2 of users (not counting default): its sudo rules are not valid: visudo ended with exit status 1",
	})
	same(t, m.read("/etc/sudoers.d/90-routerd-b"), "")
	same(t, strings.Contains(m.read("/etc/passwd"), "\nc:"), true)
}

func TestKeysDoNotFollowALink(t *testing.T) {
	m := newMachine(t, "{}")
	m.Keys = []string{"key"}
	m.write("/root/other/file", "")
	must(t, os.Symlink("other", m.Root+"/root/.ssh"))
	same(t, m.boot(), []string{"user_failed: cannot install the login user's keys: its .ssh or authorized_keys is a link"})
}

func TestPasswords(t *testing.T) {
	m := newMachine(t, "ssh_pwauth: true\npassword: '"+hash+"'")
	same(t, m.boot(), nil)
	same(t, m.ran, []string{"systemctl --no-block try-reload-or-restart ssh.service", "chpasswd --encrypted < root:" + hash, "passwd --expire -- root"})
	same(t, m.read(sshdSettings), "PasswordAuthentication yes\nPermitRootLogin yes\n")

	m = newMachine(t, "chpasswd: {expire: false, users: [{name: marker, password: x, type: text}, {name: root, type: RANDOM}]}")
	var console strings.Builder
	m.Console = &console
	same(t, m.boot(), []string{"user_failed: cannot set password 1 of password or chpasswd: there is no such user"})
	shown := strings.TrimPrefix(strings.TrimSpace(console.String()), "Generated password for root: ")
	same(t, m.ran, []string{"chpasswd < root:" + shown})
	same(t, len(shown), 26)
}
