package cloudconfig

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/routerd-iso/routerd-iso/bootstrap/userdata"
	"github.com/routerd-iso/routerd-iso/internal/code"
)

const (
	// sshd keeps the first value that it reads, so this sorts before the image's.
	sshdSettings = "/etc/ssh/sshd_config.d/00-routerd-user-data.conf"
	grantPath    = workDir + "/login-keys.json"
)

// grant is the keys that Login added for a user, which a later Login withdraws.
type grant struct {
	User string   `json:"user"`
	Keys []string `json:"keys"`
}

// loginKeys returns the keys that open the login user's account.
func (s *step) loginKeys() []string {
	u := s.loginUser()
	if u.Name == rootUser && s.config.DisableRoot {
		return u.AuthorizedKeys
	}
	return slices.Concat(s.Keys, s.config.AuthorizedKeys, u.AuthorizedKeys)
}

func (s *step) setUpLogin(ctx context.Context) {
	u, keys := s.loginUser(), s.loginKeys()
	hasPassword := slices.ContainsFunc(s.config.Passwords, func(p userdata.Password) bool { return p.User == "" })
	if !s.config.NoDefaultUser || len(keys) > 0 || hasPassword {
		s.report(code.UserFailed, "set up the login user", s.createLoginUser(ctx, u))
	}
	s.report(code.UserFailed, "install the login user's keys", s.regrant(grant{u.Name, keys}))
	s.problems = append(s.problems, s.config.CheckLogin(u.Name)...)
}

// createLoginUser prefers what users says, if it lists the login user by name.
func (s *step) createLoginUser(ctx context.Context, u userdata.User) error {
	if i := slices.IndexFunc(s.config.Users, func(other userdata.User) bool { return other.Name == u.Name }); i >= 0 {
		listed := s.config.Users[i]
		if listed.Sudo == nil && !listed.NoSudo {
			listed.Sudo = u.Sudo
		}
		u = listed
	}
	return s.createUser(ctx, u)
}

func (s *step) regrant(wanted grant) error {
	var old grant
	if data, err := os.ReadFile(s.path(grantPath)); err == nil && json.Unmarshal(data, &old) == nil {
		revoked := slices.DeleteFunc(old.Keys, func(key string) bool { return old.User == wanted.User && slices.Contains(wanted.Keys, key) })
		if err := s.editKeys(old.User, nil, revoked); err != nil {
			return err
		}
	}
	if err := s.editKeys(wanted.User, wanted.Keys, nil); err != nil {
		return err
	}
	data, err := json.Marshal(wanted)
	if err != nil {
		return err
	}
	return errors.Join(s.makeWorkDir(), os.WriteFile(s.path(grantPath), data, 0o600))
}

// authorizeUsers runs after write_files, so that a key file written there adds
// to the keys given and does not replace them.
func (s *step) authorizeUsers() {
	if len(s.config.WriteFiles) > 0 {
		s.report(code.UserFailed, "install the login user's keys", s.editKeys(s.loginUser().Name, s.loginKeys(), nil))
	}
	for i, u := range s.config.Users {
		s.report(code.UserFailed, "install the keys of "+userLabel(i), s.editKeys(u.Name, u.AuthorizedKeys, nil))
	}
}

// editKeys changes a user's authorized_keys, and keeps its other lines.
func (s *step) editKeys(user string, add, remove []string) error {
	if len(add)+len(remove) == 0 {
		return nil
	}
	a, ok := s.account(user)
	if !ok {
		return errNoUser
	}
	dir := path.Join(a.home, ".ssh")
	file := s.path(dir + "/authorized_keys")
	if isLink(s.path(dir)) || isLink(file) {
		return errors.New("its .ssh or authorized_keys is a link")
	}
	old, err := os.ReadFile(file)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	lines := strings.FieldsFunc(string(old), func(r rune) bool { return r == '\n' })
	lines = slices.DeleteFunc(lines, func(line string) bool { return slices.Contains(remove, line) })
	for _, key := range add {
		if !slices.Contains(lines, key) {
			lines = append(lines, key)
		}
	}
	if err := s.makeDirs(dir, a.owner); err != nil {
		return err
	}
	if err := os.Chmod(s.path(dir), 0o700); err != nil {
		return err
	}
	return replaceFile(file, []byte(strings.Join(append(lines, ""), "\n")), a.owner, 0o600)
}

func isLink(path string) bool {
	_, err := os.Readlink(path)
	return err == nil
}

func (s *step) setPasswordAuth(ctx context.Context) {
	allow := s.config.SSHPasswordAuth
	if allow == nil {
		return
	}
	settings := "PasswordAuthentication no\n"
	if *allow {
		settings = "PasswordAuthentication yes\n"
		// Otherwise the setting would do nothing for the only account there is.
		if s.loginUser().Name == rootUser && !s.config.DisableRoot {
			settings += "PermitRootLogin yes\n"
		}
	}
	old, _ := os.ReadFile(s.path(sshdSettings)) // absent at first, when the image's "no" holds
	err := s.putSystemFile(sshdSettings, settings, 0o644)
	if err == nil && string(old) != settings && (*allow || old != nil) {
		err = s.reloadSSH(ctx)
	}
	s.report(code.UserFailed, "apply ssh_pwauth", err)
}

func (s *step) reloadSSH(ctx context.Context) error {
	return s.tool(ctx, "", "systemctl", "--no-block", "try-reload-or-restart", "ssh.service")
}
