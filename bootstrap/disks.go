package bootstrap

import (
	"context"
	"os"

	"github.com/routerd-iso/routerd-iso/bootstrap/blockdev"
	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/imageinfo"
	"github.com/routerd-iso/routerd-iso/bootstrap/network"
	"github.com/routerd-iso/routerd-iso/bootstrap/plan"
	"github.com/routerd-iso/routerd-iso/bootstrap/source"
	"github.com/routerd-iso/routerd-iso/internal/code"
	"github.com/routerd-iso/routerd-iso/internal/decide"
)

// findDisks opens the seeds and config disks, and returns every device.
func (o *observer) findDisks(ctx context.Context, f *decide.Facts) []blockdev.Device {
	o.letGoOfDisks()
	problems := o.settle(ctx)
	devices := blockdev.List(ctx, o.host.Root)
	for _, device := range devices {
		o.host.Log.Printf("examined %s", device)
		if device.Faulty() {
			problems = append(problems, diag.Warningf(code.DiskUnreadable, "cannot tell what is on %s", device))
		}
	}
	o.places.NoCloud = o.open(devices, &problems, source.NoCloudLabel)
	o.places.ConfigDrives = o.open(devices, &problems, source.ConfigDriveLabel)
	machine := plan.Machine{ConfigDisks: o.open(devices, &problems, plan.ConfigLabels...)}
	problems = append(problems, machine.ReadMedium(os.DirFS(o.host.path(imageinfo.NodeMedium)), &o.places)...)
	o.configDisks, f.HadConfigDisk = machine.ConfigDisks, f.HadConfigDisk || len(machine.ConfigDisks) > 0
	f.Notes.Set("disks", problems...)
	return devices
}

// settle waits until the disks can be read and the cards have their names.
func (o *observer) settle(ctx context.Context) (problems diag.List) {
	root, limits := o.host.Root, o.host.Limits.Settle
	late, udevStuck := blockdev.Settle(ctx, os.DirFS(root), limits)
	for _, name := range late {
		problems = append(problems, diag.Warningf(code.DiskSlow, "%s was not ready within %v, and is ignored", name, limits.Storage))
	}
	if named := network.Await(ctx, limits.Udev, func() bool { return !network.Naming(root) }); udevStuck || !named {
		problems = append(problems, diag.Warningf(code.UdevSlow, "udev was still busy after %v, so a disk may have been missed", limits.Udev))
	}
	return problems
}

// open returns the files of each device that has one of the labels.
func (o *observer) open(devices []blockdev.Device, problems *diag.List, labels ...string) []source.Volume {
	var volumes []source.Volume
	for _, device := range devices {
		if !device.HasLabel(labels...) {
			continue
		}
		files, release, err := device.Files(o.host.path(mountDir))
		if err != nil {
			*problems = append(*problems, source.Unreadable(device.Path, "the filesystem", err))
			continue
		}
		volumes, o.release = append(volumes, source.Volume{Name: device.Path, Files: files}), append(o.release, release)
	}
	return volumes
}

// letGoOfDisks frees the seeds and config disks to be ejected.
func (o *observer) letGoOfDisks() {
	for _, release := range o.release {
		release()
	}
	o.release, o.configDisks = nil, nil
}
