package main

import (
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/routerd-iso/routerd-iso/bootstrap/testenv"
)

func TestASignalEndsAWaitForInput(t *testing.T) {
	for _, args := range []string{"validate -", "inspect -", "explain --seed -", "fleet - -o out", "bundle - -o b.tar", "seed cidata --user-data - -o a.iso", "lock -f -"} {
		cmd := exec.CommandContext(t.Context(), "routerd-iso", strings.Fields(args)...)
		reader, writer, err := os.Pipe()
		testenv.Must(t, err)
		cmd.Dir, cmd.Stdin = t.TempDir(), reader
		testenv.Must(t, cmd.Start())
		reader.Close()
		// More than a pipe holds: the write returns only once the command is reading.
		_, err = io.WriteString(writer, strings.Repeat("#", 128<<10))
		testenv.Must(t, err)
		testenv.Must(t, cmd.Process.Signal(syscall.SIGTERM))
		if err := cmd.Wait(); err == nil || !strings.Contains(err.Error(), "terminated") {
			t.Errorf("%s ended with %v", args, err)
		}
		writer.Close()
	}
}
