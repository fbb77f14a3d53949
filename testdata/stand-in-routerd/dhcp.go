package main

import (
	"context"
	"errors"
	"net"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/insomniacslk/dhcp/dhcpv4"
	"github.com/insomniacslk/dhcp/dhcpv4/nclient4"
)

// dhcpClient stands for one of routerd's helper daemons.
type dhcpClient struct {
	link    string
	stop    context.CancelFunc
	stopped bool
	lease   atomic.Pointer[dhcpv4.DHCPv4]
}

// superviseClients starts the clients that are new. It never starts a stopped one again.
func (r *router) superviseClients(c *config) {
	wanted := map[id]*dhcpClient{}
	for _, res := range c.of("DHCPv4Client") {
		if client := r.clients[res.id]; client != nil && client.link == c.ifname(res) {
			wanted[res.id] = client
			delete(r.clients, res.id)
		} else {
			wanted[res.id] = startClient(c.ifname(res), r.nudge)
		}
	}
	r.stopClients()
	r.clients = wanted
}

func (r *router) stopClients() {
	for _, client := range r.clients {
		client.stop()
		client.stopped = true
	}
}

func startClient(link string, changed func()) *dhcpClient {
	ctx, stop := context.WithCancel(context.Background())
	client := &dhcpClient{link: link, stop: stop}
	go func() {
		for ctx.Err() == nil {
			pause := time.Second
			if ack, err := askForLease(ctx, link); err == nil {
				client.lease.Store(ack)
				changed()
				pause = ack.IPAddressLeaseTime(time.Hour) / 2
			}
			time.Sleep(pause)
		}
	}()
	return client
}

func askForLease(ctx context.Context, link string) (*dhcpv4.DHCPv4, error) {
	client, err := nclient4.New(link, nclient4.WithTimeout(3*time.Second), nclient4.WithRetry(1))
	if err != nil {
		return nil, err
	}
	defer client.Close()
	lease, err := client.Request(ctx)
	if err != nil {
		return nil, err
	}
	return lease.ACK, nil
}

// takeLease leaves the row as it was when the client does not answer.
func (r *router) takeLease(_ *config, res resource) (err error) {
	client := r.clients[res.id]
	if client == nil || client.stopped || !linkExists(client.link) {
		return errors.New("the DHCP client does not answer: connection refused")
	}
	s := state{Phase: "Acquiring"}
	if ack := client.lease.Load(); ack != nil {
		s.Phase = "Bound"
		if err = useLease(ack, client.link, res.spec); err != nil {
			s = state{Phase: "Error", Reason: "ApplyFailed"}
		}
	}
	r.db.put(row{ID: res.id, State: s})
	return err
}

func useLease(ack *dhcpv4.DHCPv4, link string, s spec) error {
	address := net.IPNet{IP: ack.YourIPAddr, Mask: ack.SubnetMask()}
	err := run("ip", "-4", "address", "replace", address.String(), "dev", link)
	if gateways := ack.Router(); len(gateways) > 0 && onByDefault(s.UseRoutes) {
		err = errors.Join(err, run("ip", "-4", "route", "replace", "default", "via", gateways[0].String(), "dev", link, "metric", strconv.Itoa(s.RouteMetric)))
	}
	if servers := ack.DNS(); len(servers) > 0 && onByDefault(s.UseDNS) {
		err = errors.Join(err, run("resolvectl", "dns", link, servers[0].String()))
	}
	return err
}

func onByDefault(setting *bool) bool { return setting == nil || *setting }
