# The gateway: the site's way out, and its DHCP and DNS server.
# start.sh fills in the words between at signs.
apiVersion: routerd.net/v1alpha1
kind: Router
metadata: {name: gateway}
spec:
  resources:
    # The cards, in the order of `links` in fleet.yaml.
    - apiVersion: net.routerd.net/v1alpha1
      kind: Interface
      metadata: {name: wan}
      spec: {ifname: ens18, adminUp: true, managed: true}
    - apiVersion: net.routerd.net/v1alpha1
      kind: Interface
      metadata: {name: uplink}
      spec: {ifname: ens19, adminUp: true, managed: true}
    - apiVersion: net.routerd.net/v1alpha1
      kind: Interface
      metadata: {name: backup}
      spec: {ifname: ens20, adminUp: true, managed: true}
    - apiVersion: net.routerd.net/v1alpha1
      kind: Interface
      metadata: {name: servers}
      spec: {ifname: ens21, adminUp: true, managed: true}
    - apiVersion: net.routerd.net/v1alpha1
      kind: DHCPv4Client
      metadata: {name: wan-lease}
      spec: {interface: wan}
    - apiVersion: net.routerd.net/v1alpha1
      kind: IPv4StaticAddress
      metadata: {name: uplink-address}
      spec: {interface: uplink, address: 192.168.10.1/24}
    - apiVersion: net.routerd.net/v1alpha1
      kind: IPv4StaticAddress
      metadata: {name: backup-address}
      spec: {interface: backup, address: 192.168.20.1/24}
    - apiVersion: net.routerd.net/v1alpha1
      kind: IPv4StaticAddress
      metadata: {name: servers-address}
      spec: {interface: servers, address: 172.16.1.1/24}

    # Whoever takes a lease gets a name in site.example.
    - apiVersion: net.routerd.net/v1alpha1
      kind: DHCPv4Server
      metadata: {name: leases}
      spec:
        interface: uplink
        addressPool: {start: 192.168.10.100, end: 192.168.10.149, leaseTime: 1h}
        gateway: 192.168.10.1
        # This holds leases back until routerd has started. It would miss an earlier one's name.
        dnsServerFrom: [{resource: DNSResolver/site, field: listenAddresses}]
        domain: site.example
    - apiVersion: net.routerd.net/v1alpha1
      kind: DNSZone
      metadata: {name: site}
      spec:
        zone: site.example
        records: [{hostname: gateway, ipv4: 192.168.10.1}]
        dhcpDerived:
          sources: [DHCPv4Server/leases]
          ddns: true
          ttl: 30
          # The resolver reads the leases that are older than itself from here.
          leaseFile: /var/lib/routerd/dnsmasq/dnsmasq.leases
    - apiVersion: net.routerd.net/v1alpha1
      kind: DNSResolver
      metadata: {name: site}
      spec: {listen: [{name: uplink, addresses: [192.168.10.1], port: 53, sources: [site-names]}]}
    - apiVersion: net.routerd.net/v1alpha1
      kind: DNSForwarder
      metadata: {name: site-names}
      spec: {resolver: DNSResolver/site, match: [site.example], zoneRefs: [DNSZone/site]}

    # The inside may go out, but not with ping. The outside may not come in.
    - apiVersion: net.routerd.net/v1alpha1
      kind: NAT44Rule
      metadata: {name: way-out}
      spec: {type: masquerade, egressInterface: wan, sourceRanges: [192.168.10.0/24]}
    - apiVersion: firewall.routerd.net/v1alpha1
      kind: FirewallZone
      metadata: {name: outside}
      spec: {role: untrust, interfaces: [wan]}
    - apiVersion: firewall.routerd.net/v1alpha1
      kind: FirewallZone
      metadata: {name: inside}
      spec: {role: trust, interfaces: [uplink, backup, servers, wg0]}
    - apiVersion: firewall.routerd.net/v1alpha1
      kind: FirewallPolicy
      metadata: {name: site}
      spec: {sameRoleAccept: true}
    - apiVersion: firewall.routerd.net/v1alpha1
      kind: FirewallRule
      metadata: {name: no-ping-out}
      spec: {fromZone: inside, toZone: outside, protocol: icmp, action: drop}

    # A tunnel that the branch opens, and BGP inside it.
    - apiVersion: net.routerd.net/v1alpha1
      kind: WireGuardInterface
      metadata: {name: wg0}
      spec: {privateKeyFile: /usr/local/etc/routerd/secrets/wg0.key, listenPort: 51820}
    - apiVersion: net.routerd.net/v1alpha1
      kind: IPv4StaticAddress
      metadata: {name: wg0-address}
      spec: {interface: wg0, address: 10.99.0.1/30}
    - apiVersion: net.routerd.net/v1alpha1
      kind: WireGuardPeer
      metadata: {name: branch}
      spec:
        interface: wg0
        publicKey: "@BRANCH_PUBLIC_KEY@"
        allowedIPs: [10.99.0.2/32, 172.16.2.0/24]
    - apiVersion: net.routerd.net/v1alpha1
      kind: BGPRouter
      metadata: {name: site}
      spec:
        asn: 64601
        routerID: 10.99.0.1
        redistribute:
          connected: {allowedPrefixes: [172.16.1.0/24]}
        exportPolicy: {allowedPrefixes: [172.16.1.0/24]}
        importPolicy: {allowedPrefixes: [172.16.2.0/24]}
    - apiVersion: net.routerd.net/v1alpha1
      kind: BGPPeer
      metadata: {name: branch}
      spec:
        routerRef: BGPRouter/site
        peerASN: 64602
        peers: [10.99.0.2]
        timers: {profile: fast}

    # The gateway holds the shared address while it can.
    - apiVersion: net.routerd.net/v1alpha1
      kind: VirtualAddress
      metadata: {name: shared}
      spec:
        interface: backup
        family: ipv4
        address: 192.168.20.254/32
        mode: vrrp
        vrrp: {virtualRouterID: 20, priority: 150, preempt: true, peers: [192.168.20.2]}

    # Only what goes between these two addresses is encrypted, so VRRP is not.
    - apiVersion: net.routerd.net/v1alpha1
      kind: IPv4StaticAddress
      metadata: {name: ipsec-address}
      spec: {interface: backup, address: 192.168.21.1/24}
    - apiVersion: net.routerd.net/v1alpha1
      kind: IPsecConnection
      metadata: {name: branch}
      spec:
        localAddress: 192.168.20.1
        remoteAddress: 192.168.20.2
        preSharedKey: "@IPSEC_KEY@"
        leftSubnet: 192.168.21.1/32
        rightSubnet: 192.168.21.2/32
