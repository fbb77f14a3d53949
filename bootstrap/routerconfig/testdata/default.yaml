# Written by routerd-bootstrap. It only keeps this node reachable.
apiVersion: routerd.net/v1alpha1
kind: Router
metadata:
  name: "0123"
spec:
  resources:
    - apiVersion: net.routerd.net/v1alpha1
      kind: Interface
      metadata:
        name: ens18
      spec:
        ifname: ens18
        adminUp: true
        managed: true
    - apiVersion: net.routerd.net/v1alpha1
      kind: DHCPv4Client
      metadata:
        name: ens18-dhcpv4
      spec:
        interface: ens18
        routeMetric: 1024
    - apiVersion: net.routerd.net/v1alpha1
      kind: Interface
      metadata:
        name: lan-0
      spec:
        ifname: Lan.0
        adminUp: true
        managed: true
    - apiVersion: net.routerd.net/v1alpha1
      kind: IPv4StaticAddress
      metadata:
        name: lan-0-address1
      spec:
        interface: lan-0
        address: 192.0.2.8/24
    - apiVersion: net.routerd.net/v1alpha1
      kind: IPv4Route
      metadata:
        name: lan-0-route1
      spec:
        destination: 0.0.0.0/0
        gateway: 192.0.2.1
        device: Lan.0
