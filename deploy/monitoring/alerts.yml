# Prometheus alert rules. docs/monitoring.md says how to scrape the roles.
groups:
  - name: threadkeep
    rules:
      - alert: ThreadkeepReplicaDown
        expr: up{job="threadkeep"} == 0
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} does not answer. Read its log."

      - alert: ThreadkeepRequestsFailing
        expr: >
          sum(rate(threadkeep_http_requests_total{status=~"5..", route=~"/(v1|api)/.*"}[5m]))
          / sum(rate(threadkeep_http_requests_total{route=~"/(v1|api)/.*"}[5m])) > 0.02
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: More than 2% of requests fail. Run threadkeep doctor.

      - alert: ThreadkeepAppendsSlow
        expr: >
          histogram_quantile(0.99, sum by (le) (rate(
          threadkeep_http_request_duration_seconds_bucket{method="POST", route="/v1/chats/:id/messages"}[5m]))) > 0.5
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: One append in a hundred takes over half a second. Look at the chat database.

      - alert: ThreadkeepNoWorker
        # The memory role reports this, so its silence must not read as health.
        expr: (max(threadkeep_index_worker_running) or vector(0)) == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: No worker is known to be running, so new messages cannot be found. Run threadkeep doctor.

      - alert: ThreadkeepIndexBehind
        expr: max(threadkeep_index_oldest_pending_seconds{state="active"}) > 300
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: A change has waited over five minutes for the index. Check the embedder, or add workers.

      - alert: ThreadkeepIndexingFailed
        expr: max(threadkeep_index_failed) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: Some chats keep failing to index. The worker's log names them.

      - alert: ThreadkeepSearchDegraded
        expr: sum by (part) (rate(threadkeep_memory_search_degraded_total[5m])) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "Searches are answered without their {{ $labels.part }} part. Run threadkeep doctor."

      - alert: ThreadkeepModelFailing
        expr: >
          sum by (provider) (rate(threadkeep_model_calls_total{outcome!~"ok|cancelled"}[5m]))
          / sum by (provider) (rate(threadkeep_model_calls_total[5m])) > 0.2
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "More than 20% of calls to {{ $labels.provider }} fail. Check its key and quota, or set FALLBACK_MODELS."

      - alert: ThreadkeepSpansDropped
        expr: sum(rate(threadkeep_spans_dropped_total[5m])) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Traces are being lost. Check Langfuse.

      - alert: ThreadkeepPoolExhausted
        # Seconds of waiting in each second: the average number of queries without a connection.
        expr: rate(threadkeep_db_pool_wait_seconds_total[5m]) > 1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} waits for connections to the {{ $labels.pool }} database. Look for slow queries, or raise pool_max_conns."
