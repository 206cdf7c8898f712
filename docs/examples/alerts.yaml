# Prometheus rules for `memprof watch --listen`. No label has a pid, so the first two rules take it
# as their value.
groups:
  - name: memprof
    rules:
      # memprof has already seen lasting growth and confirmed it, so these need no `for`.
      - alert: RubyMemoryLeak
        expr: memprof_holder_bytes * 0 + ignoring (holder) group_left memprof_process_id
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.holder }} keeps growing in process {{ printf "%.0f" $value }} on {{ $labels.instance }}'
          description: The latest incident in memprof's folder names the line that adds to it.

      - alert: RubyMemoryGrowthWithoutHolder
        expr: memprof_finding_bytes * 0 + ignoring (kind) group_left memprof_process_id
        labels: {severity: info}
        annotations:
          summary: 'Process {{ printf "%.0f" $value }} on {{ $labels.instance }} grew with no holder: {{ $labels.kind }}'
          description: The latest incident in memprof's folder gives the cause.

      # Workers share their group's limit, so this uses what is free, and not one process's RSS.
      - alert: RubyNearMemoryLimit
        expr: min without (process, slot) (memprof_available_bytes / memprof_limit_bytes) < 0.1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: 'Only {{ humanizePercentage $value }} of a memory limit is free on {{ $labels.instance }}'

      # The age leaves out warm-up, and the hour after a worker was replaced.
      - alert: RubyMemoryRunsOutSoon
        expr: |
          min without (process, slot) (
            predict_linear(memprof_available_bytes[1h], 4 * 3600)
            and memprof_process_age_seconds > 5400
          ) < 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: 'At this rate a memory limit on {{ $labels.instance }} is reached within four hours'

      - alert: RubyProcessDied
        expr: increase(memprof_incidents_total{reason="death"}[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: 'A Ruby process died on {{ $labels.instance }}'
          description: Its incident in memprof's folder says how, and what it held at the end.

      - alert: RubyNotWatched
        expr: memprof_unwatched_processes > 0
        for: 1h
        labels: {severity: info}
        annotations:
          summary: '{{ $value }} Ruby processes on {{ $labels.instance }} are not watched: {{ $labels.reason }}'
          description: memprof's output says why, once for each process.
