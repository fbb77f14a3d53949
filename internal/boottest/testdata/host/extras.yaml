# What needs the features bfd and dpi. peer.sh is the other end of wan0.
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
      kind: IPv4StaticAddress
      metadata: {name: wan}
      spec: {interface: wan, address: 192.0.2.1/24}
    - apiVersion: net.routerd.net/v1alpha1
      kind: BGPRouter
      metadata: {name: wan}
      spec: {asn: 64512, routerID: 192.0.2.1}
    - apiVersion: net.routerd.net/v1alpha1
      kind: BGPPeer
      metadata: {name: peer}
      spec: {routerRef: BGPRouter/wan, peerASN: 64513, peers: [192.0.2.2], bfd: BFD/peer}
    - apiVersion: net.routerd.net/v1alpha1
      kind: BFD
      metadata: {name: peer}
      spec: {peer: BGPPeer/peer, interface: Interface/wan, minRx: 2s, minTx: 2s}
    - apiVersion: net.routerd.net/v1alpha1
      kind: TrafficFlowLog
      metadata: {name: flows}
      spec: {enabled: true, path: /var/lib/routerd/traffic-flows.db, source: conntrack, includeApplicationLayer: true}
