package state

import (
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/routerd-iso/routerd-iso/bootstrap/bundle"
)

// imageDir returns the config folder as an image and write_files leave it.
func imageDir(t *testing.T) string {
	dir := filepath.Join(t.TempDir(), "routerd")
	put(t, dir, "router.yaml.sample", "sample")
	put(t, dir, "secrets/own.key", "own")
	return dir
}

// withConfig is the dump of imageDir with the config of node(name).
func withConfig(name string) string {
	return strings.ReplaceAll(`.installed-secrets 600 secrets/NAME/only
secrets/wg.key
router.yaml 600 config NAME
router.yaml.sample 600 sample
secrets 700
secrets/NAME 700
secrets/NAME/only 600 NAME
secrets/own.key 600 own
secrets/wg.key 600 secret NAME
`, "NAME", name)
}

func TestInstallGivesTheOldOrTheNew(t *testing.T) {
	atEveryStep(t, func(t *testing.T, w writer) {
		dir := imageDir(t)
		must(t, unsynced.install(dir, node("a").Config.Bundle))
		if err := w.install(dir, node("b").Config.Bundle); err != nil {
			same(t, CodeInstallFailed, codeOf(err))
			same(t, withConfig("a"), dump(t, dir))
			must(t, unsynced.install(dir, node("b").Config.Bundle))
		}
		same(t, withConfig("b"), dump(t, dir))
	})
}

func TestTheFirstInstallOverALowerLayerGivesAllOrNothing(t *testing.T) {
	atEveryStep(t, func(t *testing.T, w writer) {
		dir := imageDir(t)
		layered := hooked(func(step, path string, change func() error) error {
			if step == "exchange" {
				return syscall.EXDEV
			}
			return w.Do(step, path, change)
		})
		if err := layered.install(dir, node("a").Config.Bundle); err == nil {
			same(t, withConfig("a"), dump(t, dir))
			return
		}
		for _, name := range []string{"router.yaml", "secrets/wg.key"} {
			same(t, error(syscall.ENOENT), syscall.Access(filepath.Join(dir, name), 0))
		}
		must(t, unsynced.install(dir, node("b").Config.Bundle))
		same(t, withConfig("b"), dump(t, dir))
	})
}

func TestInstallWithdrawsEarlierSecrets(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "etc", "routerd")
	must(t, Install(dir, node("a").Config.Bundle))
	must(t, Install(dir, &bundle.Bundle{Config: []byte("default")}))
	same(t, "router.yaml 600 default\nsecrets 700\n", dump(t, dir))

	err := Install(dir, &bundle.Bundle{Secrets: []bundle.Secret{{Name: "../../escape"}}})
	same(t, bundle.CodeInvalid, codeOf(err))
	same(t, "routerd 755\nrouterd/router.yaml 600 default\nrouterd/secrets 700\n", dump(t, filepath.Dir(dir)))
}
