groups:
  - name: calibrant
    rules:
      - alert: CalibrantTargetBreached
        expr: max by (dataset, revision) (calibrant_breached) == 1
        labels: {severity: page}
        annotations:
          summary: "Audits show that {{ $labels.dataset }} ({{ $labels.revision }}) misses its target."
      - alert: CalibrantMonitorWarning
        expr: |
          max by (dataset, revision, status) (
            calibrant_monitor_status{status=~"at_risk|drift|unmonitored|not_acting"}
          ) == 1
        for: 15m
        labels: {severity: ticket}
        annotations:
          summary: "The status of {{ $labels.dataset }} ({{ $labels.revision }}) is {{ $labels.status }}."
      - alert: CalibrantReplicaStale
        expr: calibrant_snapshot_staleness_seconds > 30
        for: 1m
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.instance }} cannot reach the database, and sees no refit or breach."
      - alert: CalibrantDecisionsNotRecorded
        expr: sum by (dataset) (rate(calibrant_unrecorded_decisions_total[5m])) > 0
        for: 5m
        labels: {severity: ticket}
        annotations:
          summary: "Decisions for {{ $labels.dataset }} are served but not recorded."
      - alert: CalibrantNothingToActWith
        expr: |
          sum by (dataset) (rate(calibrant_decisions_total{reason=~"no_calibrator|no_threshold"}[30m]))
            / sum by (dataset) (rate(calibrant_decisions_total[30m])) > 0.5
        for: 30m
        labels: {severity: ticket}
        annotations:
          summary: "{{ $labels.dataset }} defers most answers because it has no calibrator or no threshold."
      - alert: CalibrantSlowDecisions
        expr: |
          histogram_quantile(0.99, sum by (le) (rate(
            calibrant_request_duration_seconds_bucket{method="POST", route="/v1/datasets/{name}/decisions"}[5m]
          ))) > 0.05
        for: 10m
        labels: {severity: ticket}
        annotations:
          summary: "One decision in a hundred takes over 50 ms."
      - alert: CalibrantServerErrors
        expr: sum by (instance) (rate(calibrant_request_duration_seconds_count{status=~"5.."}[5m])) > 0
        for: 5m
        labels: {severity: ticket}
        annotations:
          summary: "{{ $labels.instance }} is failing requests."
