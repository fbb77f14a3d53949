# Alerts for a job called routerd-fleet that scrapes `routerd-iso serve`. See docs/monitoring.md.
groups:
  - name: routerd-fleet
    rules:
      - alert: RouterSilent
        # The wait lets every node report again after the server itself was down.
        expr: routerd_node_state{state="silent"}
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.node }} has stopped reporting"

      - alert: RouterUnwell
        expr: max without (state) (routerd_node_state{state=~"failed|degraded"})
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.node }} is failed or degraded"

      - alert: RouterRolledBack
        expr: max without (code, severity) (routerd_node_problem{code=~"config_rolled_back|image_rolled_back"})
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.node }} went back on a change"

      - alert: RouterNotUpToDate
        expr: max without (state) (routerd_node_state{state=~"behind|pending|unseen"})
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.node }} has not confirmed what is wanted of it"

      - alert: FleetReportsRefused
        # "replayed" is left out: each node has one after it or the server restarts.
        expr: increase(routerd_fleet_reports_total{outcome!~"accepted|replayed"}[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "Reports are not taken ({{ $labels.outcome }}); see the server's log"

      - alert: FleetManifestUnreadable
        expr: routerd_fleet_manifest_readable == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The server cannot read manifest.json

      - alert: FleetServerDown
        expr: up{job="routerd-fleet"} == 0
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: The fleet's server does not answer, so no router is being watched
