global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - rules.yml

alerting:
  alertmanagers:
    - static_configs:
        - targets: ["alertmanager:9093"]

scrape_configs:
  # One job for each fleet, with a name that starts with "wearline", and one target for each of its workers.
  - job_name: wearline
    authorization:
      credentials_file: /run/secrets/wearline_token
    static_configs:
      - targets: ["worker:8470"]
