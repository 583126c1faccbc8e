# For a scrape job named "turnkeeper". docs/runbook.md says what to do about each.
groups:
  - name: turnkeeper
    rules:
      - alert: TurnkeeperNodeDown
        expr: up{job="turnkeeper"} == 0 or absent(up{job="turnkeeper"})
        for: 2m
        labels: { severity: critical }
        annotations: { summary: "A node does not answer: {{ $labels.instance }}" }

      - alert: TurnkeeperWorkerDown
        expr: turnkeeper_worker_up == 0
        for: 2m
        labels: { severity: warning }
        annotations: { summary: "Worker {{ $labels.worker }} of {{ $labels.instance }} hangs, or cannot start." }

      - alert: TurnkeeperWorkersDying
        expr: increase(turnkeeper_worker_exits_total[15m]) > 2
        labels: { severity: warning }
        annotations: { summary: "Workers of {{ $labels.instance }} keep ending." }

      - alert: TurnkeeperStoreLostData
        expr: sum(increase(turnkeeper_store_losses_total[15m])) > 0
        labels: { severity: critical }
        annotations: { summary: "The store has lost data that it had acknowledged." }

      - alert: TurnkeeperStoreAway
        expr: turnkeeper_store_up == 0
        for: 1m
        labels: { severity: critical }
        annotations: { summary: "{{ $labels.instance }} cannot write to its store, and refuses messages." }

      - alert: TurnkeeperObjectsFailing
        expr: sum(rate(turnkeeper_object_calls_total{outcome="failed"}[2m])) > 0
        for: 5m
        labels: { severity: critical }
        annotations: { summary: "Calls to the object store fail." }

      - alert: TurnkeeperObjectLost
        expr: sum(increase(turnkeeper_object_calls_total{outcome="lost"}[15m])) > 0
        labels: { severity: critical }
        annotations: { summary: "The object store has lost an object that a session needs." }

      - alert: TurnkeeperChannelDown
        expr: max by (channel) (turnkeeper_channel_up) == 0
        for: 3m
        labels: { severity: critical }
        annotations: { summary: "The channel {{ $labels.channel }} hears nothing." }

      - alert: TurnkeeperTurnsFailing
        expr: >
          sum(increase(turnkeeper_turns_total{status="failed"}[10m])) > 3
          and sum(rate(turnkeeper_turns_total{status="failed"}[10m])) / sum(rate(turnkeeper_turns_total[10m])) > 0.1
        for: 5m
        labels: { severity: critical }
        annotations: { summary: "More than a tenth of turns fail." }

      - alert: TurnkeeperTurnsKilled
        expr: sum by (source) (increase(turnkeeper_turns_total{source=~".*_watchdog|turn_lease_lost"}[15m])) > 0
        labels: { severity: warning }
        annotations: { summary: "Turns were ended by {{ $labels.source }}." }

      - alert: TurnkeeperLeasesLost
        expr: increase(turnkeeper_leases_lost_total[15m]) > 2
        labels: { severity: warning }
        annotations: { summary: "{{ $labels.instance }} has lost leases." }

      - alert: TurnkeeperDeliveriesGivenUp
        expr: sum by (channel) (increase(turnkeeper_deliveries_total{state=~"failed|uncertain"}[15m])) > 0
        labels: { severity: warning }
        annotations: { summary: "Deliveries to {{ $labels.channel }} failed, or may have." }

      - alert: TurnkeeperDeliveriesStuck
        expr: >
          sum by (channel) (increase(turnkeeper_deliveries_total{state="pending"}[30m])) > 5
          and sum by (channel) (increase(turnkeeper_deliveries_total{state="sent"}[30m])) == 0
        labels: { severity: warning }
        annotations: { summary: "Nothing gets through to {{ $labels.channel }}." }

      - alert: TurnkeeperFull
        expr: sum(turnkeeper_running_turns) / sum(turnkeeper_max_running_turns) > 0.9
        for: 10m
        labels: { severity: warning }
        annotations: { summary: "Nearly all slots are taken, so turns will have to wait." }

      - alert: TurnkeeperMessagesWait
        expr: histogram_quantile(0.9, sum by (le) (rate(turnkeeper_message_wait_seconds_bucket{as="turn"}[15m]))) > 300
        for: 15m
        labels: { severity: warning }
        annotations: { summary: "A tenth of messages wait over five minutes for their turn." }

      - alert: TurnkeeperStoreSlow
        expr: histogram_quantile(0.99, sum by (instance, le) (rate(turnkeeper_store_seconds_bucket[5m]))) > 0.5
        for: 10m
        labels: { severity: warning }
        annotations: { summary: "The store is slow to answer {{ $labels.instance }}." }

      - alert: TurnkeeperEventLoopLagging
        expr: histogram_quantile(0.99, rate(turnkeeper_event_loop_lag_seconds_bucket[5m])) > 0.5
        for: 10m
        labels: { severity: warning }
        annotations: { summary: "{{ $labels.instance }} is short of CPU, or something blocks it." }

      - alert: TurnkeeperEventLoopHeld
        expr: increase(turnkeeper_event_loop_hold_seconds_count[5m]) > 5
        for: 15m
        labels: { severity: warning }
        annotations: { summary: "All streams of {{ $labels.instance }} pause for 100 ms or longer, more than once a minute." }
