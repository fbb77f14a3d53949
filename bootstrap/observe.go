package bootstrap

import (
	"cmp"
	"context"
	"encoding/json"
	"io/fs"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/early"
	"github.com/routerd-iso/routerd-iso/bootstrap/imageinfo"
	"github.com/routerd-iso/routerd-iso/bootstrap/netconfig"
	"github.com/routerd-iso/routerd-iso/bootstrap/network"
	"github.com/routerd-iso/routerd-iso/bootstrap/plan"
	"github.com/routerd-iso/routerd-iso/bootstrap/source"
	"github.com/routerd-iso/routerd-iso/bootstrap/status"
	"github.com/routerd-iso/routerd-iso/internal/ask"
	"github.com/routerd-iso/routerd-iso/internal/code"
	"github.com/routerd-iso/routerd-iso/internal/decide"
)

// observer keeps the facts true of the machine and its sources.
type observer struct {
	host    *Host
	disk    *stateDisk
	errands *errands
	dhcp    []byte

	places      source.Places
	configDisks []source.Volume
	release     []func()
	// remote is the way to the part of the seed that is on the network, if there is one.
	remote source.Remote
	medium bootMedium
	// firstAddress gives the bootstrap network its one chance to come up before it is used.
	firstAddress sync.Once
	// firstSync does the same for chrony.
	firstSync  sync.Once
	azureAsked bool
}

// observe looks at what can change at any time.
func (o *observer) observe(f *decide.Facts) {
	f.Now, f.Addresses, f.HasStateDisk = o.host.now(), nil, o.disk.writable != nil
	for address, link := range o.host.Addresses() {
		f.Addresses = append(f.Addresses, status.Address{Link: link, Address: address.String()})
	}
	slices.SortFunc(f.Addresses, func(a, b status.Address) int {
		return cmp.Or(cmp.Compare(a.Link, b.Link), cmp.Compare(a.Address, b.Address))
	})
	if len(f.Addresses) > 0 {
		f.Notes.Set("address")
	}
	// A card that routerd has put in a bridge is no longer listed, but is not gone.
	cards := network.NICs(o.host.Root)
	gone := func(card netconfig.NIC) bool { return !o.host.has("/sys/class/net/" + card.Name) }
	isNew := func(card netconfig.NIC) bool {
		return !slices.ContainsFunc(f.Wiring.Cards, func(known netconfig.NIC) bool { return known.Name == card.Name })
	}
	if slices.ContainsFunc(cards, isNew) || slices.ContainsFunc(f.Wiring.Cards, gone) {
		f.SetCards(o.cards(f), o.dhcp)
		o.host.Log.Printf("the cards are now %s", strings.Join(f.Wiring.AllLinks(), " "))
	}
	f.Notes.Set("state disk", o.disk.condition()...)
	f.Notes.Set("medium", o.medium.condition(f.ImageID)...)
	if now, synced := o.host.date(); synced {
		f.Time.Known, f.Time.At = now, f.Now
	}
	if config := &f.Identity.Config; config.RebootWindow != "" {
		zone, err := time.LoadLocation(config.Timezone)
		if err != nil {
			zone = time.UTC // The node has not taken that zone either.
		}
		f.Clock = time.Now().In(zone)
	}
}

// cards returns those that udev has named, and those known before that are still there.
func (o *observer) cards(f *decide.Facts) []netconfig.NIC {
	cards := network.NICs(o.host.Root)
	for _, known := range f.Wiring.Cards {
		i := slices.IndexFunc(cards, func(card netconfig.NIC) bool { return card.Name == known.Name })
		if i < 0 && o.host.has("/sys/class/net/"+known.Name) {
			cards = append(cards, known)
		}
	}
	return cards
}

// boot gathers all that the node can learn without the network.
func (o *observer) boot(ctx context.Context, f *decide.Facts) {
	o.describe(f)
	o.raiseClock(f, f.Image.Built, "the image's build time")
	f.Done.Timings = map[string]int64{"started_at": f.Now.Milliseconds()}
	o.disk.mount(f, o.findDisks(ctx, f))
	o.raiseClock(f, o.disk.lastKnownTime(), "the last known time")
	f.Done.Time("disks", o.host.now()-f.Now)
	o.findSeed(f)
}

