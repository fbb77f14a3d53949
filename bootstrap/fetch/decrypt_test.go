package fetch

import (
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/routerd-iso/routerd-iso/bootstrap/bundle"
	"github.com/routerd-iso/routerd-iso/bootstrap/testenv"
	"github.com/routerd-iso/routerd-iso/internal/code"
)

func hostKey(t *testing.T) (path string, content []byte) {
	path = filepath.Join(t.TempDir(), "key")
	must(t, exec.Command(testenv.Program(t, "ssh-keygen"), "-qt", "ed25519", "-N", "", "-f", path).Run())
	content, err := os.ReadFile(path)
	must(t, err)
	return path, content
}

func TestTheHostKeyOpensWhatAgeEncrypted(t *testing.T) {
	path, key := hostKey(t)
	_, otherKey := hostKey(t)
	for _, flag := range []string{"--encrypt", "--armor"} {
		cmd := exec.Command(testenv.Program(t, "age"), flag, "-R", path+".pub")
		cmd.Stdin = strings.NewReader(config)
		object, err := cmd.Output()
		must(t, err)
		url := serve(t, func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(object) })

		result, err := new(Client).Config(t.Context(), Request{URL: url, HostKey: key})
		must(t, err)
		if string(result.Bundle.Config) != config || result.SHA256 != bundle.Digest(object) {
			t.Errorf("got %q with the digest %s", result.Bundle.Config, result.SHA256)
		}
		result, err = new(Client).Config(t.Context(), Request{URL: url, HostKey: otherKey})
		wantProblem(t, result, err, code.HostKeyMismatch, "another key")
		result, err = new(Client).Config(t.Context(), Request{URL: url})
		wantProblem(t, result, err, code.HostKeyMismatch, "no host key")
		object = object[:len(object)-50]
		result, err = new(Client).Config(t.Context(), Request{URL: url, HostKey: key})
		wantProblem(t, result, err, code.BundleInvalid, "damaged age file")
	}
}

func TestASignedDigestStandsForASignature(t *testing.T) {
	url := serve(t, func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte(config)) })
	request := Request{URL: url, SHA256: bundle.Digest([]byte(config)), DigestSigned: true, RequireSignature: true}
	if result, err := new(Client).Config(t.Context(), request); err != nil || !result.Signed {
		t.Errorf("got %v, %v", result, err)
	}
	request.SHA256 = bundle.Digest(nil)
	result, err := new(Client).Config(t.Context(), request)
	wantProblem(t, result, err, code.SHA256Mismatch, "the order names")
	request.SHA256 = ""
	result, err = new(Client).Config(t.Context(), request)
	wantProblem(t, result, err, code.SignatureInvalid, "trusts no key")
}
