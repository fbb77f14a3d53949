// Command routerd-init is the first process of a routerd live image. It finds the
// boot medium, stacks the layers and starts systemd.
package main

import (
	"fmt"
	"os"

	"github.com/routerd-iso/routerd-iso/bootstrap/early"
	"github.com/routerd-iso/routerd-iso/internal/bootenv"
)

func main() {
	if os.Args[0] == bootenv.GuardName && len(os.Args) == 2 && os.Getppid() == 1 {
		bootenv.Guard(os.Args[1])
	}
	if os.Args[0] == early.PreloadName {
		early.Preload(os.Args[1:])
		return
	}
	if os.Getpid() != 1 || !early.InInitramfs() {
		fmt.Fprintln(os.Stderr, "routerd-init: this program runs only as the first process of an image that routerd-iso built")
		os.Exit(2)
	}
	early.Fail(early.Boot())
}