// resume takes up the facts of a process that has died. If it left none, it may have died
// of its seed or another disk, so the node goes by its state disk alone, if that is mounted.
func (o *observer) resume(f *decide.Facts) {
	var left decide.Facts
	if json.Unmarshal(o.host.file(factsFile), &left) == nil && left.Identity != nil {
		*f = left
	}
	o.describe(f)
	o.disk.resume(f.HasStateDisk)
	if f.Identity == nil {
		o.sources(f).Identity(f, &source.Seed{Provider: source.None}, true)
	}
	f.Seed.Missing, f.Seed.Awaited, f.Done.Operator.Busy, f.Done.Opened = false, false, false, true
	f.Notes.Set("rescue", diag.Errorf(code.BootstrapDied, "routerd-bootstrap ended before its time, and was started again").
		WithHint("see journalctl -u routerd-bootstrap"))
}

func (o *observer) describe(f *decide.Facts) {
	host, limits := o.host, o.host.Limits
	platform := source.Platform{DMI: os.DirFS(host.path("/sys/class/dmi/id")), Cmdline: string(host.file("/proc/cmdline"))}
	o.places = source.Places{Platform: platform, Root: os.DirFS(host.Root), Client: o.patientClient(o.errands.ctx)}
	o.medium = findMedium(host)
	f.Now, f.ImageID, f.RouterdVersion = host.now(), platform.Arg(early.IDArg), strings.TrimSpace(string(host.file(versionFile)))
	f.Autologin, f.OnAzure = platform.Arg(imageinfo.ConsoleArg) == imageinfo.ConsoleAutologin, platform.Cloud() == source.Azure
	f.Limits = decide.Limits{
		Confirm: limits.Confirm, Steady: limits.Steady, Grace: limits.Grace, Poll: limits.Poll, Tick: limits.Watch,
		SSHDelay: limits.SSHDelay, Address: limits.Address, Scripts: limits.Scripts, Packages: limits.Packages,
	}
}

// lookAgain reads the disks and the seed anew. If the config disk has been ejected, the node stays who it is.
func (o *observer) lookAgain(ctx context.Context, f *decide.Facts) {
	if o.findDisks(ctx, f); f.HadConfigDisk && len(o.configDisks) == 0 {
		o.errands.cancel("offer")
		return
	}
	o.findSeed(f)
}

// findSeed reads the seed on the disks. One that has been ejected, or is yet to be read again, stands as it was.
func (o *observer) findSeed(f *decide.Facts) {
	if o.disk.files != nil {
		o.places.Kept, _ = fs.Sub(o.disk.files, keptSeedDir) // The name is a valid one.
	}
	seed, remote := source.Find(o.places)
	heard := f.Identity != nil && !f.Seed.Missing
	if heard && (remote != nil || seed.Provider == source.None) {
		seed = f.Seed.Content
	}
	o.remote = remote
	o.errands.cancel("seed")
	f.Seed.Missing, f.Seed.Awaited, f.Seed.Since, f.Seed.Again = remote != nil, remote != nil, o.host.now(), 0
	o.identify(f, seed, heard || remote == nil)
}

func (o *observer) identify(f *decide.Facts, seed *source.Seed, complete bool) {
	o.errands.cancel("offer", "fallback")
	o.sources(f).Identity(f, seed, complete)
}

func (o *observer) sources(f *decide.Facts) ask.Sources {
	s := ask.Sources{DHCP: o.dhcp, File: o.host.file, Machine: plan.Machine{
		Image: f.Image, DefaultConfig: o.host.file(imageinfo.NodeDefaultConfig), ConfigDisks: o.configDisks, State: o.disk.files, NICs: o.cards(f),
	}}
	if f.Image.HasRouterd {
		s.Validator.Program = o.host.path(routerdProgram)
	}
	return s
}
