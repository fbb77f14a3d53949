package main

import (
	"cmp"
	"errors"
	"fmt"
	"net"

	"github.com/urfave/cli/v2"

	"github.com/routerd-iso/routerd-iso/internal/server"
)

func serveCommand() *cli.Command {
	return &cli.Command{
		Name:      "serve",
		Usage:     "serve a fleet's www/, take its nodes' reports, and show them",
		ArgsUsage: "DIR",
		Description: `DIR is the folder that fleet wrote, and may be written again while this runs. Nodes get
www/ and post to /report on --listen. The page, /api/nodes and /metrics are on --admin,
which has no login.

   routerd-iso serve out
   routerd-iso serve out --listen :443 --tls-cert fullchain.pem --tls-key privkey.pem`,
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "listen", Value: ":8080", Usage: "answer the nodes at `ADDR`"},
			&cli.StringFlag{Name: "admin", Value: "127.0.0.1:8081", Usage: "show the page and the metrics at `ADDR`"},
			&cli.StringFlag{Name: "tls-cert", Usage: "speak HTTPS on --listen, with the certificate chain in `FILE`", TakesFile: true},
			&cli.StringFlag{Name: "tls-key", Usage: "the certificate's private key is in `FILE`", TakesFile: true},
			databaseFlag(),
		},
		Action: runServe,
	}
}

func databaseFlag() cli.Flag {
	return &cli.StringFlag{Name: "db", Usage: "the reports are in the SQLite `FILE`", DefaultText: "DIR/reports.db", TakesFile: true}
}

func runServe(c *cli.Context) error {
	if err := cmp.Or(wantArgs(c, 1, 1), refuseEmpty(c)); err != nil {
		return err
	}
	if c.IsSet("tls-cert") != c.IsSet("tls-key") {
		return usagef(c, "--tls-cert and --tls-key go together")
	}
	public, err := listen(c, "listen")
	if err != nil {
		return err
	}
	defer public.Close()
	admin, err := listen(c, "admin")
	if err != nil {
		return err
	}
	defer admin.Close()
	s, err := server.Open(server.Options{
		Dir: c.Args().First(), Database: c.String("db"), CertFile: c.String("tls-cert"), KeyFile: c.String("tls-key"), Log: c.App.ErrWriter,
	})
	if err != nil {
		return err
	}
	catchSignals(c)
	announce(c, public, admin)
	return errors.Join(s.Serve(c.Context, public, admin), s.Close())
}

func listen(c *cli.Context, flag string) (net.Listener, error) {
	address := c.String(flag)
	if _, _, err := net.SplitHostPort(address); err != nil {
		return nil, usagef(c, "--%s %q is not HOST:PORT or :PORT", flag, address)
	}
	listener, err := new(net.ListenConfig).Listen(c.Context, "tcp", address)
	if failure, ok := errors.AsType[*net.OpError](err); ok {
		err = fmt.Errorf("cannot listen at %s (--%s): %w", address, flag, failure.Err)
	}
	return listener, err
}

func announce(c *cli.Context, public, admin net.Listener) {
	scheme := "http"
	if c.IsSet("tls-cert") {
		scheme = "https"
	}
	fmt.Fprintf(c.App.ErrWriter, "nodes: %s://%s/\nadmin: http://%s/\n", scheme, public.Addr(), admin.Addr())
	if !admin.Addr().(*net.TCPAddr).IP.IsLoopback() {
		fmt.Fprintln(c.App.ErrWriter, "warning: --admin has no login, and other hosts can reach it")
	}
}
