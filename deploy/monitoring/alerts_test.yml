rule_files: [alerts.yml]

tests:
  - name: a busy, healthy system that is rebuilding its index raises nothing
    interval: 1m
    input_series:
      - series: 'up{job="threadkeep", instance="chat:9090"}'
        values: 1x30
      - series: 'threadkeep_http_requests_total{route="/v1/chats", status="200"}'
        values: 0+1000x30
      - series: 'threadkeep_http_requests_total{route="/v1/chats", status="503"}'
        values: 0+5x30
      - series: 'threadkeep_http_requests_total{route="/readyz", status="503"}'
        values: 0+500x30
      - series: 'threadkeep_http_request_duration_seconds_bucket{method="POST", route="/v1/chats/:id/messages", le="0.5"}'
        values: 0+1000x30
      - series: 'threadkeep_http_request_duration_seconds_bucket{method="POST", route="/v1/chats/:id/messages", le="1"}'
        values: 0+1000x30
      - series: 'threadkeep_http_request_duration_seconds_bucket{method="POST", route="/v1/chats/:id/messages", le="+Inf"}'
        values: 0+1000x30
      - series: 'threadkeep_index_worker_running'
        values: 1x30
      - series: 'threadkeep_index_oldest_pending_seconds{state="active"}'
        values: 2x30
      - series: 'threadkeep_index_oldest_pending_seconds{state="filling"}'
        values: 0+60x30
      - series: 'threadkeep_index_failed{state="active"}'
        values: 0x30
      - series: 'threadkeep_memory_search_degraded_total{part="vector"}'
        values: 3x30
      - series: 'threadkeep_model_calls_total{provider="openai", outcome="ok"}'
        values: 0+10x30
      - series: 'threadkeep_model_calls_total{provider="openai", outcome="cancelled"}'
        values: 0+10x30
      - series: 'threadkeep_model_calls_total{provider="openai", outcome="overloaded"}'
        values: 0+1x30
      - series: 'threadkeep_spans_dropped_total{reason="export_failed"}'
        values: 7x30
      - series: 'threadkeep_db_pool_wait_seconds_total{instance="chat:9090", pool="chat"}'
        values: 0+1x30
    promql_expr_test:
      - { eval_time: 30m, expr: ALERTS, exp_samples: [] }

  - name: each kind of trouble raises its alert
    interval: 1m
    input_series:
      - series: 'up{job="threadkeep", instance="chat:9090"}'
        values: 0x30
      - series: 'threadkeep_http_requests_total{route="/v1/chats", status="200"}'
        values: 0+1000x30
      - series: 'threadkeep_http_requests_total{route="/v1/chats", status="503"}'
        values: 0+50x30
      - series: 'threadkeep_http_request_duration_seconds_bucket{method="POST", route="/v1/chats/:id/messages", le="0.5"}'
        values: 0+900x30
      - series: 'threadkeep_http_request_duration_seconds_bucket{method="POST", route="/v1/chats/:id/messages", le="1"}'
        values: 0+1000x30
      - series: 'threadkeep_http_request_duration_seconds_bucket{method="POST", route="/v1/chats/:id/messages", le="+Inf"}'
        values: 0+1000x30
      - series: 'threadkeep_index_worker_running'
        values: 0x30
      - series: 'threadkeep_index_oldest_pending_seconds{state="active"}'
        values: 0+60x30
      - series: 'threadkeep_index_failed{state="active"}'
        values: 1x30
      - series: 'threadkeep_memory_search_degraded_total{part="vector"}'
        values: 0+3x30
      - series: 'threadkeep_model_calls_total{provider="openai", outcome="ok"}'
        values: 0+10x30
      - series: 'threadkeep_model_calls_total{provider="openai", outcome="overloaded"}'
        values: 0+10x30
      - series: 'threadkeep_spans_dropped_total{reason="export_failed"}'
        values: 0+7x30
      - series: 'threadkeep_db_pool_wait_seconds_total{instance="chat:9090", pool="chat"}'
        values: 0+120x30
    promql_expr_test:
      - eval_time: 30m
        expr: count by (alertname) (ALERTS{alertstate="firing"})
        exp_samples:
          - { labels: '{alertname="ThreadkeepReplicaDown"}', value: 1 }
          - { labels: '{alertname="ThreadkeepRequestsFailing"}', value: 1 }
          - { labels: '{alertname="ThreadkeepAppendsSlow"}', value: 1 }
          - { labels: '{alertname="ThreadkeepNoWorker"}', value: 1 }
          - { labels: '{alertname="ThreadkeepIndexBehind"}', value: 1 }
          - { labels: '{alertname="ThreadkeepIndexingFailed"}', value: 1 }
          - { labels: '{alertname="ThreadkeepSearchDegraded"}', value: 1 }
          - { labels: '{alertname="ThreadkeepModelFailing"}', value: 1 }
          - { labels: '{alertname="ThreadkeepSpansDropped"}', value: 1 }
          - { labels: '{alertname="ThreadkeepPoolExhausted"}', value: 1 }

  - name: a memory role that reports nothing does not hide a missing worker
    promql_expr_test:
      - eval_time: 5m
        expr: count by (alertname) (ALERTS{alertstate="firing"})
        exp_samples:
          - { labels: '{alertname="ThreadkeepNoWorker"}', value: 1 }
