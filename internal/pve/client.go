// Package pve is as much of Proxmox VE's HTTP API as it takes to deploy a fleet.
package pve

import (
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/routerd-iso/routerd-iso/bootstrap/status"
	"github.com/routerd-iso/routerd-iso/internal/web"
)

// TokenEnv holds the API token, which on a command line others could read.
const TokenEnv = "PVE_API_TOKEN"

const maxAnswer = 32 << 20

// Access is how to reach a cluster.
type Access struct {
	URL, Token string
	// CA is PEM, and Fingerprint the SHA-256 of the host's certificate. Without either, the system's CAs decide.
	CA          []byte
	Fingerprint string
}

// Client talks to one host, which passes requests on to the others.
type Client struct {
	// Poll is the pause between two looks at a task.
	Poll time.Duration

	base, token, secret string
	transport           http.RoundTripper
	attempts            int
}

var tokenForm = regexp.MustCompile(`^[^\s=]+@[\w.-]+![\w.-]+=([\w-]+)$`)

// New checks the settings, and sends nothing.
func New(a Access) (*Client, error) {
	token := strings.TrimPrefix(strings.TrimSpace(a.Token), "PVEAPIToken=")
	parts := tokenForm.FindStringSubmatch(token)
	if parts == nil {
		return nil, errors.New("cannot log in to Proxmox: set " + TokenEnv + " to 'USER@REALM!ID=SECRET', in single quotes")
	}
	if !strings.Contains(a.URL, "://") {
		a.URL = "https://" + a.URL
	}
	u, err := url.Parse(a.URL)
	if err != nil || u.Scheme != "https" || u.Hostname() == "" || u.User != nil {
		return nil, errors.New("cannot use that URL for Proxmox: write it as https://HOST:8006")
	}
	trust, err := a.trust()
	if err != nil {
		return nil, err
	}
	transport := web.Direct((&net.Dialer{Timeout: 30 * time.Second}).DialContext, trust)
	transport.Proxy, transport.DisableKeepAlives, transport.ResponseHeaderTimeout = http.ProxyFromEnvironment, false, 5*time.Minute
	prefix := strings.TrimSuffix(strings.TrimRight(u.EscapedPath(), "/"), "/api2/json")
	return &Client{Poll: time.Second / 2, attempts: 1, base: "https://" + u.Host + prefix + "/api2/json", token: token, secret: parts[1], transport: transport}, nil
}

func (a Access) trust() (*tls.Config, error) {
	if a.Fingerprint != "" {
		want, err := hex.DecodeString(strings.ReplaceAll(strings.TrimSpace(a.Fingerprint), ":", ""))
		if err != nil || len(want) != sha256.Size {
			return nil, errors.New("cannot use that fingerprint: copy the SHA-256 from 'pvenode cert info'")
		}
		// The pin stands in for the chain, the name and the dates.
		return &tls.Config{InsecureSkipVerify: true, VerifyConnection: func(s tls.ConnectionState) error {
			if got := sha256.Sum256(s.PeerCertificates[0].Raw); !slices.Equal(got[:], want) {
				return fmt.Errorf("its certificate has the fingerprint %s, not the pinned one", fingerprint(s.PeerCertificates[0]))
			}
			return nil
		}}, nil
	}
	trust := new(tls.Config)
	if a.CA != nil {
		if trust.RootCAs = x509.NewCertPool(); !trust.RootCAs.AppendCertsFromPEM(a.CA) {
			return nil, errors.New("cannot use that CA file: it holds no PEM certificate; copy /etc/pve/pve-root-ca.pem")
		}
	}
	return trust, nil
}

func fingerprint(c *x509.Certificate) string {
	return strings.ReplaceAll(fmt.Sprintf("% X", sha256.Sum256(c.Raw)), " ", ":")
}

// Error is Proxmox's refusal of a request.
type Error struct {
	Status int
	Reason string
}

func (e *Error) Error() string {
	switch e.Status {
	case http.StatusUnauthorized:
		return "Proxmox does not take the token in " + TokenEnv + ": " + e.Reason
	case http.StatusForbidden:
		return "the token lacks a privilege: " + e.Reason
	}
	return "Proxmox says: " + e.Reason
}

