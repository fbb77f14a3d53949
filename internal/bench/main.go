// Command bench builds and boots one set of packages three ways, and prints how
// routerd-iso compares with the other two, and with its own first release.
// `make bench` runs it, as root.
//
// The other two ways are the scripts beside this file.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/routerd-iso/routerd-iso/builder/distro"
)

type options struct {
	bin, standIn, filler string
	release, routerd     string
	suite, mirror        string
	// The number of runs of each way to build.
	runs, conventionalRuns, liveBuildRuns int
	limits                                bool
}

func main() {
	var o options
	flag.StringVar(&o.bin, "bin", "bin", "the `folder` with the three programs")
	flag.StringVar(&o.release, "release", "", "the `folder` with the first release's programs")
	flag.StringVar(&o.routerd, "routerd", "", "routerd's `archive`, for the time to its first address")
	flag.StringVar(&o.standIn, "stand-in", "out/stand-in-routerd", "the stand-in payload's `folder`")
	flag.StringVar(&o.filler, "filler", "", "a `folder` of Go programs, whose bytes fill the large payloads")
	flag.StringVar(&o.suite, "suite", "trixie", "the Debian `release` to build")
	flag.StringVar(&o.mirror, "mirror", "", "the Debian mirror's `URL` (default: from the host's apt sources)")
	flag.IntVar(&o.runs, "runs", 3, "take the median of `N` runs")
	flag.IntVar(&o.conventionalRuns, "conventional-runs", -1, "build the conventional image only `N` times; -1 is as -runs")
	flag.IntVar(&o.liveBuildRuns, "live-build-runs", -1, "run live-build only `N` times; -1 is as -runs")
	flag.BoolVar(&o.limits, "limits", true, "also measure growth with ten times the input, and customize")
	flag.Parse()
	for _, runs := range []*int{&o.conventionalRuns, &o.liveBuildRuns} {
		if *runs < 0 {
			*runs = o.runs
		}
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := run(ctx, o)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

// bench is what all of the runs share.
type bench struct {
	options
	// work is the scratch folder.
	work string
	// mirrorUsed is the mirror that routerd-iso picks, for the baselines.
	mirrorUsed string
	packages   []string
	figures    figures
}

func run(ctx context.Context, o options) error {
	if os.Getuid() != 0 {
		return errors.New("cannot run the baselines without root: use make bench")
	}
	// The work takes several gigabytes, for which /tmp may be too small.
	work, err := os.MkdirTemp(scratchParent(), "routerd-iso-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(work)
	b := &bench{options: o, work: work, figures: figures{}}
	if err := b.prepare(ctx); err != nil {
		return err
	}
	// A run that fails or is interrupted costs only its own figures.
	var errs []error
	for _, step := range b.schedule() {
		if ctx.Err() == nil {
			errs = append(errs, step(ctx))
			if err := errs[len(errs)-1]; err != nil {
				fmt.Fprintln(os.Stderr, "bench:", err)
			}
		}
	}
	fmt.Printf("\nDebian %s, %s\n\n", b.suite, hardware())
	b.figures.print(os.Stdout)
	if errors.Join(append(errs, ctx.Err())...) != nil {
		return errors.New("some figures are missing: see above")
	}
	return nil
}

// schedule lets the two that are compared take turns, so that a slow spell of the
// machine or the mirror hits both.
func (b *bench) schedule() []func(context.Context) error {
	var steps []func(context.Context) error
	for i := range max(b.runs, b.conventionalRuns) {
		if i < b.runs {
			steps = append(steps, b.oursAndRelease(i == 0)...)
		}
		if i < b.conventionalRuns {
			steps = append(steps, b.runConventional)
		} else if b.conventionalRuns > 0 {
			steps = append(steps, b.bootConventional)
		}
	}
	for range b.liveBuildRuns {
		steps = append(steps, b.runLiveBuild)
	}
	return steps
}

func (b *bench) oursAndRelease(first bool) []func(context.Context) error {
	steps := []func(context.Context) error{b.runOurs}
	if first {
		steps = append(steps, b.runVirtual, b.prepareFleet)
	}
	if b.routerd != "" {
		if first {
			steps = append(steps, b.prepareRouterd)
		}
		steps = append(steps, b.runRouterd)
	}
	if first && b.limits {
		steps = append(steps, b.runGrowth, b.runCustomize)
	}
	if b.limits {
		steps = append(steps, b.runFleetGrowth)
	}
	return append(steps, b.runFleet)
}

func (b *bench) prepare(ctx context.Context) error {
	target, err := distro.Find("debian", b.suite, "")
	if err != nil {
		return err
	}
	mirrors, err := target.Mirrors(ctx, distro.Mirrors{Main: b.mirror})
	if err != nil {
		return err
	}
	b.mirrorUsed = mirrors.Main
	b.packages = slices.Concat(target.BasePackages(), target.SystemPackages(), target.RouterPackages(), []string{target.DefaultKernel()})
	for _, path := range []*string{&b.bin, &b.release, &b.routerd} {
		if *path == "" {
			continue
		}
		if *path, err = filepath.Abs(*path); err != nil {
			return err
		}
	}
	if err := b.recordSize(ours, bootstrapSize, filepath.Join(b.bin, "routerd-bootstrap")); err != nil {
		return err
	}
	if err := b.writePayload(b.path("payload.tar.gz"), payloadPrograms); err != nil {
		return err
	}
	_, err = b.routerdISO(ctx, ours, "seed", "cidata", "--hostname", "bench", "-o", "seed.iso")
	return err
}

func (b *bench) path(elem ...string) string {
	return filepath.Join(append([]string{b.work}, elem...)...)
}

func scratchParent() string {
	if dir := os.Getenv("TMPDIR"); dir != "" {
		return dir
	}
	return "/var/tmp"
}
