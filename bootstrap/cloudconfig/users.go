package cloudconfig

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/routerd-iso/routerd-iso/bootstrap/userdata"
	"github.com/routerd-iso/routerd-iso/internal/code"
)

const (
	rootUser = "root"
	fullSudo = "ALL=(ALL) NOPASSWD:ALL"
)

var errNoUser = errors.New("there is no such user")

// loginUser returns the login user, with the defaults of a cloud image's.
func (s *step) loginUser() userdata.User {
	u := s.config.DefaultUser
	if u.Name = cmp.Or(u.Name, s.LoginUser, rootUser); u.Name == rootUser {
		return u
	}
	u.Shell = cmp.Or(u.Shell, "/bin/bash")
	if u.Groups == nil && !u.NoSudo {
		u.Groups = []string{"adm", "sudo"}
	}
	if u.Sudo == nil && !u.NoSudo {
		u.Sudo = []string{fullSudo}
	}
	return u
}

func (s *step) createUsers(ctx context.Context) {
	for i, u := range s.config.Users {
		s.report(code.UserFailed, "set up "+userLabel(i), s.createUser(ctx, u))
	}
}

func userLabel(i int) string { return fmt.Sprintf("user %d of users (not counting default)", i+1) }

// createUser adds u unless the name exists, and gives it its sudo rules.
func (s *step) createUser(ctx context.Context, u userdata.User) error {
	if _, exists := s.account(u.Name); !exists {
		if err := s.addUser(ctx, u); err != nil {
			return err
		}
	}
	return s.grantSudo(ctx, u)
}

func (s *step) addUser(ctx context.Context, u userdata.User) error {
	// useradd refuses a name that a group has, such as operator or staff.
	if _, exists := s.groupID(u.Name); exists && !u.NoUserGroup || slices.Contains(u.Groups, u.Name) {
		u.PrimaryGroup = cmp.Or(u.PrimaryGroup, u.Name)
	}
	for _, group := range append(slices.Clone(u.Groups), u.PrimaryGroup) {
		if _, exists := s.groupID(group); !exists && group != "" {
			if err := s.tool(ctx, "", "groupadd", "--", group); err != nil {
				return err
			}
		}
	}
	if err := s.tool(ctx, "", useraddArgs(u)...); err != nil || u.InitialHash == "" {
		return err
	}
	return s.setOwnPassword(ctx, u, userdata.Password{Value: u.InitialHash, Hashed: true})
}

func useraddArgs(u userdata.User) []string {
	var uid string
	if u.UID != nil {
		uid = strconv.Itoa(*u.UID)
	}
	args := []string{"useradd", "--create-home"}
	if u.System || u.NoCreateHome {
		args[1] = "--no-create-home"
	}
	if u.System {
		args = append(args, "--system")
	}
	if u.NoUserGroup {
		args = append(args, "--no-user-group")
	}
	for _, option := range [][2]string{
		{"comment", u.Gecos}, {"home-dir", u.Home}, {"shell", u.Shell}, {"uid", uid}, {"gid", u.PrimaryGroup},
		{"groups", strings.Join(u.Groups, ",")}, {"expiredate", u.ExpireDate}, {"inactive", u.Inactive},
	} {
		if option[1] != "" {
			args = append(args, "--"+option[0]+"="+option[1])
		}
	}
	return append(args, "--", u.Name)
}

func (s *step) grantSudo(ctx context.Context, u userdata.User) error {
	if len(u.Sudo) == 0 {
		return nil
	}
	name := u.Name
	if strings.ContainsFunc(name, unicode.IsUpper) {
		name = strconv.Quote(name) // or sudo takes it for an alias
	}
	var rules string
	for _, rule := range u.Sudo {
		rules += name + " " + rule + "\n"
	}
	if !slices.Equal(u.Sudo, []string{fullSudo}) {
		if err := s.tool(ctx, rules, "visudo", "--check", "--quiet", "--file=-"); err != nil {
			return fmt.Errorf("its sudo rules are not valid: %w", err)
		}
	}
	// sudo skips a file with a dot in its name.
	file := "/etc/sudoers.d/90-routerd-" + strings.ReplaceAll(url.PathEscape(u.Name), ".", "%2E")
	return s.putSystemFile(file, rules, 0o440)
}
