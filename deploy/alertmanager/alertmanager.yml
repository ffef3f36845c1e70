# Alerts show in Alertmanager's own page. To be notified, fill in the receiver below.
route:
  receiver: maintenance
  # One notice for each alert. Grouped, a part's alert would be repeated whenever another part's changed.
  group_by: ["..."]
  group_wait: 5s
  group_interval: 30s
  repeat_interval: 24h

receivers:
  - name: maintenance
    # email_configs:
    #   - to: maintenance@example.com
    #     from: wearline@example.com
    #     smarthost: mail.example.com:587
    #     auth_username: wearline
    #     auth_password_file: /run/secrets/smtp_password
    #     send_resolved: true
