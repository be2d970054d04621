groups:
  - name: depthgate
    rules:
      - alert: DepthgateDown
        expr: up{job="depthgate"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The daemon at {{ $labels.instance }} does not answer
          runbook: docs/runbook.md#depthgatedown
      - alert: DepthgateNoWorker
        expr: min by (instance) (depthgate_workers) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: A stage has no worker, so nobody is recognised
          runbook: docs/runbook.md#depthgatenoworker
      - alert: DepthgateSensorDown
        # A frozen camera gives one frame at each restart, so sensor_up alone would keep resetting the alert.
        expr: depthgate_sensor_up == 0 or rate(depthgate_frames_in_total[3m]) < 0.3
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Sensor {{ $labels.sensor }} delivers no frames
          runbook: docs/runbook.md#depthgatesensordown
      - alert: DepthgateSensorBlank
        expr: depthgate_sensor_blank == 1
        for: 12h
        labels: {severity: warning}
        annotations:
          summary: Sensor {{ $labels.sensor }} sees nothing
          runbook: docs/runbook.md#depthgatesensorblank
      - alert: DepthgateAcceptanceFalling
        expr: |
          sum without (result) (increase(depthgate_attempts_total{result="accepted"}[2h]))
            / sum without (result) (increase(depthgate_attempts_total[2h]))
          < clamp_min(
            sum without (result) (increase(depthgate_attempts_total{result="accepted"}[7d]))
              / sum without (result) (increase(depthgate_attempts_total[7d])) - 0.2, 0.5)
          and sum without (result) (increase(depthgate_attempts_total[2h])) >= 20
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Sensor {{ $labels.sensor }} accepts too few of those who come
          runbook: docs/runbook.md#depthgateacceptancefalling
      - alert: DepthgateSensorOffScale
        expr: max without (of) (abs(depthgate_sensor_scale_error)) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Sensor {{ $labels.sensor }} measures over 5% too large or too small
          runbook: docs/runbook.md#depthgatesensoroffscale
      - alert: DepthgateOsdpLinkDown
        expr: depthgate_osdp_link_up == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Sensor {{ $labels.sensor }} has no OSDP link to its {{ $labels.peer }}
          runbook: docs/runbook.md#depthgateosdplinkdown
      - alert: DepthgateRepeatedFailures
        expr: increase(depthgate_alerts_total{kind=~"sensor_slowed|card_paused"}[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: Attempts keep failing at sensor {{ $labels.sensor }}
          runbook: docs/runbook.md#depthgaterepeatedfailures
      - alert: DepthgateGalleryUnreadable
        expr: depthgate_gallery_up == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The gallery cannot be read, so removals are not picked up
          runbook: docs/runbook.md#depthgategalleryunreadable
      - alert: DepthgateKeyMissing
        expr: depthgate_gallery_key_up == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The gallery's master key is missing or wrong
          runbook: docs/runbook.md#depthgatekeymissing
      - alert: DepthgateEventLogUnwritable
        expr: depthgate_event_log_up == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The event log cannot be written
          runbook: docs/runbook.md#depthgateeventlogunwritable
      - alert: DepthgateOutputDown
        expr: depthgate_output_up == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Output {{ $labels.output }} takes no records
          runbook: docs/runbook.md#depthgateoutputdown
      - alert: DepthgatePeopleUnusable
        expr: depthgate_gallery_people_unusable > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Some enrolled people cannot be recognised
          runbook: docs/runbook.md#depthgatepeopleunusable
      - alert: DepthgateSlowResults
        expr: histogram_quantile(0.99, rate(depthgate_end_to_end_latency_seconds_bucket[5m])) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Results from {{ $labels.sensor }} are over 250 ms old at p99
          runbook: docs/runbook.md#depthgateslowresults
      - alert: DepthgateOverloaded
        expr: rate(depthgate_frames_dropped_total[5m]) / rate(depthgate_frames_in_total[5m]) > 0.7
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Over 70% of the frames from {{ $labels.sensor }} are dropped
          runbook: docs/runbook.md#depthgateoverloaded
      - alert: DepthgateFramesFailing
        expr: rate(depthgate_frames_failed_total[5m]) / rate(depthgate_frames_in_total[5m]) > 0.05
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Over 5% of the frames from {{ $labels.sensor }} end in an error
          runbook: docs/runbook.md#depthgateframesfailing
      - alert: DepthgateRestarting
        expr: increase(depthgate_restarts_total[15m]) > 3
        labels: {severity: warning}
        annotations:
          summary: A {{ $labels.role }} keeps being replaced
          runbook: docs/runbook.md#depthgaterestarting
      - alert: DepthgateMessagesRefused
        expr: increase(depthgate_messages_refused_total[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: Messages are refused on the {{ $labels.socket }} socket
          runbook: docs/runbook.md#depthgatemessagesrefused
      - alert: DepthgateConnectionsRefused
        expr: increase(depthgate_connections_refused_total[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: Connections are refused on the {{ $labels.socket }} socket
          runbook: docs/runbook.md#depthgateconnectionsrefused
      - alert: DepthgateRecordsMissed
        expr: increase(depthgate_records_missed_total[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: Records were lost to a slow {{ $labels.reader }}
          runbook: docs/runbook.md#depthgaterecordsmissed
