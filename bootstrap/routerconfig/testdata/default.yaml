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
      kind: IPv4StaticRoute
      metadata:
        name: lan-0-route1
      spec:
        interface: lan-0
        destination: 0.0.0.0/0
        via: 192.0.2.1
    - apiVersion: net.routerd.net/v1alpha1
      kind: IPv6StaticRoute
      metadata:
        name: lan-0-route2
      spec:
        interface: lan-0
        destination: ::/0
        via: fe80::1
