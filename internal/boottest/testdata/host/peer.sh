#!/bin/sh
# The other end of router.yaml, in a network namespace of the same guest.
set -eu

links() {
	ip netns add peer
	ip -batch - <<-END
		link add wan0 type veth peer name wan netns peer
		link add lan0 type veth peer name lan netns peer
	END
	# With arp_accept, a gratuitous ARP leaves an entry in the neighbour table.
	ip netns exec peer sysctl -q net.ipv4.conf.lan.arp_accept=1
	ip -n peer -batch - <<-END
		link set lo up
		link set wan up
		link set lan up
		address add 192.0.2.2/24 dev wan
		address add 192.168.30.2/24 dev lan
		address add 198.51.100.1/32 dev lo
	END
}

# daemons runs in the namespace, and hides the files that the node's own daemons use.
daemons() {
	mount -t tmpfs tmpfs /run
	mkdir -p /tmp/peer-state /run/sshd
	mount --bind /tmp/peer-state /var/lib/routerd
	/usr/sbin/sshd -o AuthorizedKeysFile=/etc/ssh/ssh_host_ed25519_key.pub
	chronyd -x -u root 'local stratum 3' allow 'cmdport 0' 'pidfile /run/chronyd.pid'
	echo noauth nopersist >/run/ppp-options
	pppoe-server -k -I wan -L 203.0.113.1 -R 203.0.113.2 -O /run/ppp-options -g "$(echo /usr/lib/pppd/*/rp-pppoe.so)"
	charon-systemd &
	cat >/run/swanctl.conf <<-'END'
		connections { node {
			local_addrs = 192.0.2.2
			local { auth = psk
			}
			remote { auth = psk
			}
			children { net {
				local_ts = 198.51.100.0/24
				esp_proposals = aes256gcm16
		} } } }
		secrets { ike-node { secret = "a \"shared\\ key\" #}"
		} }
	END
	until /usr/sbin/swanctl --load-all --file /run/swanctl.conf; do sleep 1; done
	wait
}

bfd() {
	mount -t tmpfs tmpfs /run/frr
	mount -t tmpfs tmpfs /var/tmp
	chown frr: /run/frr
	/usr/lib/frr/zebra -d -P 0
	/usr/lib/frr/bfdd -d -P 0
	vtysh -c configure -c bfd -c 'peer 192.0.2.1'
	sleep infinity
}

"$1"
