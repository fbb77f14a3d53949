package explain

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/routerd-iso/routerd-iso/builder/vm"
)

// serve gives the node the network of a guest under "run --serve": the folder at vm.ServerURL, and nothing else.
func (n *node) serve(ctx context.Context, dir string) error {
	handler, err := vm.Folder(dir)
	if err != nil {
		return err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	server := &http.Server{Handler: handler, ReadHeaderTimeout: time.Minute}
	n.opened = append(n.opened, server)
	go func() { _ = server.Serve(listener) }() // It ends when the node is closed.
	n.places.Client.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
		if "http://"+strings.TrimSuffix(address, ":80") != vm.ServerURL {
			return nil, fmt.Errorf("with --serve only %s can be reached", vm.ServerURL)
		}
		return new(net.Dialer).DialContext(ctx, network, listener.Addr().String())
	}
	return nil
}
