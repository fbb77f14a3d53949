package main

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/routerd-iso/routerd-iso/bootstrap/status"
	"github.com/routerd-iso/routerd-iso/builder/progress"
	"github.com/routerd-iso/routerd-iso/internal/deploy"
	"github.com/routerd-iso/routerd-iso/internal/pve"
)

func deployCommand() *cli.Command {
	return &cli.Command{
		Name:      "deploy",
		Usage:     "make Proxmox VE match a fleet, through its API",
		ArgsUsage: "DIR",
		Description: `Uploads what is missing, creates the missing VMs and attaches their disks. It deletes nothing,
and changes a running VM only with --restart. The token is in ` + pve.TokenEnv + `.

   routerd-iso deploy out --pve https://pve:8006 --pve-ca pve-root-ca.pem --image routerd-live.iso --start`,
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "pve", Usage: "the `URL` of any host of the cluster"},
			&cli.StringFlag{Name: "pve-ca", Usage: "trust the CA in `FILE` alone", TakesFile: true},
			&cli.StringFlag{Name: "pve-fingerprint", Usage: "trust only the certificate with this `SHA256`"},
			&cli.StringFlag{Name: "image", Usage: "boot the VMs from the ISO `FILE`", TakesFile: true},
			&cli.StringSliceFlag{Name: "node", Usage: "deploy only the node `NAME`; may be repeated"},
			&cli.BoolFlag{Name: "start", Usage: "start the VMs that are stopped, and wait for every verdict"},
			&cli.BoolFlag{Name: "restart", Usage: "as --start, and restart the running VMs that must change, one at a time"},
			&cli.DurationFlag{Name: "timeout", Value: 10 * time.Minute, Usage: "give a node `DURATION` for its verdict"},
			&cli.BoolFlag{Name: "dry-run", Usage: "print the plan, and change nothing"},
			jsonFlag(),
		},
		Action: runDeploy,
	}
}

func runDeploy(c *cli.Context) error {
	switch err := cmp.Or(wantArgs(c, 1, 1), refuseEmpty(c)); {
	case err != nil:
		return err
	case !c.IsSet("pve"):
		return usagef(c, "--pve is missing: give the URL of a Proxmox host")
	case c.IsSet("pve-ca") && c.IsSet("pve-fingerprint"):
		return usagef(c, "give --pve-ca or --pve-fingerprint, not both")
	case c.Duration("timeout") <= 0:
		return usagef(c, "--timeout must be above 0")
	}
	client, err := pveClient(c)
	if err != nil {
		return err
	}
	catchSignals(c)
	plan, err := deploy.Run(c.Context, deploy.Options{
		Dir: c.Args().First(), Client: client, Image: c.String("image"), Only: c.StringSlice("node"),
		Start: c.Bool("start"), Restart: c.Bool("restart"), Timeout: c.Duration("timeout"), DryRun: c.Bool("dry-run"), Progress: c.App.ErrWriter,
		Planned: func(plan *deploy.Plan) {
			if !c.Bool("json") {
				printPlan(c.App.Writer, plan, c.Bool("start") || c.Bool("restart"))
			}
		},
	})
	if plan != nil && c.Bool("json") {
		return cmp.Or(err, printJSON(c, plan))
	}
	return err
}

func pveClient(c *cli.Context) (_ *pve.Client, err error) {
	access := pve.Access{URL: c.String("pve"), Token: os.Getenv(pve.TokenEnv), Fingerprint: c.String("pve-fingerprint")}
	if c.IsSet("pve-ca") {
		if access.CA, err = os.ReadFile(c.String("pve-ca")); err != nil {
			return nil, fmt.Errorf("cannot %w", err)
		}
	}
	return pve.New(access)
}

func printPlan(w io.Writer, plan *deploy.Plan, start bool) {
	for _, u := range plan.Uploads {
		fmt.Fprintf(w, "upload %s to %s (%s)\n", u.Volume, u.Host, progress.Bytes(u.Size))
	}
	for _, n := range plan.Nodes {
		then := ""
		switch {
		case n.Action == deploy.Wait:
			then = ", which is running; --restart changes it"
		case n.Action == deploy.Change && n.Running:
			then = ", with a restart"
		case start && !n.Running:
			then = ", and start it"
		}
		verb := n.Action
		if verb == deploy.Wait {
			verb = "wait with"
		}
		fmt.Fprintf(w, "%s: %s VM %d on %s%s\n", n.Hostname, verb, n.VMID, status.Printable(n.Host), then)
		for _, key := range slices.Sorted(maps.Keys(n.Set)) {
			fmt.Fprintf(w, "  %s: %s\n", key, status.Printable(cmp.Or(n.Set[key], "(removed)")))
		}
	}
}
