package systemd

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
)

func TestFailing(t *testing.T) {
	const systemctl = "#!/bin/sh\nif [ -e \"$0.asked\" ]; then set -- %s; else set -- %s; fi\n: >\"$0.asked\"\n" +
		"[ $# = 2 ] && printf 'NRestarts=%%s\\nSubState=%%s\\n' $2 $1\n"
	for name, c := range map[string]struct {
		first, then string
		want        bool
	}{
		"healthy":                   {"running 0", "running 0", false},
		"one restart":               {"auto-restart 1", "running 1", false},
		"up after a bad start":      {"running 2", "running 2", false},
		"stopped by the operator":   {"running 2", "dead 2", false},
		"no answer":                 {"", "", false},
		"given up on":               {"failed 0", "failed 0", true},
		"given up on meanwhile":     {"running 4", "failed 4", true},
		"caught up between crashes": {"running 2", "running 5", true},
		"waiting to restart":        {"running 2", "auto-restart 2", true},
	} {
		dir := t.TempDir()
		if err := os.WriteFile(filepath.Join(dir, "systemctl"), fmt.Appendf(nil, systemctl, c.then, c.first), 0o755); err != nil {
			t.Fatal(err)
		}
		t.Setenv("PATH", dir)
		synctest.Test(t, func(t *testing.T) {
			if got := Failing(t.Context(), "routerd.service"); got != c.want {
				t.Errorf("%s: failing is %v", name, got)
			}
		})
	}
}
