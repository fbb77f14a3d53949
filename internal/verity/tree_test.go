package verity

import (
	"bytes"
	"math/rand/v2"
	"os/exec"
	"strings"
	"testing"

	"github.com/routerd-iso/routerd-iso/bootstrap/testenv"
)

// The sizes are those around each new level of the tree.
func TestVeritysetupTakesTheTree(t *testing.T) {
	for _, blocks := range []int{1, 2, 128, 129, 128*128 + 1} {
		data := make([]byte, blocks*Block)
		_, _ = rand.NewChaCha8([32]byte{}).Read(data)
		tree, root, err := Tree(bytes.NewReader(data))
		testenv.Must(t, err)
		verify := func() ([]byte, error) {
			dir := testenv.WriteFiles(t, t.TempDir(), map[string]string{"data": string(data), "tree": string(tree)})
			return exec.Command(testenv.Program(t, "veritysetup"), "verify", dir+"/data", dir+"/tree", root).CombinedOutput()
		}
		if said, err := verify(); err != nil {
			t.Errorf("%d blocks: %v: %s", blocks, err, said)
		}
		data[len(data)-1] ^= 1
		if said, err := verify(); err == nil || !strings.Contains(string(said), "Verification") {
			t.Errorf("%d blocks with a flipped bit: %v: %s", blocks, err, said)
		}
	}
}

func TestPartOfABlockIsRefused(t *testing.T) {
	_, _, err := Tree(bytes.NewReader(make([]byte, Block+1)))
	testenv.WantError(t, err, "not whole blocks")
}
