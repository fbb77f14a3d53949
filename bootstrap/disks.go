package bootstrap

import (
	"context"
	"os"
	"slices"
	"time"

	"github.com/routerd-iso/routerd-iso/bootstrap/blockdev"
	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/fetch"
	"github.com/routerd-iso/routerd-iso/bootstrap/imageinfo"
	"github.com/routerd-iso/routerd-iso/bootstrap/network"
	"github.com/routerd-iso/routerd-iso/bootstrap/plan"
	"github.com/routerd-iso/routerd-iso/bootstrap/source"
	"github.com/routerd-iso/routerd-iso/internal/code"
)

// findDisks gathers all that the node can learn without the network.
func (n *node) findDisks(ctx context.Context) {
	var problems diag.List
	late, udevStuck := blockdev.Settle(ctx, os.DirFS(n.Root), n.Limits.Settle)
	for _, name := range late {
		problems = append(problems, diag.Warningf(code.DiskSlow, "%s was not ready within %v, and is ignored", name, n.Limits.Settle.Storage))
	}
	if udevStuck {
		problems = append(problems, diag.Warningf(code.UdevSlow, "udev was still busy after %v, so a disk or network card may have been missed", n.Limits.Settle.Udev))
	}
	n.describeMachine()
	devices := blockdev.List(ctx, n.Root)
	for _, device := range devices {
		n.Log.Printf("examined %s", device)
		if device.Faulty() {
			problems = append(problems, diag.Warningf(code.DiskUnreadable, "cannot tell what is on %s", device))
		}
	}
	n.places.NoCloud = n.open(devices, &problems, source.NoCloudLabel)
	n.places.ConfigDrives = n.open(devices, &problems, source.ConfigDriveLabel)
	n.machine.ConfigDisks = n.open(devices, &problems, plan.ConfigLabels...)
	problems = slices.Concat(problems, n.machine.ReadMedium(os.DirFS(n.path(imageinfo.NodeMedium)), &n.places), n.mountState(devices))
	n.ledger.note("disks", problems...)
}

func (n *node) describeMachine() {
	client := &fetch.Client{Patience: n.Limits.Fetch, OnRetry: func(err error, pause time.Duration) {
		n.Log.Printf("%v; trying again in %v", err, pause.Round(time.Millisecond))
	}}
	n.machine = plan.Machine{Image: n.image, NICs: network.NICs(n.Root), Client: client, AwaitNetwork: n.awaitNetwork}
	n.machine.DefaultConfig, _ = os.ReadFile(n.path(imageinfo.NodeDefaultConfig)) // Most images have none.
	if n.image.HasRouterd {
		n.machine.Validator.Program = n.path(routerdProgram)
	}
	cmdline, _ := os.ReadFile(n.path("/proc/cmdline"))
	n.places = source.Places{
		Platform: source.Platform{DMI: os.DirFS(n.path("/sys/class/dmi/id")), Cmdline: string(cmdline)},
		Root:     os.DirFS(n.Root),
		Client:   client,
	}
}

// open returns the files of each device that has one of the labels.
func (n *node) open(devices []blockdev.Device, problems *diag.List, labels ...string) []source.Volume {
	var volumes []source.Volume
	for _, device := range devices {
		if !device.HasLabel(labels...) {
			continue
		}
		files, release, err := device.Files(n.path(mountDir))
		if err != nil {
			*problems = append(*problems, source.Unreadable(device.Path, "the filesystem", err))
			continue
		}
		volumes = append(volumes, source.Volume{Name: device.Path, Files: files})
		n.releaseDisks = append(n.releaseDisks, release)
	}
	return volumes
}

// letGoOfDisks frees the seeds and config disks to be ejected.
func (n *node) letGoOfDisks() {
	for _, release := range n.releaseDisks {
		release()
	}
	n.releaseDisks = nil
}
