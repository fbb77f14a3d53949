package outfile

import (
	"errors"
	"io"
	"os"
	"syscall"
	"testing"

	"github.com/routerd-iso/routerd-iso/bootstrap/testenv"
)

func TestOutputAppearsWholeOrNotAtAll(t *testing.T) {
	dir := testenv.WriteFiles(t, t.TempDir(), map[string]string{"out": "old"})
	wantOnly := func(want string) {
		t.Helper()
		entries, _ := os.ReadDir(dir)
		if got, _ := os.ReadFile(dir + "/out"); string(got) != want || len(entries) != 1 {
			t.Errorf("out holds %q among %v, want %q alone", got, entries, want)
		}
	}
	testenv.WantError(t, Write(dir+"/out", 0o600, func(w io.Writer) error {
		_, _ = io.WriteString(w, "half")
		return errors.New("the source broke")
	}), "the source broke")
	wantOnly("old")
	testenv.Must(t, WriteBytes(dir+"/out", []byte("new"), 0o600))
	wantOnly("new")
}

func TestZerosAtEitherEndAreKept(t *testing.T) {
	path, zeros := t.TempDir()+"/out", string(make([]byte, 32<<10))
	for _, want := range []string{"", "\x00", zeros, zeros + "CD001" + zeros, zeros + "\x00", "x" + zeros} {
		testenv.Must(t, WriteBytes(path, []byte(want), 0o600))
		if got, err := os.ReadFile(path); string(got) != want {
			t.Errorf("wrote %d bytes, and read %d others: %v", len(want), len(got), err)
		}
	}
}

func TestSpecialFilesAreNeverReplaced(t *testing.T) {
	dir := t.TempDir()
	testenv.Must(t, errors.Join(syscall.Mkfifo(dir+"/pipe", 0o600), os.Symlink("pipe", dir+"/link")))
	for path, reason := range map[string]string{dir: "it is a directory", dir + "/pipe": "special file", dir + "/link": "special file", dir + "/no/x": "no such file"} {
		testenv.WantError(t, WriteBytes(path, nil, 0o644), "cannot write "+path, reason)
	}
}
