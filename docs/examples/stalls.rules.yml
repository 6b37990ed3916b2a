# Prometheus alerts for the files of `quietcore explain --follow`. Add this file to rule_files.
groups:
  - name: quietcore
    rules:
      - alert: ProgramStalled
        expr: increase(quietcore_stall_seconds_total[5m]) > 0.1
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.program }} lost over 100 ms in 5 minutes, to the cause {{ $labels.cause }}"
          description: "The log of quietcore explain on {{ $labels.instance }} names the culprit."
      # The file outlives the command, and its counters then stand still.
      - alert: StallsAreNotWatched
        expr: time() - quietcore_follow_updated_timestamp_seconds > 600
        labels:
          severity: warning
        annotations:
          summary: "The counters of {{ $labels.program }} have not been written for 10 minutes"
          description: "On {{ $labels.instance }}, quietcore explain has stopped, or cannot write its file."
