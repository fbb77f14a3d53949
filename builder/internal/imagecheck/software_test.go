package imagecheck

import (
	"strings"
	"testing"

	"github.com/routerd-iso/routerd-iso/bootstrap/userdata"
)

func TestSoftwareGoesByTheImagesOwnFiles(t *testing.T) {
	img := &Image{root: &root{Files: map[string]file{"usr/bin/wget": {Executable: true}, "usr/bin/logger": {Executable: true}}}}
	for command, want := range map[string]string{
		"wget x 2>&1 | logger":                         "",
		"if test -d /a; then cd /a; logger $(pwd); fi": "",
		"up() { logger up; }; up":                      "",
		"/mnt/site/start":                              "",
		"logger up && birdc show":                      `"birdc", which the image lacks`,
		"up() { git pull; }\ngit gc":                   `"git", which the image lacks`,
	} {
		problems := img.Software("f", &userdata.Config{RunCmd: []userdata.Command{{Shell: command}}})
		if (problems == nil) != (want == "") || len(problems) > 1 || !strings.Contains(problems.Error(), want) {
			t.Errorf("%q: want %q, got %v", command, want, problems)
		}
	}
}
