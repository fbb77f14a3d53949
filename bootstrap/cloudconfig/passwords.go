package cloudconfig

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"syscall"

	"github.com/routerd-iso/routerd-iso/bootstrap/userdata"
	"github.com/routerd-iso/routerd-iso/internal/code"
)

// setPasswords sets those under users and then those of chpasswd, which win.
func (s *step) setPasswords(ctx context.Context) {
	own := func(label string, u userdata.User) {
		if value := cmp.Or(u.HashedPassword, u.PlainPassword); value != "" {
			s.report(code.UserFailed, "set the password of "+label, s.setOwnPassword(ctx, u, userdata.Password{Value: value, Hashed: u.HashedPassword != ""}))
		}
	}
	own("the login user", s.loginUser())
	for i, u := range s.config.Users {
		own(userLabel(i), u)
	}
	for i, p := range s.config.Passwords {
		p.User = cmp.Or(p.User, s.loginUser().Name)
		err := s.setPassword(ctx, p)
		if err == nil && s.config.ExpirePasswords {
			err = s.tool(ctx, "", "passwd", "--expire", "--", p.User)
		}
		s.report(code.UserFailed, fmt.Sprintf("set password %d of password or chpasswd", i+1), err)
	}
}

// setOwnPassword sets a password from a user's own item, which stays locked
// unless lock_passwd is false.
func (s *step) setOwnPassword(ctx context.Context, u userdata.User, p userdata.Password) error {
	p.User = u.Name
	if err := s.setPassword(ctx, p); err != nil || u.UnlockPassword {
		return err
	}
	return s.tool(ctx, "", "passwd", "--lock", "--", u.Name)
}

// setPassword uses standard input, because every user can read arguments.
func (s *step) setPassword(ctx context.Context, p userdata.Password) error {
	if _, ok := s.account(p.User); !ok {
		return errNoUser
	}
	args := []string{"chpasswd"}
	if p.Random {
		p.Value = rand.Text()
	} else if p.Hashed {
		args = append(args, "--encrypted")
	}
	if err := s.tool(ctx, p.User+":"+p.Value+"\n", args...); err != nil || !p.Random {
		return err
	}
	return s.show(fmt.Sprintf("\nGenerated password for %s: %s\n", p.User, p.Value))
}

// show writes to the console alone, and to no log.
func (s *step) show(text string) error {
	if s.Console != nil {
		_, err := io.WriteString(s.Console, text)
		return err
	}
	console, err := os.OpenFile(s.path("/dev/console"), os.O_WRONLY|syscall.O_NOCTTY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	_, err = console.WriteString(text)
	return errors.Join(err, console.Close())
}
