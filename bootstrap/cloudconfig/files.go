package cloudconfig

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"strconv"
	"strings"
	"time"

	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/fetch"
	"github.com/routerd-iso/routerd-iso/bootstrap/userdata"
	"github.com/routerd-iso/routerd-iso/internal/code"
)

const (
	maxSourceSize = 16 << 20
	// sourcesLimit bounds the downloads of one phase together.
	sourcesLimit = time.Minute
)

// phase is when an item of write_files is written.
type phase int

const (
	beforeUsers phase = iota
	afterUsers
	afterPackages
)

// phaseOf puts files after users, so that they can belong to one or lie in a
// home, except for the files that shape a new user.
func phaseOf(f userdata.File) phase {
	switch {
	case f.Defer:
		return afterPackages
	case strings.HasPrefix(f.Path, "/etc/skel/"), f.Path == "/etc/login.defs", f.Path == "/etc/default/useradd":
		return beforeUsers
	}
	return afterUsers
}

func (s *step) writeFiles(ctx context.Context, now phase) {
	downloads, cancel := context.WithTimeout(ctx, sourcesLimit)
	defer cancel()
	changedSSH := false
	for i, f := range s.config.WriteFiles {
		if phaseOf(f) != now {
			continue
		}
		item := fmt.Sprintf("item %d of write_files", i+1)
		err := s.download(downloads, item, &f)
		if err == nil {
			err = s.writeFile(f)
		}
		s.report(code.WriteFileFailed, "write "+item, err)
		changedSSH = changedSSH || err == nil && strings.HasPrefix(f.Path, "/etc/ssh/sshd_config")
	}
	// With cloud-init, sshd starts after the files are written. Here it is running.
	if changedSSH {
		s.report(code.WriteFileFailed, "make sshd read its new settings", s.reloadSSH(ctx))
	}
}

// download replaces f's content by that of its source, if it has one.
func (s *step) download(ctx context.Context, item string, f *userdata.File) error {
	if f.SourceURL == "" {
		return nil
	}
	content, err := (&fetch.Client{Header: f.SourceHeaders}).Get(ctx, f.SourceURL, maxSourceSize)
	var p diag.Problem
	switch {
	case !errors.As(err, &p):
		f.Content = content
		return err
	case len(f.Content) == 0:
		return errors.New(p.Message)
	}
	s.problems = append(s.problems, diag.Warningf(code.WriteFileFailed, "%s has its inline content: %s", item, p.Message))
	return nil
}

func (s *step) writeFile(f userdata.File) error {
	o, err := s.ownerOf(f)
	if err != nil {
		return err
	}
	if err := s.makeDirs(path.Dir(f.Path), o); err != nil {
		return err
	}
	return putFile(s.path(f.Path), f.Content, f.Append, o, f.Mode)
}

// ownerOf takes names or numbers. As with cloud-init, a file for which only a
// user is named stays in root's group.
func (s *step) ownerOf(f userdata.File) (owner, error) {
	o := s.rootOwner()
	if a, ok := s.account(cmp.Or(f.Owner, rootUser)); ok {
		o.uid = a.uid
	} else if uid, err := strconv.ParseUint(f.Owner, 10, 31); err == nil {
		o.uid = int(uid)
	} else {
		return o, errors.New("its owner does not exist; for a user that a package creates, set defer: true")
	}
	if gid, ok := s.groupID(f.Group); ok {
		o.gid = gid
	} else if gid, err := strconv.ParseUint(f.Group, 10, 31); err == nil {
		o.gid = int(gid)
	} else if f.Group != "" {
		return o, errors.New("its group does not exist")
	}
	return o, nil
}
