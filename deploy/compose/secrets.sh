#!/bin/sh
# Generates each secret once, in DIR/secrets, and hands every service only those that it needs, in
# DIR/<service>/env. Each of these folders is a volume of its own.
set -eu
cd "$1"

for name in \
    admin_key internal_token worker_token valkey \
    postgres chat_owner chat_app memory_owner memory_app archive_s3 \
    langfuse_postgres langfuse_s3 langfuse_public langfuse_secret langfuse_login langfuse_salt \
    langfuse_encryption langfuse_session clickhouse; do
    if [ ! -s "secrets/$name" ]; then
        (umask 077 && od -An -N32 -tx1 /dev/urandom | tr -d ' \n' > secrets/draft)
        mv secrets/draft "secrets/$name"
    fi
    read -r "$name" < "secrets/$name" || true
done

# The services run as different users. What keeps them apart is which volume each mounts.
umask 022
give() {
    file=$1
    shift
    printf '%s\n' "$@" > "$file.draft"
    mv "$file.draft" "$file"
}

chat_url="CHAT_DATABASE_URL=postgres://chat_app:$chat_app@postgres:5432/chat?sslmode=disable"
memory_url="MEMORY_DATABASE_URL=postgres://memory_app:$memory_app@postgres:5432/memory?sslmode=disable"
redis_url="REDIS_URL=redis://:$valkey@valkey:6379/1"
admin="ADMIN_API_KEY=$admin_key"
internal="INTERNAL_TOKEN=$internal_token"
worker="WORKER_TOKEN=$worker_token"
tracing="LANGFUSE_PUBLIC_KEY=pk-lf-$langfuse_public
LANGFUSE_SECRET_KEY=sk-lf-$langfuse_secret"
if [ "${WITHOUT_LANGFUSE:-}" ]; then
    tracing=
fi
superuser=
if [ "${WITH_CITUS:-}" ]; then
    superuser="MEMORY_ADMIN_URL=postgres://postgres:$postgres@postgres:5432/memory?sslmode=disable"
fi

give chat/env "$chat_url" "$admin" "$internal" "$worker"
give memory/env "$memory_url" "$internal" "$worker"
give worker/env "$memory_url" "$redis_url" "$worker"
give orchestrator/env "$internal" "$tracing"
give operator/env "$chat_url" "$memory_url" "$redis_url" "$admin" "$internal" "$worker" "$tracing" "$superuser" \
    "CHAT_MIGRATE_URL=postgres://chat_owner:$chat_owner@postgres:5432/chat?sslmode=disable" \
    "MEMORY_MIGRATE_URL=postgres://memory_owner:$memory_owner@postgres:5432/memory?sslmode=disable"
for service in chat operator; do
    give "$service/aws" '[default]' 'aws_access_key_id=threadkeep' "aws_secret_access_key=$archive_s3"
done

give postgres/env "POSTGRES_PASSWORD=$postgres" \
    "CHAT_OWNER_PASSWORD=$chat_owner" "CHAT_APP_PASSWORD=$chat_app" \
    "MEMORY_OWNER_PASSWORD=$memory_owner" "MEMORY_APP_PASSWORD=$memory_app" \
    "LANGFUSE_PASSWORD=$langfuse_postgres"
give valkey/valkey.conf "requirepass $valkey" 'appendonly yes' 'maxmemory-policy noeviction'
give clickhouse/env "CLICKHOUSE_PASSWORD=$clickhouse"

# Each S3 key reaches the bucket of its own name, and no other.
identity() {
    printf '{"name": "%s", "credentials": [{"accessKey": "%s", "secretKey": "%s"}],' "$1" "$1" "$2"
    printf ' "actions": ["Read:%s", "Write:%s", "List:%s"]}' "$1" "$1" "$1"
}
give seaweedfs/s3.json "{\"identities\": [$(identity threadkeep "$archive_s3"), $(identity langfuse "$langfuse_s3")]}"

give langfuse/env \
    "DATABASE_URL=postgresql://langfuse:$langfuse_postgres@postgres:5432/langfuse" \
    "CLICKHOUSE_PASSWORD=$clickhouse" "REDIS_AUTH=$valkey" \
    "LANGFUSE_S3_EVENT_UPLOAD_SECRET_ACCESS_KEY=$langfuse_s3" \
    "SALT=$langfuse_salt" "ENCRYPTION_KEY=$langfuse_encryption" "NEXTAUTH_SECRET=$langfuse_session" \
    "LANGFUSE_INIT_PROJECT_PUBLIC_KEY=pk-lf-$langfuse_public" \
    "LANGFUSE_INIT_PROJECT_SECRET_KEY=sk-lf-$langfuse_secret" \
    "LANGFUSE_INIT_USER_PASSWORD=$langfuse_login"

# SeaweedFS makes its socket here, and does not run as root.
chmod 1777 sockets
