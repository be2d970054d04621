name: depthgate

x-confined: &confined
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  depthgate:
    <<: *confined
    build:
      context: ../..
      dockerfile: deploy/docker/Dockerfile
    image: depthgate:0.2.0
    command: [run, --quiet]
    init: true
    read_only: true
    tmpfs: [/tmp]
    volumes:
      - ./config.toml:/etc/depthgate/config.toml:ro
      - gallery:/var/lib/depthgate
      - keys:/var/lib/depthgate-key
      - cache:/var/cache/depthgate
    ports:
      - "127.0.0.1:8478:8478"  # the console; it has no TLS here, so keep it on loopback
      # - "9480-9482:9480-9482"  # for other hosts, with network.listen set

  prometheus:
    <<: *confined
    image: prom/prometheus:v2.53.0
    volumes:
      - ../prometheus:/etc/prometheus:ro
      - prometheus:/prometheus
    ports: ["127.0.0.1:9090:9090"]

  grafana:
    <<: *confined
    image: grafana/grafana:11.1.0
    entrypoint:  # without GRAFANA_PASSWORD, the admin gets a random password, and never Grafana's usual one
      - sh
      - -ec
      - |
        file="$$GF_PATHS_DATA/admin-password"
        if [ -z "$$GF_SECURITY_ADMIN_PASSWORD" ]; then
          [ -s "$$file" ] || (umask 077; head -c 18 /dev/urandom | base64 > "$$file")
          GF_SECURITY_ADMIN_PASSWORD=$$(cat "$$file")
        fi
        exec /run.sh
    environment:
      GF_PATHS_DATA: /var/lib/grafana
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:-}
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/depthgate.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
      GF_NEWS_NEWS_FEED_ENABLED: "false"
    volumes:
      - ../grafana/provisioning:/etc/grafana/provisioning:ro
      - ../grafana/dashboards:/etc/grafana/dashboards:ro
      - grafana:/var/lib/grafana
    ports: ["127.0.0.1:3000:3000"]

volumes:
  gallery:
  keys:
  cache:
  prometheus:
  grafana:
