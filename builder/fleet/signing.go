package fleet

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/fetch"
	"github.com/routerd-iso/routerd-iso/bootstrap/imageinfo"
	"github.com/routerd-iso/routerd-iso/bootstrap/yamldoc"
	"github.com/routerd-iso/routerd-iso/builder/sign"
	"github.com/routerd-iso/routerd-iso/internal/code"
	"github.com/routerd-iso/routerd-iso/internal/keyfile"
	"github.com/routerd-iso/routerd-iso/internal/order"
)

// handoversFile lies beside the fleet file, as it must outlast the output folder.
const handoversFile = "key-handovers.json"

// signing is the line of keys that have signed a fleet's orders.
type signing struct {
	handovers []order.Handover
	// lineage is every key of the line, oldest first, with the one that signs now.
	lineage []string
	// handedOver is set if the last handover is this run's.
	handedOver bool
}

func (r *run) handoversPath() string { return filepath.Join(r.home, handoversFile) }

func (r *run) readSigning() (err error) {
	if r.handovers, err = readHandovers(r.handoversPath()); err != nil {
		return fmt.Errorf("cannot use %s: %w", r.handoversPath(), err)
	}
	for i, h := range r.handovers {
		if i == 0 {
			r.lineage = []string{h.From}
		}
		r.lineage = append(r.lineage, h.To)
	}
	switch {
	case r.OldKey != nil:
		return r.handOver()
	case r.Key == nil:
	case r.lineage == nil:
		r.lineage = []string{r.Key.Public()}
	case !r.isCurrent(r.Key):
		return fmt.Errorf("cannot sign with the key %s: it is not the one that %s last handed over to; sign with that, or retire it with --old-sign-key", r.Key.ID(), r.handoversPath())
	}
	return nil
}

func (s *signing) isCurrent(key *sign.Key) bool {
	return len(s.lineage) > 0 && s.lineage[len(s.lineage)-1] == key.Public()
}

// handOver does nothing the second time, so that a run can be repeated.
func (r *run) handOver() error {
	if r.lineage == nil {
		r.lineage = []string{r.OldKey.Public()}
	}
	switch {
	case r.Key == nil || r.Key.Public() == r.OldKey.Public():
		return errors.New("cannot hand over: --old-sign-key needs another key as --sign-key")
	case r.isCurrent(r.Key) && slices.Contains(r.lineage, r.OldKey.Public()):
		return nil
	case !r.isCurrent(r.OldKey):
		return fmt.Errorf("cannot hand over from the key %s: it is not the one that %s last handed over to", r.OldKey.ID(), r.handoversPath())
	case slices.Contains(r.lineage, r.Key.Public()):
		return fmt.Errorf("cannot hand over to the key %s: it has been retired; make a new one", r.Key.ID())
	}
	r.handovers = append(r.handovers, order.HandOver(r.OldKey, r.OldKey.Public(), r.Key.Public()))
	r.lineage, r.handedOver = append(r.lineage, r.Key.Public()), true
	return nil
}

func readHandovers(path string) (handovers []order.Handover, err error) {
	data, err := yamldoc.ReadFile(path, yamldoc.Options{})
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, errors.Unwrap(err)
	}
	damaged := json.Unmarshal(yamldoc.TrimBOM(data), &handovers) != nil
	for i, h := range handovers {
		damaged = damaged || !h.Valid() || i > 0 && h.From != handovers[i-1].To
	}
	if damaged {
		return nil, errors.New("it is damaged; restore it, or copy key_handovers from a published order into it")
	}
	return handovers, nil
}

// saveHandovers returns the file's path, if this run adds to it.
func (r *run) saveHandovers() ([]string, error) {
	if !r.handedOver {
		return nil, nil
	}
	data, err := json.MarshalIndent(r.handovers, "", "  ")
	if err == nil && !r.DryRun {
		err = writeDurably(r.handoversPath(), append(data, '\n'), public)
	}
	return []string{r.handoversPath()}, err
}

// readConfigKey returns config_public_key, from its file if it names one.
func (c *checker) readConfigKey() (string, error) {
	name := strings.TrimSpace(c.ConfigPublicKey)
	if name == "" || !keyfile.Named(c.path("config_public_key", name)) {
		return name, nil
	}
	return sign.LoadPublicKey(c.path("config_public_key", name))
}

// publicKey reports a fault of that key only for a node that uses it.
func (c *checker) publicKey() string {
	if c.configKeyErr != nil {
		c.report("config_public_key", diag.Errorf(code.InvalidPublicKey, "%v", c.configKeyErr))
	}
	return c.configKey
}

// seedKey is the key that a follower's seed names: the fleet's first, so that a handover changes no seed.
func (c *checker) seedKey() string {
	given := c.publicKey()
	if given == "" && c.run.lineage != nil {
		return c.run.lineage[0]
	}
	if key, err := fetch.ParsePublicKey(given); err == nil && c.run.Key != nil && !slices.Contains(c.run.lineage, key.String()) {
		c.fail("config_public_key", "config_public_key is neither the key of --sign-key nor one that handed over to it", "remove it, or pass its secret key as --old-sign-key")
	}
	return given
}

// checkContinuity refuses to replace an order by one that the node's seed would
// not vouch for, unless config_public_key says that the node gets a new seed.
func (c *checker) checkContinuity(published stored) {
	if published.data == nil || c.ConfigPublicKey != "" {
		return
	}
	signer, known := order.KeyID(published.data), c.run.handovers
	isOurs := func(text string) bool {
		key, _ := fetch.ParsePublicKey(text) // The lineage has been checked.
		return key.ID() == signer
	}
	// No node has taken a handover that is damaged.
	taken := published.Handovers
	if i := slices.IndexFunc(taken, func(h order.Handover) bool { return !h.Valid() }); i >= 0 {
		taken = taken[:i]
	}
	switch {
	case !slices.Equal(taken, known[:min(len(known), len(taken))]):
		c.fail("delivery", "the published orders have key handovers that "+c.run.handoversPath()+" lacks, so nodes would refuse the new ones",
			"restore that file, or copy key_handovers from an order into it")
	case signer != 0 && !slices.ContainsFunc(c.run.lineage, isOurs):
		c.fail("delivery", fmt.Sprintf("the published orders are signed by another key, %016X, so nodes would refuse the new ones", signer),
			"pass that key as --old-sign-key; or set config_public_key to the new key, and attach the new seeds")
	}
}

// checkTrust refuses what a node on an image with these settings would not believe.
// key is the setting to blame.
func (c *checker) checkTrust(key string, image imageinfo.Info) {
	trusts := func(key string) bool { return slices.Contains(image.TrustedKeys, key) }
	switch signs := c.run.Key != nil; {
	case c.Delivery == byFollow && signs && len(image.TrustedKeys) > 0 && !slices.ContainsFunc(c.run.lineage, trusts):
		c.fail(key, "the image's trusted_keys have neither the key of --sign-key nor one that handed over to it, so the node would refuse its orders",
			"sign with one of those keys")
	case c.Delivery != byURL || c.Config == "" || !image.RequireSignature || c.run.checkOnly:
	case !signs || !trusts(c.run.Key.Public()):
		c.fail(key, "the image has require_signature, so the node would refuse a bundle that none of its trusted_keys signed", "pass one of those keys as --sign-key")
	}
}
