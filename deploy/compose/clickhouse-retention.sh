#!/bin/sh
# Lets traces expire in ClickHouse. Langfuse's own retention setting is not in its free edition.
set -eu
. "$(dirname "$0")/retention.sh"

# Rewriting every stored part at each start would be slow; merges apply the rule as they go.
for table in events_full events_core; do
    clickhouse-client --host clickhouse --user langfuse --password "$CLICKHOUSE_PASSWORD" \
        --materialize_ttl_after_modify 0 \
        --query "ALTER TABLE $table MODIFY TTL toDateTime(start_time) + INTERVAL $hours HOUR"
done
