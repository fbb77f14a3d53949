# Two routers. docs/lab.md has the map, and start.sh boots them.
version: 1
nodes:
  - hostname: gateway
    links: [wan, uplink, backup, servers]
    config: gateway/
    report_url: http://10.0.2.100/report
  - hostname: branch
    links: [uplink, backup, office]
    config: branch/
