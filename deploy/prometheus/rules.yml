# These watch the worker. Alerts about parts come from the worker itself, which keeps their state.
groups:
  - name: wearline
    rules:
      - alert: WearlineWorkerDown
        expr: up{job=~"wearline.*"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "The worker {{ $labels.instance }} does not answer, so its machines may be unwatched."

      - alert: WearlineWorkerMissing
        expr: absent(up{job=~"wearline.*"})
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Prometheus knows of no Wearline worker.

      - alert: WearlineNotReady
        expr: wearline_problem == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The worker {{ $labels.instance }} has a problem with its {{ $labels.subsystem }}. /readyz says what."

      - alert: WearlineOutboxStuck
        expr: max by (job, sink) (wearline_outbox_alerts) > 0
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: "Alerts for {{ $labels.sink }} have been waiting for 15 minutes."

      - alert: WearlineAlertRefused
        expr: sum by (job, sink) (increase(wearline_deliveries_total{outcome="refused"}[2h])) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.sink }} refused an alert, which is kept. The worker's log has the answer."

      - alert: WearlineRejectingInput
        expr: >
          sum by (job) (rate(wearline_readings_total{outcome="rejected"}[1h]))
          / sum by (job) (rate(wearline_readings_total[1h])) > 0.05
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Over 5% of readings are rejected. `wearline status --rejected` says why.

      - alert: WearlineWarning
        expr: wearline_warning == 1
        labels: {severity: warning}
        annotations:
          summary: "The worker {{ $labels.instance }} warns about {{ $labels.subject }}. `wearline status` says what."

      # Most drops happen while the worker is away, and increase() cannot see across that gap. So compare the
      # count with the last one from over an hour ago, or with 0 if there is none.
      - alert: WearlineBrokerDropping
        expr: >
          (wearline_broker_dropped_messages_total > 0)
          != (last_over_time(wearline_broker_dropped_messages_total[14d] offset 1h)
              or 0 * wearline_broker_dropped_messages_total)
        labels: {severity: warning}
        annotations:
          summary: The MQTT broker dropped messages for a client whose queue was full. Raise max_queued_messages.

      # A session is often found lost as the worker starts, before the first scrape, where increase() is blind.
      - alert: WearlineSessionLost
        expr: >
          increase(wearline_sessions_lost_total[1h]) > 0
          or (wearline_sessions_lost_total > 0 and time() - process_start_time_seconds < 3600)
        labels: {severity: warning}
        annotations:
          summary: "The broker lost the place of {{ $labels.instance }} in the stream, so input may be missing."

      - alert: WearlineFallingBehind
        expr: >
          sum by (job) (wearline_consumer_lag_messages) > 10000
          and sum by (job) (wearline_consumer_lag_messages) >= sum by (job) (wearline_consumer_lag_messages offset 10m)
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Over 10,000 Kafka records are waiting, and the backlog is not shrinking.

      - alert: WearlineModelRefused
        expr: increase(wearline_model_reloads_total{outcome="refused"}[1h]) > 0
        labels: {severity: warning}
        annotations:
          summary: "The worker {{ $labels.instance }} refused a new model and kept the old one. Its log says why."

  - name: wearline-model
    interval: 1m
    rules:
      # Fourteen days fit Prometheus's default retention. With few failures, keep more and widen both windows.
      - record: component:wearline_failures_observed:increase14d
        expr: sum by (job, component) (increase(wearline_failures_observed_total[14d]))

      - record: component:wearline_failures_predicted:increase14d
        expr: sum by (job, component) (increase(wearline_failures_predicted_total[14d]))

      # A sound model's count is close to Poisson: this is three standard deviations, and one more for small counts.
      - alert: WearlineModelStale
        expr: >
          component:wearline_failures_observed:increase14d
          > component:wearline_failures_predicted:increase14d
          + 3 * sqrt(component:wearline_failures_predicted:increase14d) + 1
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.component }} fails more often than its model predicts. Train it again on recent data."
