# Example Prometheus rules for a job named a2apush. docs/operations.md says what to do about each.
# Gauges read from the store are the same on every node, so they take max, not sum.
groups:
  - name: a2apush
    rules:
      - alert: A2APushNodeDown
        expr: up{job="a2apush"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped"

      - alert: A2APushStoreUnavailable
        expr: a2apush_store_up == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The store takes no commits from {{ $labels.instance }}"

      - alert: A2APushStoreSlow
        expr: histogram_quantile(0.99, sum by (job, le) (rate(a2apush_store_write_duration_seconds_bucket[5m]))) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: One write to the store in a hundred takes over 250 ms

      - alert: A2APushUpstreamDown
        expr: a2apush_upstream_up == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "The agent at {{ $labels.upstream }} does not answer {{ $labels.instance }}"

      - alert: A2APushRequestsFailing
        expr: >-
          sum by (job) (rate(a2apush_rpc_requests_total{code="-32603"}[5m])) > 0.1
          or sum by (job) (rate(a2apush_http_requests_total{code="500"}[5m])) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Requests are ending in internal errors, or JSON-RPC calls at a limit

      - alert: A2APushDeliveriesFailing
        expr: >-
          sum by (job) (rate(a2apush_attempts_total{reason!="delivered"}[10m]))
          / sum by (job) (rate(a2apush_attempts_total[10m])) > 0.5
          and max by (job) (a2apush_troubled_webhooks) > 5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Most attempts are failing, on many webhooks

      - alert: A2APushDeliveriesSlow
        expr: histogram_quantile(0.5, sum by (job, le) (rate(a2apush_delivery_lag_seconds_bucket[10m]))) > 30
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Half of all pushes arrive over 30 s after their event

      - alert: A2APushBacklogGrowing
        expr: max by (job) (a2apush_waiting_events) > 10000 and max by (job) (deriv(a2apush_waiting_events[15m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} events are waiting, and the number is growing"

      - alert: A2APushEventStuck
        expr: max by (job) (a2apush_oldest_waiting_event_seconds) > 3600
        labels: {severity: info}
        annotations:
          summary: An event has waited over an hour for a failing, held or suspended webhook

      - alert: A2APushNewDeadLetters
        expr: sum by (job) (increase(a2apush_dead_letters_made_total[30m])) > 0
        labels: {severity: warning}
        annotations:
          summary: Events have been given up on

      - alert: A2APushAgentNearLimit
        expr: max by (job, agent, limit) (a2apush_agent_used / a2apush_agent_limit) > 0.8
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.agent }} uses over 80% of its {{ $labels.limit }}"

      - alert: A2APushRegistrationsWaiting
        expr: max by (job) (a2apush_agents{status="pending"}) > 0
        for: 24h
        labels: {severity: info}
        annotations:
          summary: Registrations have been waiting for a decision for a day
