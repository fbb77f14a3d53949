package main

import (
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/routerd-iso/routerd-iso/bootstrap/testenv"
)

var update = flag.Bool("update", false, "rewrite what the scripts compare with")

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"routerd-iso": main})
}

// TestScripts runs the black-box scripts. Besides testscript's own commands they
// have "need PROGRAM...", "status N COMMAND..." and "sums DIR", and $REPO is this repository.
func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir:           testenv.Path(t, "testdata", "script"),
		UpdateScripts: *update,
		Setup: func(env *testscript.Env) error {
			env.Setenv("REPO", testenv.Path(t))
			env.Setenv("PATH", strings.Join([]string{env.Getenv("PATH"), "/usr/sbin", "/sbin"}, string(os.PathListSeparator)))
			env.Setenv("XDG_CACHE_HOME", env.WorkDir+"/.cache")
			// The race detector otherwise sleeps a second at every exit.
			env.Setenv("GORACE", "atexit_sleep_ms=0")
			env.Values["t"] = env.T()
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"need": need, "status": wantStatus, "sums": sums},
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

// sums prints the digest of each file below a folder.
func sums(ts *testscript.TestScript, _ bool, args []string) {
	files := os.DirFS(ts.MkAbs(args[0]))
	ts.Check(fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := fs.ReadFile(files, name)
		fmt.Fprintf(ts.Stdout(), "%.8x %s\n", sha256.Sum256(data), name)
		return err
	}))
}
