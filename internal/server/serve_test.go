package server

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"net"
	"path/filepath"
	"testing"
	"time"

	"github.com/routerd-iso/routerd-iso/bootstrap/testenv"
	"github.com/routerd-iso/routerd-iso/internal/server/servertest"
	"github.com/routerd-iso/routerd-iso/internal/web"
)

// renew writes a new certificate for loopback, and returns a client that trusts only that.
func renew(t *testing.T, dir string) web.Client {
	public, private, _ := ed25519.GenerateKey(nil)
	form := &x509.Certificate{IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotAfter: time.Now().Add(time.Hour)}
	signed, err := x509.CreateCertificate(rand.Reader, form, form, public, private)
	testenv.Must(t, err)
	key, _ := x509.MarshalPKCS8PrivateKey(private)
	certificate, roots := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed}), x509.NewCertPool()
	testenv.WriteFiles(t, dir, map[string]string{"cert.pem": string(certificate), "key.pem": string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}))})
	roots.AppendCertsFromPEM(certificate)
	return web.Client{Transport: web.Direct(nil, &tls.Config{RootCAs: roots})}
}

func TestARenewedCertificateNeedsNoRestart(t *testing.T) {
	dir, n := t.TempDir(), servertest.NewNode("rt07")
	servertest.WriteManifest(t, dir, n)
	first := renew(t, dir)
	s, err := Open(Options{Dir: dir, CertFile: filepath.Join(dir, "cert.pem"), KeyFile: filepath.Join(dir, "key.pem")})
	testenv.Must(t, err)
	defer s.Close()
	public, admin := loopback(t), loopback(t)
	ctx, stop := context.WithCancel(t.Context())
	ended := make(chan error, 1)
	go func() { ended <- s.Serve(ctx, public, admin) }()
	post := func(client web.Client) error {
		return n.Sender.Post(t.Context(), client, "https://"+public.Addr().String()+"/report", n.Key, n.Status.JSON())
	}
	testenv.Must(t, post(first))
	testenv.WriteFiles(t, dir, map[string]string{"key.pem": "half written"})
	testenv.Must(t, post(first))
	testenv.Must(t, post(renew(t, dir)))
	testenv.WantError(t, post(first), "unknown authority")
	stop()
	testenv.Must(t, <-ended)
}

func loopback(t *testing.T) net.Listener {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	testenv.Must(t, err)
	return listener
}
