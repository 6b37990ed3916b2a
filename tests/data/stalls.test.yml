rule_files: [../../docs/examples/stalls.rules.yml]
evaluation_interval: 1m
tests:
  - interval: 1m
    input_series:
      # One stall of 300 ms, at 10 minutes; one of 25 ms; and a restart that loses the counts.
      - series: 'quietcore_stall_seconds_total{program="redis-server.service",cause="task",instance="a"}'
        values: "0x9 0.3x20"
      - series: 'quietcore_stall_seconds_total{program="redis-server.service",cause="io",instance="a"}'
        values: "0x9 0.025x20"
      - series: 'quietcore_stall_seconds_total{program="nginx.service",cause="task",instance="a"}'
        values: "7x9 0x20"
      - series: 'quietcore_follow_updated_timestamp_seconds{program="redis-server.service",instance="a"}'
        values: "0+60x30"
      - series: 'quietcore_follow_updated_timestamp_seconds{program="nginx.service",instance="a"}'
        values: "0+60x10 600x20"
    alert_rule_test:
      - {eval_time: 9m, alertname: ProgramStalled, exp_alerts: []}
      - eval_time: 11m
        alertname: ProgramStalled
        exp_alerts:
          - exp_labels: {severity: warning, program: redis-server.service, cause: task, instance: a}
            exp_annotations:
              summary: redis-server.service lost over 100 ms in 5 minutes, to the cause task
              description: The log of quietcore explain on a names the culprit.
      - {eval_time: 20m, alertname: ProgramStalled, exp_alerts: []}
      - {eval_time: 15m, alertname: StallsAreNotWatched, exp_alerts: []}
      - eval_time: 25m
        alertname: StallsAreNotWatched
        exp_alerts:
          - exp_labels: {severity: warning, program: nginx.service, instance: a}
            exp_annotations:
              summary: The counters of nginx.service have not been written for 10 minutes
              description: On a, quietcore explain has stopped, or cannot write its file.