// get outlasts a restart of Proxmox's proxy, or of the router that the connection goes through.
func (c *Client) get(ctx context.Context, path string, query url.Values, result any) (err error) {
	for range c.attempts {
		err = c.send(ctx, http.MethodGet, strings.TrimSuffix(path+"?"+query.Encode(), "?"), "", nil, 0, result)
		if refusal, ok := errors.AsType[*Error](err); err == nil || ok && refusal.Status < http.StatusBadGateway {
			// A host that has never answered is more likely a mistake, which should not take minutes to show.
			c.attempts = 240
			return err
		}
		if err := c.Pause(ctx); err != nil {
			return err
		}
	}
	return err
}

// Pause waits for the time between two polls.
func (c *Client) Pause(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(c.Poll):
		return nil
	}
}

// send is not web.Client's, which holds a body in memory, and drops the server's words: Proxmox's reason is its status line.
func (c *Client) send(ctx context.Context, method, path, kind string, body io.Reader, size int64, result any) error {
	req, err := http.NewRequestWithContext(ctx, method, c.base+path, body)
	if err != nil {
		return err
	}
	req.Header.Set("Authorization", "PVEAPIToken="+c.token)
	if req.ContentLength = size; kind != "" {
		req.Header.Set("Content-Type", kind)
	}
	resp, err := c.transport.RoundTrip(req)
	if untrusted, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fmt.Errorf("%w; pass --pve-ca, or if 'pvenode cert info' shows the same, --pve-fingerprint %s", untrusted.Err, fingerprint(untrusted.UnverifiedCertificates[0]))
	} else if err != nil {
		return cmp.Or(context.Cause(ctx), fmt.Errorf("the connection to Proxmox failed: %w", err))
	}
	defer resp.Body.Close()
	answer := struct {
		Data   any               `json:"data"`
		Errors map[string]string `json:"errors"`
	}{Data: result}
	err = json.NewDecoder(io.LimitReader(resp.Body, maxAnswer)).Decode(&answer)
	if resp.StatusCode != http.StatusOK {
		_, reason, _ := strings.Cut(resp.Status, " ")
		for _, key := range slices.Sorted(maps.Keys(answer.Errors)) {
			reason += " " + key + ": " + strings.TrimSpace(answer.Errors[key])
		}
		return &Error{resp.StatusCode, c.printable(reason)}
	} else if err != nil {
		return cmp.Or(context.Cause(ctx), fmt.Errorf("the answer is cut short, or is not Proxmox's: %w", err))
	}
	return nil
}

// printable is for the server's words, in which a proxy may repeat a header.
func (c *Client) printable(text string) string {
	return status.Printable(strings.ReplaceAll(strings.TrimSpace(text), c.secret, "********"))
}

// do posts a form, and waits for the task that it starts.
func (c *Client) do(ctx context.Context, path string, form url.Values) error {
	var task string
	body := form.Encode()
	if err := c.send(ctx, http.MethodPost, path, "application/x-www-form-urlencoded", strings.NewReader(body), int64(len(body)), &task); err != nil {
		return err
	}
	return c.await(ctx, task)
}

// await asks the host that a task's id names, which for an upload is not the storage's.
func (c *Client) await(ctx context.Context, task string) error {
	parts := strings.Split(task, ":")
	if len(parts) < 3 {
		return nil // It was done at once.
	}
	for {
		var state struct{ Status, ExitStatus string }
		if err := c.get(ctx, "/nodes/"+url.PathEscape(parts[1])+"/tasks/"+url.PathEscape(task)+"/status", nil, &state); err != nil {
			return err
		}
		switch {
		case state.Status != "stopped":
		case state.ExitStatus == "OK" || strings.HasPrefix(state.ExitStatus, "WARNINGS:"):
			return nil
		default:
			return errors.New("Proxmox's task failed: " + c.printable(state.ExitStatus))
		}
		if err := c.Pause(ctx); err != nil {
			return err
		}
	}
}
