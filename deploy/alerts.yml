# Prometheus alert rules for one deployment, scraped as the job "tallyline".
# Every worker reports the deployment's status, hence max() and not sum().
groups:
  - name: tallyline
    rules:
      - alert: TallylineNoWorker
        expr: absent(up{job="tallyline"} == 1)
        for: 1m
        labels: { severity: page }
        annotations:
          summary: No worker is running. The last line of its log says why it stopped.

      - alert: TallylineRedisUnreadable
        expr: max(tallyline_status_up) == 0
        for: 2m
        labels: { severity: page }
        annotations:
          summary: No worker can read Redis. Events wait in the stream.

      - alert: TallylineBehind
        expr: max(tallyline_lag_seconds) > 60
        for: 5m
        labels: { severity: page }
        annotations:
          summary: The views are {{ $value | humanizeDuration }} behind. `query status` names the cause.

      - alert: TallylineLagUnknown
        expr: max(tallyline_status_up) == 1 unless on () tallyline_lag_messages
        for: 2m
        labels: { severity: page }
        annotations:
          summary: No worker is reading one of the streams. `query status` names it and the remedy.

      - alert: TallylineWarning
        expr: max(tallyline_warnings) > 0
        for: 15m
        labels: { severity: ticket }
        annotations:
          summary: A warning has lasted 15 minutes. `query status` shows it.

      - alert: TallylineMessagesDeleted
        expr: max(increase(tallyline_deleted_messages_total[1h])) > 0
        labels: { severity: ticket }
        annotations:
          summary: A stream deleted messages before they were counted, as source.allow_deletes permits.

      - alert: TallylineLedgerFull
        expr: max(rate(tallyline_events_total{outcome="full"}[5m])) > 0
        labels: { severity: page }
        annotations:
          summary: New events are being refused. Raise events.id_capacity or shorten events.id_horizon.

      - alert: TallylineEventsRefused
        expr: >
          sum(max by (outcome) (rate(tallyline_events_total{outcome=~"invalid|conflict"}[10m])))
          > 0.01 * sum(max by (outcome) (rate(tallyline_events_total[10m])))
        for: 10m
        labels: { severity: ticket }
        annotations:
          summary: Over 1% of events are invalid or reuse an id. See `query rejected`.

      - alert: TallylineViewRejecting
        expr: max by (view, outcome) (rate(tallyline_view_events_total{outcome=~"bad_value|overflow|over_size"}[10m])) > 0
        for: 30m
        labels: { severity: ticket }
        annotations:
          summary: View {{ $labels.view }} is rejecting events as {{ $labels.outcome }}. See `query rejected`.

      - alert: TallylineViewBlocked
        expr: max by (view) (tallyline_view_state{state="blocked"}) == 1
        for: 10m
        labels: { severity: ticket }
        annotations:
          summary: View {{ $labels.view }} is paused, or its change is blocked. `query status` names the remedy.

      - alert: TallylineSketchNearlyFull
        expr: max by (view) (tallyline_sketch_fullness_ratio) > 0.9
        labels: { severity: ticket }
        annotations:
          summary: View {{ $labels.view }} is near its capacity, past which false positives climb.
