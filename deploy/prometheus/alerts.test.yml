# promtool test rules alerts.test.yml
# Each case is healthy for 20 minutes and faulty from then on.
rule_files: [alerts.yml]
tests:
  - interval: 1m
    input_series:
      - series: up{instance="gate",job="depthgate"}
        values: 1x20 0x30
    alert_rule_test:
      - {alertname: DepthgateDown, eval_time: 20m, exp_alerts: []}
      - alertname: DepthgateDown
        eval_time: 45m
        exp_alerts:
          - exp_labels: {severity: critical, instance: gate, job: depthgate}
            exp_annotations:
              summary: The daemon at gate does not answer
              runbook: docs/runbook.md#depthgatedown
  - interval: 1m
    input_series:
      - series: depthgate_workers{instance="gate",stage="matching"}
        values: 1x20 0x30
    alert_rule_test:
      - {alertname: DepthgateNoWorker, eval_time: 20m, exp_alerts: []}
      - alertname: DepthgateNoWorker
        eval_time: 45m
        exp_alerts:
          - exp_labels: {severity: critical, instance: gate}
            exp_annotations:
              summary: A stage has no worker, so nobody is recognised
              runbook: docs/runbook.md#depthgatenoworker
  - interval: 1m
    input_series:
      - series: depthgate_sensor_up{instance="gate",sensor="door"}
        values: 1x20 0x30
      - series: depthgate_sensor_up{instance="gate",sensor="frozen"}
        values: 1x50
      - series: depthgate_frames_in_total{instance="gate",sensor="frozen"}
        values: 0+900x20 18005+5x29
    alert_rule_test:
      - {alertname: DepthgateSensorDown, eval_time: 20m, exp_alerts: []}
      - alertname: DepthgateSensorDown
        eval_time: 45m
        exp_alerts:
          - exp_labels: {severity: critical, instance: gate, sensor: door}
            exp_annotations:
              summary: Sensor door delivers no frames
              runbook: docs/runbook.md#depthgatesensordown
          - exp_labels: {severity: critical, instance: gate, sensor: frozen}
            exp_annotations:
              summary: Sensor frozen delivers no frames
              runbook: docs/runbook.md#depthgatesensordown
  - interval: 1m
    input_series:
      - series: depthgate_gallery_up{instance="gate"}
        values: 1x20 0x30
    alert_rule_test:
      - {alertname: DepthgateGalleryUnreadable, eval_time: 20m, exp_alerts: []}
      - alertname: DepthgateGalleryUnreadable
        eval_time: 45m
        exp_alerts:
          - exp_labels: {severity: critical, instance: gate}
            exp_annotations:
              summary: The gallery cannot be read, so removals are not picked up
              runbook: docs/runbook.md#depthgategalleryunreadable
  - interval: 1m
    input_series:
      - series: depthgate_event_log_up{instance="gate"}
        values: 1x20 0x30
    alert_rule_test:
      - {alertname: DepthgateEventLogUnwritable, eval_time: 20m, exp_alerts: []}
      - alertname: DepthgateEventLogUnwritable
        eval_time: 45m
        exp_alerts:
          - exp_labels: {severity: critical, instance: gate}
            exp_annotations:
              summary: The event log cannot be written
              runbook: docs/runbook.md#depthgateeventlogunwritable
  - interval: 1m
    input_series:
      - series: depthgate_output_up{instance="gate",output="mqtt"}
        values: 1x20 0x30
    alert_rule_test:
      - {alertname: DepthgateOutputDown, eval_time: 20m, exp_alerts: []}
      - alertname: DepthgateOutputDown
        eval_time: 45m
        exp_alerts:
          - exp_labels: {severity: critical, instance: gate, output: mqtt}
            exp_annotations:
              summary: Output mqtt takes no records
              runbook: docs/runbook.md#depthgateoutputdown
  - interval: 1m
    input_series:
      - series: depthgate_gallery_people_unusable{instance="gate"}
        values: 0x20 1x30
    alert_rule_test:
      - {alertname: DepthgatePeopleUnusable, eval_time: 20m, exp_alerts: []}
      - alertname: DepthgatePeopleUnusable
        eval_time: 45m
        exp_alerts:
          - exp_labels: {severity: warning, instance: gate}
            exp_annotations:
              summary: Some enrolled people cannot be recognised
              runbook: docs/runbook.md#depthgatepeopleunusable
  - interval: 1m
    input_series:
      - series: depthgate_end_to_end_latency_seconds_bucket{instance="gate",sensor="door",le="0.25"}
        values: 0+100x20 2090+90x30
      - series: depthgate_end_to_end_latency_seconds_bucket{instance="gate",sensor="door",le="0.5"}
        values: 0+100x51
      - series: depthgate_end_to_end_latency_seconds_bucket{instance="gate",sensor="door",le="+Inf"}
        values: 0+100x51
    alert_rule_test:
      - {alertname: DepthgateSlowResults, eval_time: 20m, exp_alerts: []}
      - alertname: DepthgateSlowResults
        eval_time: 45m
        exp_alerts:
          - exp_labels: {severity: warning, instance: gate, sensor: door}
            exp_annotations:
              summary: Results from door are over 250 ms old at p99
              runbook: docs/runbook.md#depthgateslowresults
  - interval: 1m
    input_series:
      - series: depthgate_frames_dropped_total{instance="gate",sensor="door"}
        values: 0+50x20 1080+80x30
      - series: depthgate_frames_in_total{instance="gate",sensor="door"}
        values: 0+100x51
    alert_rule_test:
      - {alertname: DepthgateOverloaded, eval_time: 20m, exp_alerts: []}
      - alertname: DepthgateOverloaded
        eval_time: 45m
        exp_alerts:
          - exp_labels: {severity: warning, instance: gate, sensor: door}
            exp_annotations:
              summary: Over 70% of the frames from door are dropped
              runbook: docs/runbook.md#depthgateoverloaded
  - interval: 1m
    input_series:
      - series: depthgate_frames_failed_total{instance="gate",sensor="door"}
        values: 0x20 10+10x30
      - series: depthgate_frames_in_total{instance="gate",sensor="door"}
        values: 0+100x51
    alert_rule_test:
      - {alertname: DepthgateFramesFailing, eval_time: 20m, exp_alerts: []}
      - alertname: DepthgateFramesFailing
        eval_time: 45m
        exp_alerts:
          - exp_labels: {severity: warning, instance: gate, sensor: door}
            exp_annotations:
              summary: Over 5% of the frames from door end in an error
              runbook: docs/runbook.md#depthgateframesfailing
  - interval: 1m
    input_series:
      - series: depthgate_restarts_total{instance="gate",role="worker"}
        values: 0x20 10+10x30
    alert_rule_test:
      - {alertname: DepthgateRestarting, eval_time: 20m, exp_alerts: []}
      - alertname: DepthgateRestarting
        eval_time: 45m
        exp_alerts:
          - exp_labels: {severity: warning, instance: gate, role: worker}
            exp_annotations:
              summary: A worker keeps being replaced
              runbook: docs/runbook.md#depthgaterestarting
  - interval: 1m
    input_series:
      - series: depthgate_messages_refused_total{instance="gate",socket="sensors"}
        values: 0x20 10+10x30
    alert_rule_test:
      - {alertname: DepthgateMessagesRefused, eval_time: 20m, exp_alerts: []}
      - alertname: DepthgateMessagesRefused
        eval_time: 45m
        exp_alerts:
          - exp_labels: {severity: warning, instance: gate, socket: sensors}
            exp_annotations:
              summary: Messages are refused on the sensors socket
              runbook: docs/runbook.md#depthgatemessagesrefused
  - interval: 1m
    input_series:
      - series: depthgate_connections_refused_total{instance="gate",socket="sensors"}
        values: 0x20 10+10x30
    alert_rule_test:
      - {alertname: DepthgateConnectionsRefused, eval_time: 20m, exp_alerts: []}
      - alertname: DepthgateConnectionsRefused
        eval_time: 45m
        exp_alerts:
          - exp_labels: {severity: warning, instance: gate, socket: sensors}
            exp_annotations:
              summary: Connections are refused on the sensors socket
              runbook: docs/runbook.md#depthgateconnectionsrefused
  - interval: 1m
    input_series:
      - series: depthgate_records_missed_total{instance="gate",reader="subscriber"}
        values: 0x20 10+10x30
    alert_rule_test:
      - {alertname: DepthgateRecordsMissed, eval_time: 20m, exp_alerts: []}
      - alertname: DepthgateRecordsMissed
        eval_time: 45m
        exp_alerts:
          - exp_labels: {severity: warning, instance: gate, reader: subscriber}
            exp_annotations:
              summary: Records were lost to a slow subscriber
              runbook: docs/runbook.md#depthgaterecordsmissed
  - interval: 1m
    input_series:
      - series: depthgate_sensor_blank{instance="gate",sensor="door"}
        values: 0x20 1x800
    alert_rule_test:
      - {alertname: DepthgateSensorBlank, eval_time: 11h, exp_alerts: []}
      - alertname: DepthgateSensorBlank
        eval_time: 13h
        exp_alerts:
          - exp_labels: {severity: warning, instance: gate, sensor: door}
            exp_annotations:
              summary: Sensor door sees nothing
              runbook: docs/runbook.md#depthgatesensorblank
  - interval: 1m
    input_series:
      - series: depthgate_alerts_total{instance="gate",sensor="door",kind="card_paused"}
        values: 0x40 1x10
    alert_rule_test:
      - {alertname: DepthgateRepeatedFailures, eval_time: 20m, exp_alerts: []}
      - alertname: DepthgateRepeatedFailures
        eval_time: 45m
        exp_alerts:
          - exp_labels: {severity: warning, instance: gate, sensor: door, kind: card_paused}
            exp_annotations:
              summary: Attempts keep failing at sensor door
              runbook: docs/runbook.md#depthgaterepeatedfailures
  - interval: 1m
    input_series:
      - series: depthgate_gallery_key_up{instance="gate"}
        values: 1x20 0x30
    alert_rule_test:
      - {alertname: DepthgateKeyMissing, eval_time: 20m, exp_alerts: []}
      - alertname: DepthgateKeyMissing
        eval_time: 45m
        exp_alerts:
          - exp_labels: {severity: critical, instance: gate}
            exp_annotations:
              summary: The gallery's master key is missing or wrong
              runbook: docs/runbook.md#depthgatekeymissing
  # The door falls from 90% to 60% after a day. The quiet one has too few attempts to judge.
  - interval: 5m
    input_series:
      - series: depthgate_attempts_total{instance="gate",sensor="door",result="accepted"}
        values: 0+9x288 2598+6x40
      - series: depthgate_attempts_total{instance="gate",sensor="door",result="refused"}
        values: 0+1x288 292+4x40
      - series: depthgate_attempts_total{instance="gate",sensor="quiet",result="accepted"}
        values: 0x330
      - series: depthgate_attempts_total{instance="gate",sensor="quiet",result="refused"}
        values: 0x310 5x19
    alert_rule_test:
      - {alertname: DepthgateAcceptanceFalling, eval_time: 24h, exp_alerts: []}
      - alertname: DepthgateAcceptanceFalling
        eval_time: 27h
        exp_alerts:
          - exp_labels: {severity: warning, instance: gate, sensor: door}
            exp_annotations:
              summary: Sensor door accepts too few of those who come
              runbook: docs/runbook.md#depthgateacceptancefalling
  - interval: 1m
    input_series:
      - series: depthgate_sensor_scale_error{instance="gate",sensor="door",of="depth"}
        values: 0.03x20 -0.06x30
    alert_rule_test:
      - {alertname: DepthgateSensorOffScale, eval_time: 20m, exp_alerts: []}
      - alertname: DepthgateSensorOffScale
        eval_time: 45m
        exp_alerts:
          - exp_labels: {severity: warning, instance: gate, sensor: door}
            exp_annotations:
              summary: Sensor door measures over 5% too large or too small
              runbook: docs/runbook.md#depthgatesensoroffscale
  - interval: 1m
    input_series:
      - series: depthgate_osdp_link_up{instance="gate",sensor="door",peer="panel"}
        values: 1x20 0x30
    alert_rule_test:
      - {alertname: DepthgateOsdpLinkDown, eval_time: 20m, exp_alerts: []}
      - alertname: DepthgateOsdpLinkDown
        eval_time: 45m
        exp_alerts:
          - exp_labels: {severity: critical, instance: gate, sensor: door, peer: panel}
            exp_annotations:
              summary: Sensor door has no OSDP link to its panel
              runbook: docs/runbook.md#depthgateosdplinkdown
