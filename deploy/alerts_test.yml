# Tests of alerts.yml, for: promtool test rules deploy/alerts_test.yml
rule_files: [alerts.yml]

tests:
  - name: a healthy server raises nothing
    interval: 1m
    input_series:
      - {series: 'up{job="a2apush"}', values: 1x120}
      - {series: 'a2apush_store_up{job="a2apush"}', values: 1x120}
      - {series: 'a2apush_dead_letters{job="a2apush"}', values: 28x60 0x60}
      - {series: 'a2apush_dead_letters_made_total{job="a2apush"}', values: 28x60 0x60} # a restart
      - {series: 'a2apush_waiting_events{job="a2apush"}', values: 20000-10x120}
      - {series: 'a2apush_troubled_webhooks{job="a2apush"}', values: 6x120}
      - {series: 'a2apush_oldest_waiting_event_seconds{job="a2apush"}', values: 60x120}
      - {series: 'a2apush_agents{job="a2apush",status="pending"}', values: 1x120}
      - {series: 'a2apush_attempts_total{job="a2apush",reason="delivered"}', values: 0+100x120}
      - {series: 'a2apush_attempts_total{job="a2apush",reason="timeout"}', values: 0+10x120}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 50m}
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 70m}

  - name: dead letters are made after a replay, and fewer are kept than before
    interval: 1m
    input_series:
      - {series: 'a2apush_dead_letters{job="a2apush"}', values: 28x45 0x5 20x20}
      - {series: 'a2apush_dead_letters_made_total{job="a2apush"}', values: 28x45 28x5 48x20}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 55m
        exp_samples: [{labels: '{alertname="A2APushNewDeadLetters"}', value: 1}]

  - name: each of the other faults raises its alert
    interval: 1m
    input_series:
      - {series: 'up{job="a2apush"}', values: 0x1500}
      - {series: 'a2apush_store_up{job="a2apush"}', values: 0x1500}
      - {series: 'a2apush_upstream_up{job="a2apush"}', values: 0x1500}
      - {series: 'a2apush_store_write_duration_seconds_bucket{job="a2apush",le="0.25"}', values: 0+90x1500}
      - {series: 'a2apush_store_write_duration_seconds_bucket{job="a2apush",le="1"}', values: 0+100x1500}
      - {series: 'a2apush_store_write_duration_seconds_bucket{job="a2apush",le="+Inf"}', values: 0+100x1500}
      - {series: 'a2apush_rpc_requests_total{job="a2apush",code="-32603"}', values: 0+60x1500}
      - {series: 'a2apush_attempts_total{job="a2apush",reason="delivered"}', values: 0+10x1500}
      - {series: 'a2apush_attempts_total{job="a2apush",reason="timeout"}', values: 0+100x1500}
      - {series: 'a2apush_troubled_webhooks{job="a2apush"}', values: 6x1500}
      - {series: 'a2apush_delivery_lag_seconds_bucket{job="a2apush",le="30"}', values: 0+1x1500}
      - {series: 'a2apush_delivery_lag_seconds_bucket{job="a2apush",le="120"}', values: 0+10x1500}
      - {series: 'a2apush_delivery_lag_seconds_bucket{job="a2apush",le="+Inf"}', values: 0+10x1500}
      - {series: 'a2apush_waiting_events{job="a2apush"}', values: 20000+10x1500}
      - {series: 'a2apush_oldest_waiting_event_seconds{job="a2apush"}', values: 0+60x1500}
      - {series: 'a2apush_agents{job="a2apush",status="pending"}', values: 1x1500}
      - {series: 'a2apush_agent_used{job="a2apush",agent="a",limit="stored_bytes"}', values: 90x1500}
      - {series: 'a2apush_agent_limit{job="a2apush",agent="a",limit="stored_bytes"}', values: 100x1500}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 24h30m
        exp_samples:
          - {labels: '{alertname="A2APushNodeDown"}', value: 1}
          - {labels: '{alertname="A2APushStoreUnavailable"}', value: 1}
          - {labels: '{alertname="A2APushUpstreamDown"}', value: 1}
          - {labels: '{alertname="A2APushStoreSlow"}', value: 1}
          - {labels: '{alertname="A2APushRequestsFailing"}', value: 1}
          - {labels: '{alertname="A2APushDeliveriesFailing"}', value: 1}
          - {labels: '{alertname="A2APushDeliveriesSlow"}', value: 1}
          - {labels: '{alertname="A2APushBacklogGrowing"}', value: 1}
          - {labels: '{alertname="A2APushEventStuck"}', value: 1}
          - {labels: '{alertname="A2APushAgentNearLimit"}', value: 1}
          - {labels: '{alertname="A2APushRegistrationsWaiting"}', value: 1}
