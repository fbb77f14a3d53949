package plan_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/plan"
	"github.com/routerd-iso/routerd-iso/bootstrap/source"
)

func codes(problems diag.List) string {
	var all []string
	for _, problem := range problems {
		all = append(all, problem.Code)
	}
	return strings.Join(all, " ")
}

func TestWhatEachConfigDiskGives(t *testing.T) {
	const pointer = "routerd: {config_url: 'http://127.0.0.1:1/'}"
	config, keys, secrets := files{"router.yaml": router("a")}, files{"authorized_keys": key(1)}, files{"secrets/wg.key": "x"}
	for name, c := range map[string]struct {
		disks                   []files
		userData, source, codes string
		keys                    []string
	}{
		"keys, then a config":     {disks: []files{keys, config}, source: "config-disk", keys: []string{key(1)}},
		"a config, then keys":     {disks: []files{config, keys}, source: "config-disk", keys: []string{key(1)}},
		"another node's first":    {disks: []files{{"routerd/hosts/other.yaml": router("b")}, config}, source: "config-disk"},
		"two configs":             {disks: []files{config, {"router.yaml": router("b")}}, source: "config-disk", codes: "config_disk_ignored"},
		"keys twice":              {disks: []files{keys, {"authorized_keys": key(2)}}, source: "default", codes: "config_disk_ignored", keys: []string{key(1)}},
		"secrets beside a URL":    {disks: []files{secrets}, userData: pointer, source: "url", codes: "secrets_ignored not_fetched"},
		"secrets on another disk": {disks: []files{secrets, config}, source: "config-disk", codes: "secrets_ignored"},
		"a file called routerd":   {disks: []files{{"router.yaml": router("a"), "routerd": "ELF"}}, source: "config-disk"},
		"a file called hosts":     {disks: []files{{"router.yaml": router("a"), "routerd/hosts": "text"}}, source: "config-disk"},
	} {
		t.Run(name, func(t *testing.T) {
			m := new(plan.Machine)
			for i, disk := range c.disks {
				// Real folders fail as a mounted disk does.
				dir := t.TempDir()
				if err := os.CopyFS(dir, disk.fs()); err != nil {
					t.Fatal(err)
				}
				m.ConfigDisks = append(m.ConfigDisks, source.Volume{Name: fmt.Sprint("sr", i), Files: os.DirFS(dir)})
			}
			id := identify(m, files{"meta-data": "local-hostname: rt07", "user-data": "#cloud-config\n" + c.userData}, nil, true)
			s := plan.Status(id, m.Choose(t.Context(), id))
			if string(s.Config.Source) != c.source || codes(s.Problems) != c.codes || !slices.Equal(id.Keys, c.keys) ||
				c.source == "config-disk" && s.Config.SHA256 != digest(router("a")) {
				t.Errorf("want %s with %q, got:\n%s", c.source, c.codes, s.Text())
			}
		})
	}
}
