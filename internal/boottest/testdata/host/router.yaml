# Every feature that the default image must serve. peer.sh is the other end of wan0 and lan0.
apiVersion: routerd.net/v1alpha1
kind: Router
metadata: {name: host}
spec:
  resources:
    - apiVersion: net.routerd.net/v1alpha1
      kind: Interface
      metadata: {name: wan}
      spec: {ifname: wan0, adminUp: true, managed: true}
    - apiVersion: net.routerd.net/v1alpha1
      kind: Interface
      metadata: {name: lan}
      spec: {ifname: lan0, adminUp: true, managed: true}
    - apiVersion: net.routerd.net/v1alpha1
      kind: IPv4StaticAddress
      metadata: {name: wan}
      spec: {interface: wan, address: 192.0.2.1/24}
    - apiVersion: net.routerd.net/v1alpha1
      kind: IPv4StaticAddress
      metadata: {name: lan}
      spec: {interface: lan, address: 192.168.30.1/24}
    - apiVersion: net.routerd.net/v1alpha1
      kind: NAT44Rule
      metadata: {name: lan}
      spec: {type: masquerade, egressInterface: wan, sourceRanges: [192.168.30.0/24]}
    - apiVersion: net.routerd.net/v1alpha1
      kind: HealthCheck
      metadata: {name: peer}
      spec: {target: 192.0.2.2, protocol: icmp, interval: 10s}
    - apiVersion: net.routerd.net/v1alpha1
      kind: VirtualAddress
      metadata: {name: vrrp}
      spec:
        interface: lan
        address: 192.168.30.254/32
        family: ipv4
        mode: vrrp
        vrrp: {virtualRouterID: 30, peers: [192.168.30.2]}
    - apiVersion: net.routerd.net/v1alpha1
      kind: VirtualAddress
      metadata: {name: announced}
      spec: {interface: lan, address: 192.168.30.253/32, family: ipv4, mode: static, gratuitousARP: true}
    - apiVersion: system.routerd.net/v1alpha1
      kind: NTPClient
      metadata: {name: time}
      spec: {managed: true, servers: [192.0.2.2]}
    - apiVersion: net.routerd.net/v1alpha1
      kind: IPsecConnection
      metadata: {name: site}
      spec:
        localAddress: 192.0.2.1
        remoteAddress: 192.0.2.2
        preSharedKey: 'a "shared\ key" #}'
        phase2Proposals: [aes256gcm16]
        leftSubnet: 192.0.2.1/32
        rightSubnet: 198.51.100.0/24
    - apiVersion: net.routerd.net/v1alpha1
      kind: IPv4Route
      metadata: {name: site}
      spec: {destination: 198.51.100.0/24, gateway: 192.0.2.2, device: wan0}
    - apiVersion: net.routerd.net/v1alpha1
      kind: PPPoESession
      metadata: {name: isp}
      spec: {interface: wan, ifname: ppp-isp, username: user, password: secret}
    - apiVersion: net.routerd.net/v1alpha1
      kind: WireGuardInterface
      metadata: {name: wg0}
      spec: {privateKeyFile: /var/lib/routerd/wg0.key, listenPort: 51820}
    - apiVersion: net.routerd.net/v1alpha1
      kind: BGPRouter
      metadata: {name: lan}
      spec: {asn: 64512, routerID: 192.168.30.1}
    - apiVersion: net.routerd.net/v1alpha1
      kind: DHCPv4Server
      metadata: {name: lan}
      spec: {interface: lan, addressPool: {start: 192.168.30.100, end: 192.168.30.100}}
    - apiVersion: net.routerd.net/v1alpha1
      kind: DHCPv4ServerLeaseSync
      metadata: {name: lan}
      spec:
        source: {resource: DHCPv4Server/lan}
        interval: 10s
        targets:
          - {name: peer, host: 192.168.30.2, user: root, sshOptions: [-i, /etc/ssh/ssh_host_ed25519_key, -o, StrictHostKeyChecking=no]}
    - apiVersion: net.routerd.net/v1alpha1
      kind: DNSZone
      metadata: {name: home}
      spec: {zone: home.example, dhcpDerived: {sources: [DHCPv4Server/lan], ddns: true}}
    - apiVersion: net.routerd.net/v1alpha1
      kind: DNSResolver
      metadata: {name: lan}
      spec: {listen: [{name: lan, addresses: [192.168.30.1, 127.0.0.1], port: 53, sources: [home]}]}
    - apiVersion: net.routerd.net/v1alpha1
      kind: DNSForwarder
      metadata: {name: home}
      spec: {resolver: DNSResolver/lan, match: [home.example], zoneRefs: [DNSZone/home]}
