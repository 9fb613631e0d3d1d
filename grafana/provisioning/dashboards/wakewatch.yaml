apiVersion: 1
providers:
  - name: wakewatch
    type: file
    options:
      path: /var/lib/grafana/dashboards
