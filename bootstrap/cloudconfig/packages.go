package cloudconfig

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/internal/code"
)

// updateTries is how often the package index is asked for: routerd has only
// just taken over the network, and may have no address yet.
const updateTries = 3

func (s *step) installPackages(ctx context.Context, limit time.Duration) {
	if len(s.config.Packages) == 0 && !s.config.PackageUpdate {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	apt := func(args ...string) error {
		return s.run(ctx, "apt-get "+args[0], limit, Command{
			Args: append([]string{"apt-get", "--quiet", "--assume-yes", "--option=Dpkg::Options::=--force-confold"}, args...),
			Env:  []string{"DEBIAN_FRONTEND=noninteractive"},
		})
	}
	var names []string
	for _, p := range s.config.Packages {
		names = append(names, strings.TrimSuffix(p.Name+"="+p.Version, "="))
	}
	var updateErr error
	for try := 1; ; try++ {
		updateErr = apt("update", "--error-on=any")
		// One source that answers may be all that the packages need.
		if len(names) > 0 && apt(append([]string{"install", "--"}, names...)...) == nil {
			if updateErr != nil {
				s.problems = append(s.problems, diag.Warningf(code.PackageFailed, "the packages are installed, but a package source did not answer").
					WithHint("the output of apt-get is in "+outputPath))
			}
			return
		}
		if updateErr == nil || try == updateTries || !pause(ctx, limit/180) {
			break
		}
	}
	s.report(code.PackageFailed, "update the package index", updateErr)
	// apt installs nothing if one name is unknown.
	for i, name := range names {
		s.report(code.PackageFailed, fmt.Sprintf("install item %d of packages", i+1), apt("install", "--", name))
	}
}

func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
