package fetch

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/routerd-iso/routerd-iso/bootstrap/bundle"
)

func sendConfig(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, config) }

// sendEvery sends size bytes at each interval until the client leaves.
func sendEvery(interval time.Duration, size int) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		for chunk := make([]byte, size); r.Context().Err() == nil; time.Sleep(interval) {
			_, _ = w.Write(chunk)
			_ = http.NewResponseController(w).Flush()
		}
	}
}

func sendRaw(answer string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
			_, _ = io.WriteString(conn, answer)
			_ = conn.Close()
		}
	}
}

func TestMisbehavingServers(t *testing.T) {
	impatient := Client{Patience: 50 * time.Millisecond}
	jumpy := Client{Patience: -1, Stall: 200 * time.Millisecond}
	for name, c := range map[string]struct {
		client  Client
		handler http.HandlerFunc
		reason  string
	}{
		"stalls":        {jumpy, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }, "stalled"},
		"drips":         {jumpy, sendEvery(5*time.Millisecond, 1), "too slow"},
		"never ends":    {Client{Timeout: 300 * time.Millisecond}, sendEvery(10*time.Millisecond, minProgress), "took longer than 300ms"},
		"floods":        {Client{}, sendEvery(0, 1<<20), "limit of 64 MiB"},
		"announces 1TB": {Client{}, sendRaw("HTTP/1.1 200 OK\r\nContent-Length: 1000000000000\r\n\r\n"), "limit of 64 MiB"},
		"loops":         {Client{}, sendRaw("HTTP/1.1 302 Found\r\nLocation: /?" + marker + "\r\n\r\n"), "more than 10 times"},
		"leaves HTTP":   {Client{}, sendRaw("HTTP/1.1 302 Found\r\nLocation: file:///" + marker + "\r\n\r\n"), "not an http://"},
		"bad location":  {impatient, sendRaw("HTTP/1.1 302 Found\r\nLocation: /%zz?" + marker + "\r\n\r\n"), "not valid HTTP"},
		"babbles":       {impatient, sendRaw(marker + "\r\n\r\n"), "not valid HTTP"},
		"hangs up":      {impatient, sendRaw("HTTP/1.1 200 OK\r\nContent-Length: 999\r\n\r\n" + config), "closed the connection early"},
		"stays busy":    {impatient, sendRaw("HTTP/1.1 503 " + marker + "\r\n\r\n"), "503 Service Unavailable"},
		"wants a day":   {Client{}, sendRaw("HTTP/1.1 429 x\r\nRetry-After: 86400\r\n\r\n"), "429"},
		"forbids":       {Client{}, sendRaw("HTTP/1.1 403 x\r\n\r\n"), "may have expired"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			address := strings.Replace(serve(t, c.handler), "//", "//me:"+marker+"@", 1) + "/?" + marker
			got, err := c.client.Config(t.Context(), Request{URL: address})
			wantProblem(t, got, err, CodeFailed, c.reason)
		})
	}
}

func TestOnlyPassingFailuresAreRetried(t *testing.T) {
	var requests, pauses atomic.Int32
	answers := []http.HandlerFunc{sendRaw(""), sendRaw("HTTP/1.1 503 x\r\n\r\n"), sendRaw("HTTP/1.1 429 x\r\n\r\n"), sendConfig, http.NotFound, sendRaw("HTTP/1.1 403 x\r\n\r\n")}
	address := serve(t, func(w http.ResponseWriter, r *http.Request) { answers[requests.Add(1)-1](w, r) })
	client := Client{Patience: 3 * time.Second, OnRetry: func(error, time.Duration) { pauses.Add(1) }}
	if body, err := client.Get(t.Context(), address, 100); string(body) != config || pauses.Load() != 3 {
		t.Errorf("got %q, %v after %d pauses", body, err, pauses.Load())
	}
	if _, err := client.Get(t.Context(), address, 100); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %v for a 404", err)
	}
	if _, err := client.Get(t.Context(), address, 100); !errors.Is(err, fs.ErrPermission) {
		t.Errorf("got %v for a 403", err)
	}
}

func TestHTTPS(t *testing.T) {
	plain := serve(t, sendConfig)
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path == "/down":
			http.Redirect(w, r, plain, http.StatusFound)
		case r.URL.Path == "/moved":
			http.Redirect(w, r, "/", http.StatusFound)
		case r.Referer() == "" && r.Header.Get("Accept-Encoding") == "":
			// As object stores do for a .tar.gz; it must not be unpacked on the way.
			w.Header().Set("Content-Encoding", "gzip")
			sendConfig(w, r)
		}
	}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()

	got, err := new(Client).Config(t.Context(), Request{URL: server.URL})
	wantProblem(t, got, err, CodeFailed, "certificate is not trusted")
	trusting := Client{TLS: server.Client().Transport.(*http.Transport).TLSClientConfig}
	got, err = trusting.Config(t.Context(), Request{URL: server.URL + "/down"})
	wantProblem(t, got, err, CodeFailed, "from HTTPS to HTTP")
	_, err = trusting.Config(t.Context(), Request{URL: server.URL + "/moved?" + marker, SHA256: bundle.Digest([]byte(config))})
	must(t, err)
}

// disguised is a loopback connection that claims another peer.
type disguised struct {
	net.Conn
	peer string
}

func (c disguised) RemoteAddr() net.Addr {
	return net.TCPAddrFromAddrPort(netip.AddrPortFrom(netip.MustParseAddr(c.peer), 80))
}

func TestAnUncheckedConfigComesOnlyFromPrivateAddresses(t *testing.T) {
	server := strings.TrimPrefix(serve(t, func(w http.ResponseWriter, r *http.Request) {
		if next := r.URL.Query().Get("next"); next != "" {
			http.Redirect(w, r, next, http.StatusFound)
			return
		}
		sendConfig(w, r)
	}), "http://")
	peers := map[string]string{
		"lan:80": "10.1.2.3", "ula:80": "fd00::1", "link:80": "fe80::1", "mapped:80": "::ffff:192.168.0.1",
		"public:80": "203.0.113.9", "public6:80": "2001:db8::1", "carrier:80": "100.64.0.1", "203.0.113.9:80": "203.0.113.9",
	}
	// Whatever the URL says, every connection goes to the server above.
	client := Client{Dial: func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, server)
		return disguised{conn, peers[address]}, err
	}}
	for _, host := range []string{"lan", "ula", "link", "mapped", "lan/?next=http://ula/"} {
		_, err := client.Config(t.Context(), Request{URL: "http://" + host})
		must(t, err)
	}
	for _, host := range []string{"public", "public6", "carrier", "203.0.113.9", "lan/?next=http://public/", "public/?next=http://lan/"} {
		got, err := client.Config(t.Context(), Request{URL: "http://" + host})
		wantProblem(t, got, err, CodeDigestRequired, "is a public address")
		_, err = client.Config(t.Context(), Request{URL: "http://" + host, SHA256: bundle.Digest([]byte(config))})
		must(t, err)
	}
}
