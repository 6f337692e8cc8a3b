rule_files: [alerts.yaml]
tests:
  - interval: 1m
    input_series:
      - {series: 'weir_leader{job="well",instance="a"}', values: 1x30}
      - {series: 'weir_leader{job="well",instance="b"}', values: 0x30}
      - {series: 'weir_leader{job="ill"}', values: 1x5 stale}
      - {series: 'weir_last_batch_timestamp_seconds{job="well"}', values: 0+60x30}
      - {series: 'weir_last_batch_timestamp_seconds{job="ill"}', values: 0+0x30}
      - {series: 'weir_batch_interval_seconds{job="well"}', values: 1x30}
      - {series: 'weir_batch_interval_seconds{job="ill"}', values: 1x30}
      - {series: 'weir_stalled{job="well"}', values: 0x17 1x12}
      - {series: 'weir_stalled{job="ill",instance="new"}', values: 1x30}
      - {series: 'weir_keeping_up{job="well"}', values: 0x30}
      - {series: 'weir_keeping_up{job="ill"}', values: 0x30}
      - {series: 'weir_partition_lag{job="well"}', values: 9000-100x30}
      - {series: 'weir_partition_lag{job="ill"}', values: 0+100x30}
      - {series: 'weir_lost_offsets_total{job="well"}', values: 5x30}
      - {series: 'weir_lost_offsets_total{job="ill"}', values: 0x15 5x15}
      - {series: 'weir_lost_offsets_total{job="ill",instance="new"}', values: _x15 5x15}
      - {series: 'weir_records_total{job="well"}', values: 0+1000x30}
      - {series: 'weir_records_total{job="ill"}', values: 0+1000x30}
      - {series: 'weir_bad_records_total{job="well"}', values: 0+1x30}
      - {series: 'weir_bad_records_total{job="ill"}', values: 0+50x30}
      - {series: 'weir_failures_total{job="well"}', values: 0+1x30}
      - {series: 'weir_lost_executors_total{job="ill"}', values: 0+1x30}
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples: [{labels: '{job="ill"}', value: 8}]
