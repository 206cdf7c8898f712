# For `promtool test rules`: the rules whose windows are too long to wait for.
rule_files: [../../../docs/examples/alerts.yaml]
evaluation_interval: 1m
tests:
  - name: memory that falls steadily runs out, and memory that levels off does not
    interval: 1m
    input_series:
      - {series: 'memprof_available_bytes{instance="leaky",process="puma",slot="0"}', values: 1000-4x240}
      - {series: 'memprof_limit_bytes{instance="leaky",process="puma",slot="0"}', values: 1000x240}
      - {series: 'memprof_process_age_seconds{instance="leaky",process="puma",slot="0"}', values: 0+60x240}
      - {series: 'memprof_available_bytes{instance="warm",process="puma",slot="0"}', values: 1000-20x30 400x210}
      - {series: 'memprof_limit_bytes{instance="warm",process="puma",slot="0"}', values: 1000x240}
      - {series: 'memprof_process_age_seconds{instance="warm",process="puma",slot="0"}', values: 0+60x240}
    alert_rule_test:
      - {alertname: RubyMemoryRunsOutSoon, eval_time: 70m}
      - alertname: RubyMemoryRunsOutSoon
        eval_time: 125m
        exp_alerts:
          - exp_labels: {instance: leaky, severity: warning}
            exp_annotations: {summary: At this rate a memory limit on leaky is reached within four hours}
      - {alertname: RubyNearMemoryLimit, eval_time: 228m}
      - alertname: RubyNearMemoryLimit
        eval_time: 235m
        exp_alerts:
          - exp_labels: {instance: leaky, severity: critical}
            exp_annotations: {summary: Only 6% of a memory limit is free on leaky}

  - name: a death, a finding and a process that is not watched
    interval: 1m
    input_series:
      - {series: 'memprof_incidents_total{instance="a",reason="death"}', values: 0x10 1x60}
      - {series: 'memprof_incidents_total{instance="a",reason="spike"}', values: 0+1x70}
      - {series: 'memprof_unwatched_processes{instance="a",reason="failed"}', values: 2x70}
      - {series: 'memprof_finding_bytes{instance="a",kind="native",process="puma",slot="0"}', values: 9000000x70}
      - {series: 'memprof_process_id{instance="a",process="puma",slot="0"}', values: 4194000x70}
    alert_rule_test:
      - {alertname: RubyProcessDied, eval_time: 9m}
      - alertname: RubyProcessDied
        eval_time: 12m
        exp_alerts:
          - exp_labels: {instance: a, reason: death, severity: warning}
            exp_annotations:
              summary: A Ruby process died on a
              description: Its incident in memprof's folder says how, and what it held at the end.
      - {alertname: RubyProcessDied, eval_time: 30m}
      - alertname: RubyMemoryGrowthWithoutHolder
        eval_time: 1m
        exp_alerts:
          - exp_labels: {instance: a, kind: native, process: puma, slot: "0", severity: info}
            exp_annotations:
              summary: 'Process 4194000 on a grew with no holder: native'
              description: The latest incident in memprof's folder gives the cause.
      - alertname: RubyNotWatched
        eval_time: 65m
        exp_alerts:
          - exp_labels: {instance: a, reason: failed, severity: info}
            exp_annotations:
              summary: '2 Ruby processes on a are not watched: failed'
              description: memprof's output says why, once for each process.
