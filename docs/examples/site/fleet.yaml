# Two routers. docs/lab.md has the map, and start.sh boots them.
version: 1
defaults:
  # Without KVM, routerd takes minutes to start this many services.
  confirm_timeout: 5m
nodes:
  - hostname: gateway
    links: [wan, uplink, backup, servers]
    config: gateway/
    report_url: http://10.0.2.100/report
  - hostname: branch
    links: [uplink, backup, office]
    config: branch/
