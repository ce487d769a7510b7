apiVersion: 1
providers:
  - name: faultwatch
    type: file
    options:
      path: /etc/grafana/dashboards
