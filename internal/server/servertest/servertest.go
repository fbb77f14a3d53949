// Package servertest makes fleets' folders, and nodes that report, for tests of the server.
package servertest

import (
	"context"
	"crypto/ed25519"
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/status"
	"github.com/routerd-iso/routerd-iso/bootstrap/testenv"
	"github.com/routerd-iso/routerd-iso/internal/atomicfile"
	"github.com/routerd-iso/routerd-iso/internal/fleetdir"
	"github.com/routerd-iso/routerd-iso/internal/report"
	"github.com/routerd-iso/routerd-iso/internal/roster"
	"github.com/routerd-iso/routerd-iso/internal/web"
)

// Node is a follower with a host key, as its fleet lists it and as it sees itself.
type Node struct {
	Listed fleetdir.Node
	Status status.Status
	Key    ed25519.PrivateKey
	Sender report.Sender
}

// NewNode returns a node that is ok, and runs what is wanted. Its key depends on its name alone.
func NewNode(name string) *Node {
	seed := sha256.Sum256([]byte(name))
	key := ed25519.NewKeyFromSeed(seed[:])
	public, _ := ssh.NewPublicKey(key.Public())
	line := strings.TrimSpace(string(ssh.MarshalAuthorizedKey(public)))
	order := fleetdir.Order{Version: 1798156800, ConfigSHA256: Digest(name), Release: "v20270110"}
	short, _, _ := strings.Cut(name, ".")
	return &Node{
		Key:    key,
		Listed: fleetdir.Node{Hostname: name, InstanceID: "iid-" + name, HostKey: line, Following: fleetdir.Following{IntervalSeconds: 60, Order: &order}},
		Status: status.Status{
			Version: status.Version, Result: status.OK, Finished: true, Provider: "nocloud", Hostname: short, InstanceID: "iid-" + name,
			HostKey: line, HostKeys: []string{ssh.FingerprintSHA256(public)}, SSHKeys: []string{ssh.FingerprintSHA256(public)},
			OrderVersion: order.Version, UptimeS: 400_000, TimingsMS: map[string]int64{"identity": 900, "network": 2100, "config": 640},
			Config:    status.Config{Source: status.FromURL, SHA256: order.ConfigSHA256, Signed: true, Proven: true},
			Image:     status.Image{Release: order.Release, ID: Digest("image")[:32]},
			Routerd:   status.Routerd{Version: order.Release, Phase: "Healthy", Healthy: true},
			Addresses: []status.Address{{Link: "ens18", Address: fmt.Sprintf("192.0.2.%d/24", seed[0])}, {Link: "ens19", Address: "2001:db8::1/64"}},
		},
	}
}

// NewNodes returns so many, with names that sort in order.
func NewNodes(count int) []*Node {
	nodes := make([]*Node, count)
	for i := range nodes {
		nodes[i] = NewNode(fmt.Sprintf("rt%05d", i))
	}
	return nodes
}

// Digest returns a SHA-256 in hex.
func Digest(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }

// Degrade gives the node an error.
func (n *Node) Degrade(code, message string) {
	n.Status.Result, n.Status.Problems = status.Degraded, append(n.Status.Problems, diag.Errorf(code, "%s", message))
}

// Report posts the node's status to the server at base.
func (n *Node) Report(ctx context.Context, base string) error {
	return n.Sender.Post(ctx, web.Client{}, base+"/report", n.Key, n.Status.JSON())
}

// WriteManifest lists the nodes in dir, in one step as fleet does.
func WriteManifest(t testing.TB, dir string, nodes ...*Node) {
	t.Helper()
	members := []fleetdir.Node{}
	for _, n := range nodes {
		members = append(members, n.Listed)
	}
	manifest, err := fleetdir.Encode(members)
	testenv.Must(t, err)
	testenv.Must(t, atomicfile.Write(roster.Path(dir), manifest, 0o644, atomicfile.Cached))
}
