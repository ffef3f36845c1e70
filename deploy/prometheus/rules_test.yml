# promtool test rules deploy/prometheus/rules_test.yml
# Each case has a series that must fire beside one, or a moment, that must not.
rule_files: [rules.yml]
evaluation_interval: 1m

tests:
  - name: a worker that stays down fires and one that restarts does not
    interval: 1m
    input_series:
      - {series: 'up{job="wearline",instance="dead"}', values: "1 0x5"}
      - {series: 'up{job="wearline",instance="restarted"}', values: "1 1 1 0 1 1"}
      - {series: 'up{job="other",instance="dead"}', values: "0x6"}
    alert_rule_test:
      - {eval_time: 2m, alertname: WearlineWorkerDown}
      - eval_time: 3m
        alertname: WearlineWorkerDown
        exp_alerts:
          - exp_labels: {severity: critical, job: wearline, instance: dead}
            exp_annotations: {summary: "The worker dead does not answer, so its machines may be unwatched."}

  - name: the last worker leaves service discovery
    interval: 1m
    input_series:
      - {series: 'up{job="wearline",instance="a"}', values: "1x6 stale"}
    alert_rule_test:
      - {eval_time: 6m, alertname: WearlineWorkerMissing}
      - eval_time: 13m
        alertname: WearlineWorkerMissing
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: Prometheus knows of no Wearline worker.}

  - name: a lasting problem is named
    interval: 1m
    input_series:
      - {series: 'wearline_problem{instance="a",subsystem="store"}', values: "1x6"}
      - {series: 'wearline_problem{instance="a",subsystem="source"}', values: "0 0 0 0 1 1 1"}
    alert_rule_test:
      - eval_time: 6m
        alertname: WearlineNotReady
        exp_alerts:
          - exp_labels: {severity: critical, instance: a, subsystem: store}
            exp_annotations: {summary: "The worker a has a problem with its store. /readyz says what."}

  - name: a shared outbox that never empties fires once
    interval: 1m
    input_series:
      - {series: 'wearline_outbox_alerts{instance="a",sink="webhook"}', values: "3x16"}
      - {series: 'wearline_outbox_alerts{instance="b",sink="webhook"}', values: "3x16"}
      - {series: 'wearline_outbox_alerts{instance="a",sink="mqtt"}', values: "3x7 0 3x8"}
    alert_rule_test:
      - eval_time: 16m
        alertname: WearlineOutboxStuck
        exp_alerts:
          - exp_labels: {severity: critical, sink: webhook}
            exp_annotations: {summary: Alerts for webhook have been waiting for 15 minutes.}

  - name: a refused alert fires and a failed attempt does not
    interval: 1m
    input_series:
      - {series: 'wearline_deliveries_total{sink="webhook",outcome="refused"}', values: "0 0 1"}
      - {series: 'wearline_deliveries_total{sink="mqtt",outcome="failed"}', values: "0 1 2"}
    alert_rule_test:
      - eval_time: 2m
        alertname: WearlineAlertRefused
        exp_alerts:
          - exp_labels: {severity: critical, sink: webhook}
            exp_annotations: {summary: "webhook refused an alert, which is kept. The worker's log has the answer."}

  - name: a tenth rejected fires and a hundredth does not
    interval: 1m
    input_series:
      - {series: 'wearline_readings_total{job="untidy",outcome="applied"}', values: "0+90x20"}
      - {series: 'wearline_readings_total{job="untidy",outcome="rejected"}', values: "0+10x20"}
      - {series: 'wearline_readings_total{job="tidy",outcome="applied"}', values: "0+99x20"}
      - {series: 'wearline_readings_total{job="tidy",outcome="rejected"}', values: "0+1x20"}
    alert_rule_test:
      - eval_time: 20m
        alertname: WearlineRejectingInput
        exp_alerts:
          - exp_labels: {severity: warning, job: untidy}
            exp_annotations: {summary: "Over 5% of readings are rejected. `wearline status --rejected` says why."}

  - name: new drops fire for an hour, however long the worker was away, and old ones do not
    interval: 10m
    input_series:
      - {series: 'wearline_broker_dropped_messages_total{instance="old"}', values: "500x30"}
      - {series: 'wearline_broker_dropped_messages_total{instance="new"}', values: "500x17 600x12"}
      - {series: 'wearline_broker_dropped_messages_total{instance="away"}', values: "0 0 stale _x15 2001x12"}
      - {series: 'wearline_broker_dropped_messages_total{instance="unseen"}', values: "_x18 2001x12"}
      - {series: 'wearline_broker_dropped_messages_total{instance="restarted"}', values: "500x17 0x12"}
    alert_rule_test:
      - {eval_time: 170m, alertname: WearlineBrokerDropping}
      - eval_time: 230m
        alertname: WearlineBrokerDropping
        exp_alerts:
          - exp_labels: {severity: warning, instance: new}
            exp_annotations:
              summary: The MQTT broker dropped messages for a client whose queue was full. Raise max_queued_messages.
          - exp_labels: {severity: warning, instance: away}
            exp_annotations:
              summary: The MQTT broker dropped messages for a client whose queue was full. Raise max_queued_messages.
          - exp_labels: {severity: warning, instance: unseen}
            exp_annotations:
              summary: The MQTT broker dropped messages for a client whose queue was full. Raise max_queued_messages.
      - {eval_time: 250m, alertname: WearlineBrokerDropping}

  - name: a warning fires while it lasts
    interval: 1m
    input_series:
      - {series: 'wearline_warning{instance="a",subject="rejections"}', values: "1 1 stale"}
    alert_rule_test:
      - eval_time: 1m
        alertname: WearlineWarning
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, subject: rejections}
            exp_annotations: {summary: "The worker a warns about rejections. `wearline status` says what."}
      - {eval_time: 3m, alertname: WearlineWarning}

  - name: a session lost before the first scrape fires for an hour
    interval: 1m
    input_series:
      - {series: 'wearline_sessions_lost_total{instance="a"}', values: "1x70"}
      - {series: 'process_start_time_seconds{instance="a"}', values: "0x70"}
    alert_rule_test:
      - eval_time: 1m
        alertname: WearlineSessionLost
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: "The broker lost the place of a in the stream, so input may be missing."}
      - {eval_time: 65m, alertname: WearlineSessionLost}

  - name: a growing backlog fires and a shrinking one does not
    interval: 1m
    input_series:
      - {series: 'wearline_consumer_lag_messages{job="growing",partition="0"}', values: "20000+1000x25"}
      - {series: 'wearline_consumer_lag_messages{job="shrinking",partition="0"}', values: "90000-1000x25"}
    alert_rule_test:
      - eval_time: 25m
        alertname: WearlineFallingBehind
        exp_alerts:
          - exp_labels: {severity: warning, job: growing}
            exp_annotations: {summary: "Over 10,000 Kafka records are waiting, and the backlog is not shrinking."}

  - name: a refused model fires and a loaded one does not
    interval: 1m
    input_series:
      - {series: 'wearline_model_reloads_total{instance="a",outcome="refused"}', values: "0 0 1"}
      - {series: 'wearline_model_reloads_total{instance="b",outcome="loaded"}', values: "0 0 1"}
    alert_rule_test:
      - eval_time: 2m
        alertname: WearlineModelRefused
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, outcome: refused}
            exp_annotations: {summary: The worker a refused a new model and kept the old one. Its log says why.}

  - name: failures far above the prediction fire and one unlucky failure does not
    interval: 1m
    input_series:
      - {series: 'wearline_failures_observed_total{component="bearing"}', values: "0 12x70"}
      - {series: 'wearline_failures_predicted_total{component="bearing"}', values: "0 2x70"}
      - {series: 'wearline_failures_observed_total{component="seal"}', values: "0 1x70"}
      - {series: 'wearline_failures_predicted_total{component="seal"}', values: "0 0.05x70"}
    alert_rule_test:
      - eval_time: 70m
        alertname: WearlineModelStale
        exp_alerts:
          - exp_labels: {severity: warning, component: bearing}
            exp_annotations: {summary: bearing fails more often than its model predicts. Train it again on recent data.}
