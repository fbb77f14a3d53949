// Package fleet turns a list of nodes into checked media and the commands that
// attach them.
//
// Nothing is written unless every node is valid. Memory holds checked nodes up to a
// limit, and the others are prepared again when their turn comes.
package fleet

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/builder/sign"
	"github.com/routerd-iso/routerd-iso/internal/code"
	"github.com/routerd-iso/routerd-iso/internal/lint"
)

// Options controls Write.
type Options struct {
	// Output is the folder to write.
	Output string
	// BaseURL, if set, replaces the file's base_url.
	BaseURL string
	// Identities are the paths of keys that open age-encrypted inputs.
	Identities []string
	// Key, if set, signs the bundles and orders. OldKey, if set, hands the signing of orders over to it.
	Key, OldKey  *sign.Key
	AllowSecrets bool
	// MakeHostKeys creates the host keys that are missing.
	MakeHostKeys bool
	// Stage holds changed orders back, for rollout to publish.
	Stage bool
	// Image, if set, is the image that the nodes boot: each config is checked with its
	// routerd, and against its files. CacheDir keeps those, and is "" for the default.
	Image, CacheDir string
	// Remember keeps a receipt for each node in the cache, by which a later run passes over
	// a node whose inputs and outputs it finds the same. A dry run leaves the cache alone.
	Remember bool
	// DryRun reports the changes without making them.
	DryRun bool
}

// Result says what a run did. If Problems has an error, it did nothing.
type Result struct {
	DryRun   bool      `json:"dry_run"`
	Nodes    []Change  `json:"nodes"`
	Problems diag.List `json:"problems"`
	// Inputs are the files that the run added to the fleet's own: host keys and key handovers.
	Inputs []string `json:"inputs_written,omitempty"`
}

// Check reports every problem of a fleet.yaml or CSV file and of the files that it
// names. It passes over those that are encrypted, and does not look at the output.
func Check(name string, data []byte, opts Options) diag.List {
	r := &run{Options: opts, checkOnly: true}
	problems, err := r.check(context.Background(), name, data)
	if err != nil {
		return diag.List{diag.Errorf(code.FleetInvalid, "%v", err)}
	}
	return problems
}

// Write checks the fleet file whose content is data, then brings the output
// folder up to date with it.
func Write(ctx context.Context, name string, data []byte, opts Options) (*Result, error) {
	r := &run{Options: opts, now: time.Now()}
	defer r.close()
	if err := r.open(); err != nil {
		return nil, err
	}
	problems, err := r.check(ctx, name, data)
	result := &Result{DryRun: opts.DryRun, Nodes: []Change{}, Problems: append(diag.List{}, problems...)}
	if err != nil || problems.HasErrors() {
		return result, err
	}
	if err := r.create(); err != nil {
		return result, err
	}
	if result.Inputs, err = r.saveInputs(); err == nil {
		result.Nodes, err = r.write(ctx)
	}
	return result, err
}

// saveInputs comes before any output, which would be of no use without them.
func (r *run) saveInputs() ([]string, error) {
	keys, err := r.saveHostKeys()
	if err != nil {
		return nil, err
	}
	handovers, err := r.saveHandovers()
	return slices.Sorted(slices.Values(append(keys, handovers...))), err
}

// run is the state of one Check or Write.
type run struct {
	Options
	inputs
	*inventory
	ledger
	signing
	receipts  receipts
	checkOnly bool
	// hasHostKeys is false if the fleet has no folder of them.
	hasHostKeys bool
	// now is the version of a new order, and unlock is nil until the output folder is locked.
	now    time.Time
	unlock func()
	// isNew says that the run is to make that folder.
	isNew bool
	// madeKeys holds a hostKey for each path, and images a *release for each digest.
	madeKeys, images sync.Map
	// held counts the bytes of the nodes that are kept between checking and writing.
	held atomic.Int64
}

func (r *run) check(ctx context.Context, name string, data []byte) (problems diag.List, err error) {
	if err := r.readSettings(r.Options); err != nil {
		return nil, err
	}
	if r.inventory, problems = load(name, data); r.inventory == nil {
		return problems, nil
	}
	if err := r.readSigning(); err != nil {
		return nil, err
	}
	_, err = os.Lstat(filepath.Join(r.home, hostKeysDir))
	r.hasHostKeys = !errors.Is(err, fs.ErrNotExist)
	image, err := openTarget(ctx, r.Options)
	if err != nil {
		return nil, err
	} else if image != nil {
		defer image.Close()
		problems = append(problems, image.Problems...)
	}
	r.baseURL = cmp.Or(r.BaseURL, r.baseURL)
	problems = append(problems, r.checkBaseURL()...)
	if r.doc != nil { // A table alone has no comments.
		problems = append(problems, lint.Comments(r.doc, 0)...)
	}
	r.openReceipts(ctx, image)
	found, claims := make([]diag.List, len(r.members)), make([][]claim, len(r.members))
	err = r.each(ctx, func(i int, m *member) error {
		found[i], claims[i] = r.checkNode(ctx, m, image)
		return nil
	})
	problems = slices.Concat(problems, slices.Concat(found...), r.duplicates(claims))
	if !r.checkOnly && err == nil && !problems.HasErrors() {
		problems = append(problems, r.claimFiles()...)
	}
	return distinct(problems), cmp.Or(err, r.overtaken())
}

// checkNode gives a valid node its receipt.
func (r *run) checkNode(ctx context.Context, m *member, image *target) (diag.List, []claim) {
	c := r.checker(m)
	p := c.gather()
	m.knownHost, m.receipt = p.knownHost, c.redeem(p)
	if m.redeemed = m.receipt != nil; m.redeemed {
		return append(c.problems, m.receipt.Problems...), c.claims
	}
	gathered := len(c.problems)
	if p = c.finish(p); p == nil {
		return c.problems, c.claims
	}
	onImage := image.check(ctx, c, p)
	problems := slices.Concat(c.problems, onImage, image.software(c, p))
	m.receipt = c.openReceipt(p, problems[gathered:])
	r.hold(m, p)
	return problems, c.claims
}

// each visits the nodes on every core, until the first error.
func (r *run) each(ctx context.Context, visit func(int, *member) error) error {
	group, failed := errgroup.WithContext(ctx)
	workers := runtime.GOMAXPROCS(0)
	for first := range workers {
		group.Go(func() error {
			for i := first; i < len(r.members) && failed.Err() == nil; i += workers {
				if err := visit(i, r.members[i]); err != nil {
					return err
				}
			}
			return ctx.Err()
		})
	}
	return group.Wait()
}
