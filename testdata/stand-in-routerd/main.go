// Command stand-in-routerd takes the place of routerd, and of routerctl, in test
// images. It behaves as they do wherever routerd-iso relies on them, faults
// included. TestRouterdContract holds both to that.
//
// It accepts every kind of resource that routerd has, and acts on Interface,
// IPv4StaticAddress, IPv4Route, DHCPv4Client and ControlAPI's token.
package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
)

func main() {
	command := routerd
	if filepath.Base(os.Args[0]) == "routerctl" {
		command = routerctl
	}
	if err := command(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func routerd(args []string) error {
	switch {
	case slices.Equal(args, []string{"serve"}):
		return serve()
	case len(args) == 3 && args[0] == "validate" && args[1] == "--config":
		_, err := readConfig(args[2])
		if err == nil {
			fmt.Println("config is valid")
		}
		return err
	}
	return errors.New("usage: routerd serve | routerd validate --config FILE")
}
