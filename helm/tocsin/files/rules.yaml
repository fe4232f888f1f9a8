# These say that Tocsin itself is in trouble, so do not route them through Tocsin.
groups:
  - name: tocsin
    rules:
      - alert: TocsinDown
        expr: absent(tocsin_database_up == 1)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No Tocsin API can reach its database, so hooks are failing.
      - alert: TocsinHooksFailing
        expr: |
          sum(rate(tocsin_http_request_duration_seconds_count{url_rule=~"/hook.*", status=~"5.."}[5m])) > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: Tocsin keeps answering hooks with a server error.
      - alert: TocsinMessagesWaiting
        expr: max(tocsin_outbox_oldest_seconds) > 600
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: A message has waited over ten minutes. Check the channels and the delivery workers.
      - alert: TocsinSweepStalled
        expr: time() - max by (sweep) (tocsin_sweep_finished_timestamp_seconds{sweep!="monitors"}) > 600
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The {{ $labels.sweep }} sweep has stopped. Check the sweeps and probes workers.
