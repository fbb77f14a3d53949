//go:build linux

package main

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/routerd-iso/routerd-iso/builder/vm"
)

func runFlags() []cli.Flag {
	const buses = "ide, sata, virtio-scsi, lsi, virtio-blk, nvme or usb"
	return []cli.Flag{
		&cli.StringFlag{Name: "seed", Usage: "attach the seed `FILE`", TakesFile: true},
		&cli.StringSliceFlag{Name: "disk", Usage: "attach `FILE`: an ISO as a CD, anything else as a disk that the guest can write", TakesFile: true, KeepSpace: true},
		&cli.StringFlag{Name: "firmware", Usage: "`FIRMWARE`: bios, uefi, or secure for Secure Boot", DefaultText: "bios, or uefi for arm64"},
		&cli.StringFlag{Name: "arch", Usage: "the machine's `ARCH`: amd64 or arm64", DefaultText: "the image's"},
		&cli.StringFlag{Name: "media", Usage: "attach the image as `MEDIA`: cdrom, disk or usb", DefaultText: "cdrom for an ISO, else disk"},
		&cli.StringFlag{Name: "serve", Usage: "show `DIR` to the guest as " + vm.ServerURL + "/", TakesFile: true},
		&cli.BoolFlag{Name: "internet", Usage: "let the guest reach whatever this host can"},
		&cli.StringSliceFlag{Name: "forward", Usage: "show a TCP port of the guest on this host's loopback: `[HOST:]GUEST`"},
		&cli.DurationFlag{Name: "timeout", Usage: "cut the power and fail after `DURATION`; 0 is never", DefaultText: "10m with a COMMAND"},
		&cli.StringFlag{Name: "console-log", Usage: "copy the serial console to `FILE`", TakesFile: true},
		&cli.StringSliceFlag{Name: "kernel-arg", Usage: "add `ARG` to the kernel command line of an ISO"},
		&cli.BoolFlag{Name: "write-image", Usage: "keep the guest's writes to the image, such as its state partition"},
		&cli.BoolFlag{Name: "snapshot", Usage: "discard the guest's writes to every --disk"},
		&cli.StringFlag{Name: "bus", Usage: "the image's `BUS`: " + buses},
		&cli.StringFlag{Name: "disk-bus", Usage: "the `BUS` of the seed and of every --disk"},
		&cli.StringSliceFlag{Name: "nic", Usage: "a network card, in place of the one default: `SETTINGS` are auto, or any of mac=MAC,model=MODEL,dhcp=off,ipv6=only"},
		&cli.StringSliceFlag{Name: "smbios", Usage: "set firmware `STRINGS` as QEMU's -smbios does: 'type=1,manufacturer=Amazon EC2'"},
		&cli.StringFlag{Name: "memory", Value: "1024", Usage: "`SIZE` of memory in MiB, or with M or G"},
		&cli.StringFlag{Name: "cpu", Usage: "QEMU's CPU `MODEL`, such as kvm64"},
		&cli.IntFlag{Name: "cpus", Usage: "`NUMBER` of CPUs", DefaultText: "2"},
		&cli.StringFlag{Name: "machine", Usage: "QEMU's machine `TYPE`", DefaultText: "q35; pc with IDE; virt for arm64"},
		accelFlag(),
	}
}

func accelFlag() cli.Flag {
	return &cli.StringFlag{Name: "accel", Usage: "`ACCELERATOR`: auto, kvm or tcg", DefaultText: "$ROUTERD_ISO_ACCEL, else auto"}
}

func checkTimeout(c *cli.Context) error {
	if c.Duration("timeout") < 0 {
		return errors.New("cannot use a negative --timeout")
	}
	return nil
}

