package fetch

import (
	"context"
	"net"
	"net/netip"
	"sync/atomic"
)

// dialer makes the connections of one attempt, redirects included.
type dialer struct {
	dial        func(ctx context.Context, network, address string) (net.Conn, error)
	privateOnly bool
	// localAddr is our end of the first connection.
	localAddr atomic.Pointer[netip.Addr]
}

// connect judges the peer of the connection itself, since a name can resolve
// differently each time. A literal address is refused without connecting.
func (d *dialer) connect(ctx context.Context, network, address string) (net.Conn, error) {
	if peer := addrOf(address); peer.IsValid() && d.privateOnly && !isPrivate(peer) {
		return nil, needsDigest(peer)
	}
	dial := d.dial
	if dial == nil {
		dial = new(net.Dialer).DialContext
	}
	conn, err := dial(ctx, network, address)
	if err != nil {
		return nil, err
	}
	if peer := addrOf(conn.RemoteAddr().String()); d.privateOnly && !isPrivate(peer) {
		_ = conn.Close()
		return nil, needsDigest(peer)
	}
	local := addrOf(conn.LocalAddr().String())
	d.localAddr.CompareAndSwap(nil, &local)
	return conn, nil
}

func addrOf(hostPort string) netip.Addr {
	parsed, _ := netip.ParseAddrPort(hostPort)
	return parsed.Addr().Unmap()
}

func isPrivate(addr netip.Addr) bool {
	return addr.IsLoopback() || addr.IsPrivate() || addr.IsLinkLocalUnicast()
}
