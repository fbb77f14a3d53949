package download

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/routerd-iso/routerd-iso/bootstrap/testenv"
	"github.com/routerd-iso/routerd-iso/builder/digest"
)

const content = "the package's bytes"

// mirror answers the requests for /a,b,c with the behaviours a, b and c in turn,
// and then with the last of them.
func mirror(t *testing.T) (url string, requests func() int) {
	t.Helper()
	var mu sync.Mutex
	seen, total := map[string]int{}, 0
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		script := strings.Split(r.URL.Path[1:], ",")
		behaviour := script[min(seen[r.URL.Path], len(script)-1)]
		seen[r.URL.Path]++
		total++
		mu.Unlock()
		switch behaviour {
		case "ok":
			_, _ = io.WriteString(w, content)
		case "corrupt":
			_, _ = io.WriteString(w, strings.ToUpper(content))
		case "long":
			_, _ = io.WriteString(w, content+"!")
		case "drop", "stall":
			w.Header().Set("Content-Length", "19")
			_, _ = io.WriteString(w, "THE PACK")
			_ = http.NewResponseController(w).Flush()
			if behaviour == "stall" {
				<-r.Context().Done()
			}
		case "local":
			http.Redirect(w, r, "file:///dev/null", http.StatusFound)
		default:
			w.WriteHeader(map[string]int{"404": 404, "429": 429, "503": 503, "401": 401}[behaviour])
		}
	}))
	t.Cleanup(server.Close)
	return server.URL, func() int { mu.Lock(); defer mu.Unlock(); return total }
}

func TestFetch(t *testing.T) {
	for _, c := range []struct {
		script, reason string
		offline        bool
		requests       int
	}{
		{script: "429,503,drop,ok", requests: 4},
		{script: "stall,ok", requests: 2},
		{script: "404", requests: 2}, // from the fallback
		{script: "503", reason: "503 Service Unavailable", requests: attempts},
		{script: "401", reason: "401 Unauthorized", requests: 1},
		{script: "corrupt", reason: "the download is corrupt: its SHA-256 is", requests: 1},
		{script: "long", reason: "longer than 19 bytes", requests: 1},
		{script: "local", reason: "redirected to a local file", requests: attempts},
		{script: "ok", offline: true, reason: "not in the cache, and --offline"},
	} {
		t.Run(c.script, func(t *testing.T) {
			t.Parallel()
			url, requests := mirror(t)
			gate := NewGate(c.offline, nil)
			gate.firstDelay = time.Millisecond
			if strings.Contains(c.script, "stall") {
				gate.stall = time.Second
			}
			dst, err := os.Create(filepath.Join(t.TempDir(), "f"))
			testenv.Must(t, err)
			defer dst.Close()
			sum := digest.Bytes([]byte(content))
			secret := strings.Replace(url, "//", "//user:MARKER@", 1) + "/" + c.script + "?token=MARKER"
			err = gate.Fetch(t.Context(), Request{URLs: []string{secret}, Fallbacks: []string{url + "/ok"}, SHA256: sum.SHA256, Size: sum.Size}, dst)
			if c.reason != "" {
				testenv.WantError(t, err, c.reason)
			} else if got, _ := os.ReadFile(dst.Name()); err != nil || string(got) != content {
				t.Errorf("got %q, %v", got, err)
			}
			if err != nil && strings.Contains(err.Error(), "MARKER") {
				t.Errorf("the error repeats a secret: %v", err)
			}
			if requests() != c.requests || errors.Is(err, ErrOffline) != c.offline {
				t.Errorf("%d requests, want %d; error %v", requests(), c.requests, err)
			}
		})
	}
}

func TestChooseProxyFollowsApt(t *testing.T) {
	const settings = "Acquire::http::Proxy \"http://proxy.example:3142\";\nAcquire::http::Proxy::near.example \"DIRECT\";\n"
	for host, want := range map[string]bool{"far.example": true, "near.example": false} {
		proxy, err := chooseProxy(settings, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+host+"/", nil))
		if err != nil || (proxy != nil) != want || want && proxy.Host != "proxy.example:3142" {
			t.Errorf("%s: got %v, %v", host, proxy, err)
		}
	}
}
