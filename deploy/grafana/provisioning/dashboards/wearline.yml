apiVersion: 1
providers:
  - name: wearline
    folder: Wearline
    type: file
    options:
      path: /var/lib/grafana/dashboards
