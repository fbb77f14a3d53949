//go:build system

package boottest

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/routerd-iso/routerd-iso/bootstrap/testenv"
)

// blocksOf returns a page's examples of one kind.
func blocksOf(t *testing.T, page, kind string) (blocks []string) {
	t.Helper()
	for _, m := range regexp.MustCompile("(?s)```"+kind+"\n(.*?)```").FindAllStringSubmatch(readFile(t, testenv.Path(t, "docs", page)), -1) {
		blocks = append(blocks, m[1])
	}
	return blocks
}

// TestJobPagesAtTheDesk runs each page's commands in order. Those that build, or need
// routers or a cluster, have tests of their own, and here only their flags are tried.
func TestJobPagesAtTheDesk(t *testing.T) {
	t.Parallel()
	elsewhere := regexp.MustCompile(`^routerd-iso (build|lock|deploy|serve|rollout|status)`)
	for _, page := range []string{"proxmox.md", "clouds.md", "installing.md", "changing.md", "upgrading.md", "keys.md", "monitoring.md", "recovery.md"} {
		t.Run(page, func(t *testing.T) {
			fleet := slices.Concat(blocksOf(t, page, "yaml fleet"), blocksOf(t, "changing.md", "yaml fleet"))[0]
			script := `mkdir -p .ssh configs/rt07; ssh-keygen -qt ed25519 -N '' -f .ssh/id_ed25519; cp .ssh/id_ed25519.pub ops.pub
				cp router.yaml configs/rt07/; cp router.yaml configs/rt08.yaml; routerd-iso keygen -o release
				routerd-iso fleet fleet.yaml --sign-key release.key -o out
`
			for line := range strings.Lines(strings.Join(blocksOf(t, page, "sh"), "")) {
				switch command, _, _ := strings.Cut(strings.TrimSpace(line), " #"); {
				case elsewhere.MatchString(command):
					script += command + " --help >/dev/null\n"
				case command == "routerd-iso keygen -o release":
					script += "rm -r release.key release.pub out; " + line
				case strings.HasPrefix(command, "routerd-iso "), strings.HasPrefix(command, "mv "):
					script += line
				}
			}
			dir := t.TempDir()
			testenv.Must(t, os.Symlink(image(t), filepath.Join(dir, "routerd-live.iso")))
			testenv.Must(t, os.WriteFile(filepath.Join(dir, "fleet.yaml"), []byte(fleet), 0o644))
			config := routerYAML("r", managedLink("wan", "ens18"), netResource("DHCPv4Client", "wan", "interface: wan"))
			testenv.Must(t, os.WriteFile(filepath.Join(dir, "router.yaml"), []byte(config), 0o644))
			cmd := exec.CommandContext(t.Context(), "sh", "-exc", script)
			cmd.Dir, cmd.Env = dir, append(os.Environ(), "PATH="+filepath.Dir(program(t))+":"+os.Getenv("PATH"), "HOME="+dir, "ROUTERD_ISO_CACHE_DIR="+usualCache(t))
			if out, err := cmd.CombinedOutput(); err != nil {
				t.Errorf("%v:\n%s", err, out)
			}
		})
	}
}
