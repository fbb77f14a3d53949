package builder

import (
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/routerd-iso/routerd-iso/bootstrap/testenv"
	"github.com/routerd-iso/routerd-iso/builder/distro"
	"github.com/routerd-iso/routerd-iso/builder/lock"
)

func TestAnOlderLockLacksNewRouterPackages(t *testing.T) {
	noble, err := distro.Find("", "", "")
	testenv.Must(t, err)
	var l lock.Lock
	for _, name := range noble.RouterPackages() {
		if !slices.Contains([]string{"nano", "rsync", "cron"}, name) {
			l.Packages = append(l.Packages, lock.Package{Name: name})
		}
	}
	// awk is a virtual package, which no lock names.
	sel := lock.Selection{Target: noble, Add: []string{"awk"}, Remove: []string{"cron"}}
	if diff := cmp.Diff([]string{"nano", "rsync"}, newDefaults(sel, &l)); diff != "" {
		t.Error(diff)
	}
}
