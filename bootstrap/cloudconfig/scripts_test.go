package cloudconfig

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/routerd-iso/routerd-iso/bootstrap/userdata"
)

func TestCommandsRunInOrderAsOneScript(t *testing.T) {
	m := newMachine(t, `
bootcmd: ["echo boot $INSTANCE_ID > ROOT/order"]
write_files:
  - {path: /order, append: true, content: "deferred\n", defer: true}
  - {path: /order, append: true, content: "file\n"}
runcmd:
  - cd ROOT; exec >> order
  - "false"
  - if true; then
  - [echo, "it's", "$HOME", "a  b", 0644]
  - fi`)
	m.Config.Scripts = []userdata.Script{{Body: []byte("#!/bin/sh\necho script >> " + m.Root + "/order")}}
	same(t, m.boot(), nil)
	same(t, m.read("/order"), "boot i-1\nfile\ndeferred\nit's $HOME a  b 0644\nscript\n")
}

func TestAFailedOrHangingCommandCostsOnlyItself(t *testing.T) {
	m := newMachine(t, "bootcmd: [sleep 600]\nruncmd: [echo MARKER, exit 3]")
	m.BootLimit = 50 * time.Millisecond
	m.Config.Scripts = []userdata.Script{{Body: []byte("#!/MARKER\n")}, {Body: []byte("#!/bin/sh\necho last")}}
	same(t, m.boot(), []string{
		"command_failed: cannot finish the commands of user-data: bootcmd was stopped at its time limit",
		"command_failed: cannot finish the commands of user-data: runcmd ended with exit status 3",
		"command_failed: cannot finish the commands of user-data: script-1 does not start: no such file or directory",
	})
	same(t, m.read(outputPath), "--- bootcmd\n--- runcmd\nMARKER\n--- script-1\n--- script-2\nlast\n")
	m.wantStat(outputPath, 0o600, m.root)
}

func TestOutputIsCapped(t *testing.T) {
	m := newMachine(t, "runcmd:\n  - head -c 5000000 /dev/zero; while [ -s ROOT"+outputPath+" ]; do sleep 0.02; done")
	m.LateLimit = time.Minute
	same(t, m.boot(), nil)
	same(t, len(m.read(outputPath)), 0)
}

func TestNoProgramRunsOnTheHostByMistake(t *testing.T) {
	m := newMachine(t, "runcmd: [touch ROOT/ran]")
	m.Run = nil
	same(t, strings.Contains(strings.Join(m.boot(), ""), "under another root"), true)
	_, err := os.Stat(m.Root + "/ran")
	same(t, os.IsNotExist(err), true)
}

func TestPackages(t *testing.T) {
	const update, both = "apt-get update --error-on=any", "apt-get install -- marker b=1.0"
	for _, c := range []struct{ fail, ran, problems []string }{
		{nil, []string{update, both}, nil},
		{[]string{"update"}, []string{update, both}, []string{"package_failed (warning): the packages are installed, but a package source did not answer"}},
		{
			[]string{"marker"},
			[]string{update, both, "apt-get install -- marker", "apt-get install -- b=1.0"},
			[]string{"package_failed: cannot install item 1 of packages: apt-get install ended with exit status 1"},
		},
	} {
		m := newMachine(t, "packages: [marker, [b, '1.0']]")
		m.fail = c.fail
		same(t, m.boot(), c.problems)
		same(t, m.ran, c.ran)
	}
	m := newMachine(t, "package_update: true")
	m.fail, m.LateLimit = []string{"update"}, 10*time.Second
	same(t, m.boot(), []string{"package_failed: cannot update the package index: apt-get update ended with exit status 1"})
	same(t, m.ran, []string{update, update, update})
}
