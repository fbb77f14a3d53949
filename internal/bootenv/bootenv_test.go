package bootenv

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/routerd-iso/routerd-iso/bootstrap/testenv"
)

func TestGRUBReadsAndWritesTheBlock(t *testing.T) {
	digest := strings.Repeat("f", 64)
	env := Env{Default: A, Next: B, Tried: B, Seconds: 990, Excused: strings.Repeat("0123,", 12), A: digest, B: digest, Seen: digest, Why: "a\\\nslot=b é" + strings.Repeat("x", 999)}
	path := testenv.WriteFiles(t, t.TempDir(), map[string]string{"env": string(env.Encode())}) + "/env"
	editenv := testenv.Program(t, "grub-editenv")
	testenv.Must(t, exec.Command(editenv, path, "set", "next=").Run())
	if said, err := exec.Command(editenv, path, "list").Output(); err != nil || !strings.HasPrefix(string(said), "slot=a\nnext=\ntried=b\nseconds=990\n") {
		t.Errorf("GRUB reads %q, %v", said, err)
	}
	block, err := os.ReadFile(path)
	testenv.Must(t, err)
	got := Parse(block)
	if !strings.HasPrefix(got.Why, "a  slot=b  xxx") || len(got.Why) < 150 {
		t.Errorf("the reason is %q", got.Why)
	}
	if env.Next, env.Why = "", got.Why; got != env || len(block) != 512 {
		t.Errorf("got %+v in %d bytes, want %+v", got, len(block), env)
	}
}

func TestADamagedBlockMeansSlotA(t *testing.T) {
	for _, block := range []string{"", "slot=b\n", signature + "slot=c\nnext=x\nseconds=-1\n"} {
		if got := Parse([]byte(block)); got != (Env{Default: A}) {
			t.Errorf("%q gives %+v", block, got)
		}
	}
}
