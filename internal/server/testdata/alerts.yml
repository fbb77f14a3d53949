# For `promtool test rules`: each example alert fires for what it should, and for nothing else.
rule_files: [../../../docs/examples/prometheus-alerts.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'routerd_node_state{node="well",state="ok"}', values: 1x70}
      - {series: 'routerd_node_state{node="quiet",state="silent"}', values: 1x70}
      - {series: 'routerd_node_state{node="late",state="behind"}', values: 1x70}
      - {series: 'routerd_node_state{node="worse",state="degraded"}', values: 1 1 stale}
      - {series: 'routerd_node_state{node="worse",state="failed"}', values: _ _ 1x68}
      - {series: 'routerd_node_problem{node="worse",code="config_rolled_back",severity="error"}', values: 1x70}
      - {series: 'routerd_node_problem{node="well",code="link_unaddressed",severity="warning"}', values: 1x70}
      - {series: 'routerd_fleet_reports_total{outcome="replayed"}', values: 0+1x70}
      - {series: 'routerd_fleet_reports_total{outcome="forged"}', values: 0+1x70}
      - {series: 'routerd_fleet_reports_total{outcome="cut"}', values: 3x70}
      - {series: routerd_fleet_manifest_readable, values: 0x70}
      - {series: 'up{job="routerd-fleet"}', values: 0x70}
    promql_expr_test:
      - expr: count by (alertname, node, outcome) (ALERTS{alertstate="firing"})
        eval_time: 3m
        exp_samples:
          - {labels: '{alertname="RouterSilent",node="quiet"}', value: 1}
          - {labels: '{alertname="RouterUnwell",node="worse"}', value: 1}
          - {labels: '{alertname="RouterRolledBack",node="worse"}', value: 1}
          - {labels: '{alertname="FleetReportsRefused",outcome="forged"}', value: 1}
          - {labels: '{alertname="FleetServerDown"}', value: 1}
    alert_rule_test:
      - alertname: RouterNotUpToDate
        eval_time: 61m
        exp_alerts:
          - exp_labels: {node: late, severity: warning}
            exp_annotations: {summary: late has not confirmed what is wanted of it}
      - alertname: FleetManifestUnreadable
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: The server cannot read manifest.json}