// machineOptions reads the flags. Its errors are all mistakes of usage.
func machineOptions(c *cli.Context) (vm.Options, error) {
	opts := vm.Options{
		Disks:      extraDisks(c),
		Arch:       c.String("arch"),
		Firmware:   vm.Firmware(c.String("firmware")),
		Accel:      vm.Accel(c.String("accel")),
		Machine:    c.String("machine"),
		CPU:        c.String("cpu"),
		CPUs:       c.Int("cpus"),
		SMBIOS:     c.StringSlice("smbios"),
		KernelArgs: c.StringSlice("kernel-arg"),
		Internet:   c.Bool("internet"),
		Notes:      c.App.ErrWriter,
	}
	var errs [4]error
	opts.Image, errs[0] = imageDisk(c)
	opts.MemoryMiB, errs[1] = parseMemory(c.String("memory"))
	opts.NICs, errs[2] = parseEach(c.StringSlice("nic"), parseNIC)
	opts.Forwards, errs[3] = parseEach(c.StringSlice("forward"), parseForward)
	return opts, cmp.Or(checkTimeout(c), cmp.Or(errs[:]...), opts.Check())
}

func imageDisk(c *cli.Context) (vm.Disk, error) {
	image := vm.Disk{Path: c.Args().First(), Bus: vm.Bus(c.String("bus"))}
	if c.Bool("write-image") {
		image.Writes = vm.Keep
	}
	switch media := c.String("media"); media {
	case "", "cdrom", "disk":
		image.Media = vm.Media(media)
	case "usb":
		if image.Bus != "" && image.Bus != vm.USB {
			return image, fmt.Errorf("cannot use --media usb with --bus %s", image.Bus)
		}
		image.Media, image.Bus = vm.HardDisk, vm.USB
	default:
		return image, fmt.Errorf("cannot use the media %q: choose one of cdrom, disk, usb", media)
	}
	return image, nil
}

func extraDisks(c *cli.Context) []vm.Disk {
	var disks []vm.Disk
	bus, writes := vm.Bus(c.String("disk-bus")), vm.Keep
	if c.Bool("snapshot") {
		writes = vm.Discard
	}
	if seed := c.String("seed"); seed != "" {
		disks = append(disks, vm.Disk{Path: seed, Bus: bus})
	}
	for _, path := range c.StringSlice("disk") {
		disks = append(disks, vm.Disk{Path: path, Bus: bus, Writes: writes})
	}
	return disks
}

func parseEach[T any](texts []string, parse func(string) (T, error)) ([]T, error) {
	values := make([]T, len(texts))
	for i, text := range texts {
		var err error
		if values[i], err = parse(text); err != nil {
			return nil, err
		}
	}
	return values, nil
}

func parseMemory(text string) (int, error) {
	digits, unit := strings.TrimSuffix(strings.TrimSuffix(strings.ToUpper(text), "B"), "I"), 1
	if gib, ok := strings.CutSuffix(digits, "G"); ok {
		digits, unit = gib, 1024
	} else {
		digits = strings.TrimSuffix(digits, "M")
	}
	n, err := strconv.ParseUint(digits, 10, 20)
	if err != nil || n == 0 {
		return 0, fmt.Errorf("cannot use --memory %q: write it as 512, 512M or 2G", text)
	}
	return int(n) * unit, nil
}

func parseNIC(text string) (vm.NIC, error) {
	var nic vm.NIC
	for setting := range strings.SplitSeq(text, ",") {
		switch key, value, _ := strings.Cut(setting, "="); {
		case setting == "auto" || setting == "dhcp=on":
		case setting == "dhcp=off":
			nic.Silent = true
		case setting == "ipv6=only":
			nic.IPv6Only = true
		case key == "mac" && value != "":
			nic.MAC = value
		case key == "model" && value != "":
			nic.Model = value
		default:
			return nic, fmt.Errorf("cannot use %q in --nic: the settings are auto, mac=MAC, model=MODEL, dhcp=off and ipv6=only", setting)
		}
	}
	return nic, nil
}

func parseForward(text string) (vm.Forward, error) {
	host, guest, both := strings.Cut(text, ":")
	if !both {
		host, guest = "0", text
	}
	hostPort, hostErr := strconv.Atoi(host)
	guestPort, guestErr := strconv.Atoi(guest)
	if hostErr != nil || guestErr != nil {
		return vm.Forward{}, fmt.Errorf("cannot use --forward %q: write it as 2222:22, or as 22 for any free port", text)
	}
	return vm.Forward{HostPort: hostPort, GuestPort: guestPort}, nil
}
