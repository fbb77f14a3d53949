package fetch

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/netip"
	"time"

	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/internal/web"
)

// alsoPassing are the statuses that are retried, besides 429 and 5xx.
var alsoPassing = []int{http.StatusRequestTimeout, http.StatusTooEarly}

// failure is why a download failed. It unwraps to a diag.Problem.
type failure struct {
	code, url, reason, hint string
	// transient is set where trying again at once may help.
	transient bool
	// like is fs.ErrNotExist, fs.ErrPermission, web.ErrClock, a web.TooLargeError or nil.
	like error
}

func (f *failure) Error() string { return f.Unwrap().Error() }

func (f *failure) Is(target error) bool { return errors.Is(f.like, target) }

func (f *failure) Unwrap() error {
	p := diag.Errorf(f.code, "cannot fetch %s: %s", Redact(f.url), f.reason)
	p.Hint = f.hint
	return p
}

func lasting(format string, args ...any) *failure {
	return &failure{code: CodeFailed, reason: fmt.Sprintf(format, args...)}
}

func passing(format string, args ...any) *failure {
	f := lasting(format, args...)
	f.transient = true
	return f
}

func needsDigest(peer netip.Addr) *failure {
	f := lasting("%s is a public address, and the config has neither a digest nor a signature", peer)
	f.code, f.hint = CodeDigestRequired, "set routerd.config_sha256 or routerd.config_public_key"
	return f
}

func badStatus(answer *web.StatusError) *failure {
	f := lasting("the server answered %s", answer.Text())
	f.transient = answer.Passing(alsoPassing)
	switch answer.Status {
	case http.StatusNotFound, http.StatusGone:
		f.like = fs.ErrNotExist
	case http.StatusUnauthorized, http.StatusForbidden:
		f.like, f.hint = fs.ErrPermission, "if the URL is presigned, it may have expired"
	}
	return f
}

// untrusted lets a certificate be tried again if its dates are at fault, as the clock may yet be set.
func untrusted(refusal *tls.CertificateVerificationError) *failure {
	invalid, ok := errors.AsType[x509.CertificateInvalidError](refusal.Err)
	if !ok || invalid.Reason != x509.Expired {
		f := lasting("its certificate is not trusted: %v", refusal.Err)
		f.hint = "check the node's clock, or add the issuing CA to the image"
		return f
	}
	f := passing("its certificate is not trusted: it is valid from %s to %s, and the node's clock is outside that",
		invalid.Cert.NotBefore.Format(time.RFC3339), invalid.Cert.NotAfter.Format(time.RFC3339))
	f.like, f.hint = web.ErrClock, "let the node reach a time server (see chronyc sources), or renew the certificate"
	return f
}

// explain puts err in words of our own, because those of net/http quote URLs
// and whatever the server sent.
func explain(err error, url string) *failure {
	var (
		f           *failure
		answer      *web.StatusError
		large       web.TooLargeError
		slow        web.SlowError
		dns         *net.DNSError
		certificate *tls.CertificateVerificationError
		network     *net.OpError
	)
	switch {
	case errors.As(err, &f):
	case errors.As(err, &answer):
		f = badStatus(answer)
	case errors.As(err, &large):
		f = lasting("%v", large)
		f.like = large
	case errors.As(err, &slow):
		f = passing("%v", slow)
	case errors.As(err, &dns):
		f = passing("the name %s does not resolve: %s", dns.Name, dns.Err)
	case errors.As(err, &certificate):
		f = untrusted(certificate)
	case errors.Is(err, http.ErrSchemeMismatch):
		f = lasting("the server speaks HTTP, not HTTPS")
	case errors.Is(err, context.Canceled), errors.Is(err, context.DeadlineExceeded):
		f = passing("the time for it ran out")
	case errors.As(err, &network):
		f = passing("%v", network)
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		f = passing("the server closed the connection early")
	default:
		f = passing("the server's answer is not valid HTTP")
	}
	located := *f
	located.url = url
	return &located
}
