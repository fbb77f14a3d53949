package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"

	"github.com/routerd-iso/routerd-iso/bootstrap"
	"github.com/routerd-iso/routerd-iso/bootstrap/bundle"
	"github.com/routerd-iso/routerd-iso/internal/control"
)

// change hands a request to the running bootstrap, and prints the verdict.
func change(ctx context.Context, host *bootstrap.Host, verb control.Verb, args []string, stdout io.Writer) error {
	request, flags, files := control.Request{Verb: verb}, flag.NewFlagSet("", flag.ContinueOnError), []string(nil)
	asJSON := flags.Bool("json", false, "")
	switch verb {
	case control.Apply:
		flags.DurationVar(&request.ConfirmWithin, "confirm-within", 0, "")
		files = []string{"FILE or DIR"}
	case control.Rollback:
		flags.BoolVar(&request.OfImage, "image", false, "")
	case control.Refresh:
		flags.BoolVar(&request.Force, "force", false, "")
	}
	paths, err := parse(flags, args, files...)
	if err != nil {
		return err
	}
	flags.Visit(func(f *flag.Flag) {
		if f.Name == "confirm-within" && request.ConfirmWithin <= 0 {
			err = fmt.Errorf("%w: --confirm-within must be more than 0", errUsage)
		}
	})
	if err != nil {
		return err
	}
	if _, err := host.Image(); err != nil {
		return err
	}
	for _, path := range paths {
		b, err := bundle.Load(path)
		if err != nil {
			return err
		}
		request.Bundle = *b
	}
	reply, err := control.Send(ctx, host.Root, request)
	if err != nil {
		return err
	}
	if err := show(stdout, reply.Status, *asJSON); err != nil || reply.Took {
		return err
	} else if verb == control.Refresh {
		return fmt.Errorf("the result is %s", reply.Status.Result)
	}
	return errors.New("the config did not pass its checks")
}
