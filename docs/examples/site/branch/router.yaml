# The branch: it hangs on the gateway, and routes an office.
# start.sh fills in the words between at signs.
apiVersion: routerd.net/v1alpha1
kind: Router
metadata: {name: branch}
spec:
  resources:
    # The cards, in the order of `links` in fleet.yaml.
    - apiVersion: net.routerd.net/v1alpha1
      kind: Interface
      metadata: {name: uplink}
      spec: {ifname: ens18, adminUp: true, managed: true}
    - apiVersion: net.routerd.net/v1alpha1
      kind: Interface
      metadata: {name: backup}
      spec: {ifname: ens19, adminUp: true, managed: true}
    - apiVersion: net.routerd.net/v1alpha1
      kind: Interface
      metadata: {name: office}
      spec: {ifname: ens20, adminUp: true, managed: true}
    - apiVersion: net.routerd.net/v1alpha1
      kind: DHCPv4Client
      metadata: {name: uplink-lease}
      spec: {interface: uplink, hostname: branch}
    - apiVersion: net.routerd.net/v1alpha1
      kind: IPv4StaticAddress
      metadata: {name: backup-address}
      spec: {interface: backup, address: 192.168.20.2/24}
    - apiVersion: net.routerd.net/v1alpha1
      kind: IPv4StaticAddress
      metadata: {name: office-address}
      spec: {interface: office, address: 172.16.2.1/24}

    # A tunnel to the gateway, and BGP inside it.
    - apiVersion: net.routerd.net/v1alpha1
      kind: WireGuardInterface
      metadata: {name: wg0}
      spec: {privateKeyFile: /usr/local/etc/routerd/secrets/wg0.key, listenPort: 51820}
    - apiVersion: net.routerd.net/v1alpha1
      kind: IPv4StaticAddress
      metadata: {name: wg0-address}
      spec: {interface: wg0, address: 10.99.0.2/30}
    - apiVersion: net.routerd.net/v1alpha1
      kind: WireGuardPeer
      metadata: {name: gateway}
      spec:
        interface: wg0
        publicKey: "@GATEWAY_PUBLIC_KEY@"
        endpoint: 192.168.10.1:51820
        persistentKeepalive: 10
        allowedIPs: [10.99.0.1/32, 172.16.1.0/24]
    - apiVersion: net.routerd.net/v1alpha1
      kind: BGPRouter
      metadata: {name: site}
      spec:
        asn: 64602
        routerID: 10.99.0.2
        redistribute:
          connected: {allowedPrefixes: [172.16.2.0/24]}
        exportPolicy: {allowedPrefixes: [172.16.2.0/24]}
        importPolicy: {allowedPrefixes: [172.16.1.0/24]}
    - apiVersion: net.routerd.net/v1alpha1
      kind: BGPPeer
      metadata: {name: gateway}
      spec:
        routerRef: BGPRouter/site
        peerASN: 64601
        peers: [10.99.0.1]
        timers: {profile: fast}

    # The branch takes the shared address when the gateway falls silent.
    - apiVersion: net.routerd.net/v1alpha1
      kind: VirtualAddress
      metadata: {name: shared}
      spec:
        interface: backup
        family: ipv4
        address: 192.168.20.254/32
        mode: vrrp
        vrrp: {virtualRouterID: 20, priority: 100, preempt: true, peers: [192.168.20.1]}

    # Only what goes between these two addresses is encrypted, so VRRP is not.
    - apiVersion: net.routerd.net/v1alpha1
      kind: IPv4StaticAddress
      metadata: {name: ipsec-address}
      spec: {interface: backup, address: 192.168.21.2/24}
    - apiVersion: net.routerd.net/v1alpha1
      kind: IPsecConnection
      metadata: {name: gateway}
      spec:
        localAddress: 192.168.20.2
        remoteAddress: 192.168.20.1
        preSharedKey: "@IPSEC_KEY@"
        leftSubnet: 192.168.21.2/32
        rightSubnet: 192.168.21.1/32
