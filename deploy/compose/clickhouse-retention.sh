#!/bin/sh
# Lets traces expire in ClickHouse. Langfuse's own retention setting is not in its free edition.
# Nothing waits for this, so it tries until it succeeds and then idles: `up --wait` takes an exit for a failure.
set -eu
. "$(dirname "$0")/retention.sh"

# Rewriting every stored part at each start would be slow; merges apply the rule as they go.
# The tables have text indexes, and ClickHouse refuses to alter them unless those are enabled.
for table in events_full events_core; do
    until clickhouse-client --host clickhouse --user langfuse --password "$CLICKHOUSE_PASSWORD" --query "
        ALTER TABLE $table MODIFY TTL toDateTime(start_time) + INTERVAL $hours HOUR
        SETTINGS materialize_ttl_after_modify = 0, enable_full_text_index = 1"; do
        sleep 30
    done
done
echo "Traces now expire after $hours hours."
exec sleep infinity
