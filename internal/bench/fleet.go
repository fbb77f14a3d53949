package main

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

const (
	fleetNodes = 10_000
	// With --image, routerd is started once for each node.
	checkedNodes = 300
	fleetHead    = "base_url: https://config.example.net\ndefaults: {ssh_key: ops.pub, user_data: common.yaml, gateway: 10.0.0.1}\nnodes:\n"
)

// siteRouter is a config of the size that a branch office has.
func siteRouter(name, subnet string) string {
	text := routerHead(name)
	for i := range 6 {
		link := fmt.Sprint("lan", i)
		text += staticLink(link, fmt.Sprint("ens", 18+i), fmt.Sprintf("%s.%d/29", subnet, 8*i+1))
	}
	return text
}

func subnetOf(node int) string { return fmt.Sprintf("10.%d.%d", 1+node/250, node%250) }

// writeFleet writes a fleet file, in which more gives the last keys of each node.
func (b *bench) writeFleet(name string, nodes int, more func(node int) string) error {
	var text strings.Builder
	text.WriteString(fleetHead)
	for i := range nodes {
		high, low := 1+i/250, 1+i%250
		fmt.Fprintf(&text, "  - {hostname: rt%d, vmid: %d, mac: \"bc:24:11:00:%02x:%02x\", address: 10.0.%d.%d/16, %s}\n", i, 100+i, high, low, high, low, more(i))
	}
	return writeFile(b.path("site", name), text.String())
}

// prepareFleet gives each node a config and a secret of its own.
func (b *bench) prepareFleet(ctx context.Context) error {
	files := map[string]string{
		"ops.pub":                   "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEB ops\n",
		"common.yaml":               "#cloud-config\nruncmd: [echo up]\n",
		"template/router.yaml.tmpl": siteRouter("${hostname}", "${subnet}"),
		"template/secrets/wg":       "shared",
	}
	for i := range fleetNodes {
		files[fmt.Sprintf("rt%d/router.yaml", i)] = siteRouter(fmt.Sprint("rt", i), subnetOf(i))
		files[fmt.Sprintf("rt%d/secrets/wg", i)] = fmt.Sprint("secret ", i)
	}
	for name, text := range files {
		if err := writeFile(b.path("site", name), text); err != nil {
			return err
		}
	}
	if _, err := b.routerdISO(ctx, ours, "keygen", "-o", "site/signing"); err != nil {
		return err
	}
	return b.writeFleet("fleet.yaml", fleetNodes, func(i int) string { return fmt.Sprint("config: rt", i) })
}

func (b *bench) fleet(ctx context.Context, who contender, name, output string, flags ...string) (usage, error) {
	return b.routerdISO(ctx, who, append([]string{"fleet", "site/" + name, "--sign-key", "site/signing.key", "--allow-secrets", "-o", output}, flags...)...)
}

// runFleet measures a first run, and a second after one secret has changed.
func (b *bench) runFleet(ctx context.Context) error {
	for _, who := range b.versions() {
		for _, what := range []quantity{fleetFirst, fleetRerun} {
			if err := writeFile(b.path("site", "rt0", "secrets", "wg"), what.name); err != nil {
				return err
			}
			// A machine that drops idle pages would have only the first version read the inputs from disk.
			if err := readAll(b.path("site")); err != nil {
				return err
			}
			used, err := b.fleet(ctx, who, "fleet.yaml", "fleet")
			if err != nil {
				return err
			}
			b.figures.record(who, what, used.cpuSeconds)
		}
		if err := b.remove("fleet", userCache); err != nil {
			return err
		}
	}
	return nil
}

func readAll(dir string) error {
	return filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			_, err = os.ReadFile(path)
		}
		return err
	})
}

// runFleetGrowth fills in a template for some nodes, and for ten times as many.
func (b *bench) runFleetGrowth(ctx context.Context) error {
	image := []string{"--image", "payload.iso"}
	if b.routerd != "" {
		image[1] = routerdImage(ours)
	}
	return inOrder(
		func() error { return b.grow(ctx, templated, templated.nodes/10) },
		func() error { return b.grow(ctx, templated, templated.nodes) },
		// The first run with an image unpacks it, which is no cost of a node.
		func() error { _, err := b.fill(ctx, 1, 1, image); return err },
		func() error { return b.grow(ctx, checked, checked.nodes/10, image...) },
		func() error { return b.grow(ctx, checked, checked.nodes, image...) },
		func() error { return b.remove(userCache) },
	)
}

// grow runs a tenth of the fleet ten times, so that both sizes meet as much of the machine's noise.
func (b *bench) grow(ctx context.Context, g growth, nodes int, flags ...string) error {
	mean, err := b.fill(ctx, nodes, g.nodes/nodes, flags)
	if err == nil {
		b.figures.record(ours, g.time(nodes), mean.cpuSeconds)
		b.figures.record(ours, g.memory(nodes), mean.peakMB)
	}
	return err
}

func (b *bench) fill(ctx context.Context, nodes, runs int, flags []string) (mean usage, err error) {
	if err := b.writeFleet("grown.yaml", nodes, func(i int) string { return "config: template, vars: {subnet: " + subnetOf(i) + "}" }); err != nil {
		return mean, err
	}
	for i := range runs {
		used, err := b.fleet(ctx, ours, "grown.yaml", fmt.Sprintf("fleet/%d-%d", nodes, i), flags...)
		if err != nil {
			return mean, err
		}
		mean.cpuSeconds += used.cpuSeconds / float64(runs)
		mean.peakMB += used.peakMB / float64(runs)
	}
	return mean, b.remove("fleet")
}
