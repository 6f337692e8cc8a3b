# Prometheus rules. They take each Weir job to have a "job" label of its own.
groups:
  - name: weir
    rules:
      - alert: WeirHasNoLeader
        expr: max_over_time((max by (job) (weir_leader))[1d:1m]) unless max by (job) (weir_leader) == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "No driver is running {{ $labels.job }}."
      - alert: WeirIsStalled
        expr: time() - weir_last_batch_timestamp_seconds > 120 + 3 * weir_batch_interval_seconds
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.job }} commits no batches. The top of its page says why."
      - alert: WeirIsHeldUp
        # Empty batches go on committing while a broker or a receiver's source is away.
        expr: >-
          weir_stalled == 1
          unless time() - weir_last_batch_timestamp_seconds > 120 + 3 * weir_batch_interval_seconds
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.job }} cannot read an input, save its state or commit an output. The top of its page says which."
      - alert: WeirIsFallingBehind
        expr: max by (job) (weir_keeping_up) == 0 and sum by (job) (deriv(weir_partition_lag[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The lag of {{ $labels.job }} keeps growing."
      - alert: WeirSkippedLostInput
        # A job that restarts too late has skipped the records before its first scrape.
        expr: >-
          increase(weir_lost_offsets_total[15m]) > 0
          or (weir_lost_offsets_total > 0 unless weir_lost_offsets_total offset 15m)
        labels: {severity: critical}
        annotations:
          summary: "Kafka deleted records before {{ $labels.job }} read them."
      - alert: WeirSetsRecordsAside
        expr: rate(weir_bad_records_total[5m]) > 0.01 * rate(weir_records_total[5m])
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Over 1% of the records of {{ $labels.job }} are bad."
      - alert: WeirKeepsFailing
        expr: increase(weir_failures_total[15m]) > 20 or increase(weir_lost_executors_total[15m]) > 2
        labels: {severity: warning}
        annotations:
          summary: "Tasks or executors of {{ $labels.job }} keep failing."
