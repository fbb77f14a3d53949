package main

import (
	"errors"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/routerd-iso/routerd-iso/bootstrap/testenv"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"routerd-iso": main})
}

// TestScripts runs the black-box scripts. Besides testscript's own commands they
// have "need PROGRAM..." and "status N COMMAND...", and $REPO is this repository.
func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir: testenv.Path(t, "testdata", "script"),
		Setup: func(env *testscript.Env) error {
			env.Setenv("REPO", testenv.Path(t))
			env.Setenv("PATH", env.Getenv("PATH")+":/usr/sbin:/sbin")
			env.Setenv("XDG_CACHE_HOME", env.WorkDir+"/.cache")
			// The race detector otherwise sleeps a second at every exit.
			env.Setenv("GORACE", "atexit_sleep_ms=0")
			env.Values["t"] = env.T()
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"need": need, "status": wantStatus},
	})
}

func need(ts *testscript.TestScript, _ bool, programs []string) {
	for _, program := range programs {
		testenv.Program(ts.Value("t").(testing.TB), program)
	}
}

func wantStatus(ts *testscript.TestScript, _ bool, args []string) {
	got := 0
	var exit *exec.ExitError
	if err := ts.Exec(args[1], args[2:]...); errors.As(err, &exit) {
		got = exit.ExitCode()
	} else {
		ts.Check(err)
	}
	if strconv.Itoa(got) != args[0] {
		ts.Fatalf("%s: exit status %d, want %s", strings.Join(args[1:], " "), got, args[0])
	}
}
