package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/routerd-iso/routerd-iso/bootstrap"
	"github.com/routerd-iso/routerd-iso/bootstrap/imageinfo"
	"github.com/routerd-iso/routerd-iso/bootstrap/source"
	"github.com/routerd-iso/routerd-iso/bootstrap/userdata"
	"github.com/routerd-iso/routerd-iso/internal/control"
	"github.com/routerd-iso/routerd-iso/internal/install"
)

// installOnDisk asks on stdin before it writes, unless it is told not to.
func installOnDisk(ctx context.Context, host *bootstrap.Host, args []string, stdout io.Writer) error {
	flags := flag.NewFlagSet("install", flag.ContinueOnError)
	yes, erase := flags.Bool("yes", false, ""), flags.Bool("erase", false, "")
	paths, err := parse(flags, args, "DISK")
	if err != nil {
		return err
	}
	if _, err := host.Image(); err != nil {
		return err
	}
	// With no folder the bootstrap only says whether it is ready.
	carry := func(dir string) error {
		_, err := control.Send(ctx, host.Root, control.Request{Verb: control.Carry, Dir: dir})
		return err
	}
	if err := carry(""); err != nil {
		return err
	}
	target, err := install.Open(paths[0], *erase)
	if err != nil {
		return err
	}
	defer target.Close()
	fmt.Fprintf(stdout, "%s has %d MiB, and holds %s.\n", target.Path, target.Size>>20, target.Holds)
	if !*yes {
		fmt.Fprint(stdout, "Install on it? [y/N] ")
		if answer, _ := bufio.NewReader(os.Stdin).ReadString('\n'); !slices.Contains([]string{"y", "yes"}, strings.ToLower(strings.TrimSpace(answer))) {
			return errors.New("nothing was written; answer yes, or pass --yes")
		}
	}
	cmdline, _ := os.ReadFile("/proc/cmdline") // Without it the console is locked.
	locked := source.Platform{Cmdline: string(cmdline)}.Arg(imageinfo.ConsoleArg) != imageinfo.ConsoleAutologin
	if err := target.Install(ctx, install.Options{LockConsole: locked, Carry: carry}); err != nil {
		return err
	}
	_, err = fmt.Fprintf(stdout, "Installed. Take the boot medium out, and boot from %s.\n", target.Path)
	return err
}

func upgradeImage(ctx context.Context, host *bootstrap.Host, args []string, stdout io.Writer) error {
	request, flags := control.Request{Verb: control.Upgrade}, flag.NewFlagSet("upgrade", flag.ContinueOnError)
	asJSON := flags.Bool("json", false, "")
	flags.BoolVar(&request.Reboot, "reboot", false, "")
	flags.Func("sha256", "", func(text string) (err error) {
		request.Image.SHA256, err = userdata.NormaliseDigest(text)
		return err
	})
	flags.Func("prove-within", "", func(text string) (err error) {
		if request.ProveWithin, err = time.ParseDuration(text); err == nil && (request.ProveWithin < time.Minute || request.ProveWithin > 24*time.Hour) {
			err = errors.New("it must be from 1m to 24h")
		}
		return err
	})
	from, err := parse(flags, args, "URL or FILE")
	if err != nil {
		return err
	}
	if request.Image.From = from[0]; !strings.Contains(from[0], "://") {
		if request.Image.From, err = filepath.Abs(from[0]); err != nil {
			return err
		}
	}
	if _, err := host.Image(); err != nil {
		return err
	}
	reply, err := control.Send(ctx, host.Root, request)
	if err != nil {
		return err
	}
	if *asJSON {
		return json.NewEncoder(stdout).Encode(reply.Staged)
	}
	next := "The next boot tries it once."
	if request.Reboot {
		next = "Rebooting to try it."
	}
	_, err = fmt.Fprintf(stdout, "%s is in slot %s; %d of its %d bytes were downloaded. %s\n", reply.Staged.Release, reply.Staged.Slot, reply.Staged.Downloaded, reply.Staged.Size, next)
	return err
}
