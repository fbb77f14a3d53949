package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/routerd-iso/routerd-iso/bootstrap/testenv"
	"github.com/routerd-iso/routerd-iso/internal/order"
	"github.com/routerd-iso/routerd-iso/internal/server/servertest"
	"github.com/routerd-iso/routerd-iso/internal/web"
)

// follower is a simulated node. Like a real one, it makes a new connection for each request.
type follower struct {
	*servertest.Node
	etag string
}

// writeFollowers has fleet write a folder for so many nodes with host keys.
func writeFollowers(b *testing.B, count int) (dir string, nodes []*follower) {
	var spec strings.Builder
	spec.WriteString("base_url: https://config.example.net\ndefaults: {delivery: follow, config: router.yaml}\nnodes:\n")
	for _, n := range servertest.NewNodes(count) {
		nodes = append(nodes, &follower{Node: n})
		fmt.Fprintf(&spec, "  - {hostname: %s, host_key: %s}\n", n.Listed.Hostname, n.Listed.HostKey)
	}
	desk := testenv.WriteFiles(b, b.TempDir(), map[string]string{
		"fleet.yaml":  spec.String(),
		"router.yaml": "apiVersion: routerd.net/v1alpha1\nkind: Router\nmetadata: {name: bench}\nspec: {resources: []}\n",
	})
	for _, args := range []string{"keygen -o release", "fleet fleet.yaml --sign-key release.key -o out"} {
		cmd := program(b, strings.Fields(args)...)
		cmd.Dir = desk
		if out, err := cmd.CombinedOutput(); err != nil {
			b.Fatalf("%s: %v\n%.2000s", args, err, out)
		}
	}
	return filepath.Join(desk, "out"), nodes
}

// visit asks for the node's order, and reports that it runs it.
func (f *follower) visit(ctx context.Context, base string) error {
	client := web.Client{Header: http.Header{"If-None-Match": {f.etag}}}
	err := client.Do(ctx, web.Request{URL: base + "/" + f.Listed.Hostname + "/" + order.FileName}, f.obey)
	if err != nil && web.Status(err) != http.StatusNotModified {
		return err
	}
	f.Status.UptimeS += 60
	return f.Report(ctx, base)
}

func (f *follower) obey(resp *http.Response) error {
	data, err := io.ReadAll(resp.Body)
	if err != nil {
		return err
	}
	o, err := order.Parse(data)
	f.etag, f.Status.OrderVersion, f.Status.Config.SHA256 = resp.Header.Get("ETag"), o.Version, o.Config.SHA256
	return err
}

// visitEachMinute keeps to its timetable however slowly the server answers.
func visitEachMinute(ctx context.Context, base string, nodes []*follower, minutes int) error {
	var all errgroup.Group
	start := time.Now()
	for i, f := range nodes {
		all.Go(func() (err error) {
			first := start.Add(time.Minute * time.Duration(i) / time.Duration(len(nodes)))
			for minute := 0; minute < minutes && err == nil; minute++ {
				time.Sleep(time.Until(first.Add(time.Duration(minute) * time.Minute)))
				err = f.visit(ctx, base)
			}
			return err
		})
	}
	return all.Wait()
}

// visitFlatOut keeps width visits in hand for a span, and returns how many were made.
func visitFlatOut(ctx context.Context, base string, nodes []*follower, width int, span time.Duration) (float64, error) {
	var (
		all    errgroup.Group
		visits atomic.Int64
	)
	end, share := time.Now().Add(span), len(nodes)/width
	for worker := range width {
		all.Go(func() (err error) {
			for i := 0; time.Now().Before(end) && err == nil; i++ {
				err = nodes[worker*share+i%share].visit(ctx, base)
				visits.Add(1)
			}
			return err
		})
	}
	err := all.Wait()
	return float64(visits.Load()), err
}
