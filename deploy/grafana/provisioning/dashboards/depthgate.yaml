apiVersion: 1
providers:
  - name: depthgate
    type: file
    options:
      path: /etc/grafana/dashboards
