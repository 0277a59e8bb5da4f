# Threadkeep's four roles and all that they need. See docs/deployment.md; .env.example lists the choices.
name: threadkeep

x-threadkeep: &threadkeep
  build:
    context: .
    dockerfile: deploy/Dockerfile
  entrypoint: [threadkeep, --env-file, /run/threadkeep/env]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-server: &server
  restart: unless-stopped
  logging:
    driver: local

x-probe: &probe
  interval: 5s
  timeout: 5s
  retries: 5
  start_period: 5m

x-role: &role
  <<: [*threadkeep, *server]
  stop_grace_period: 45s
  healthcheck:
    <<: *probe
    test: [CMD, curl, --fail, --silent, "http://127.0.0.1:8080/readyz"]

# Groups of settings. An empty value counts as not set, and one from .env wins over a generated one.
x-settings:
  - &process
    METRICS_ADDR: :9090
    LOG_LEVEL: ${LOG_LEVEL:-}
  - &api
    CORS_ORIGINS: ${CORS_ORIGINS:-}
    TENANT_REQUESTS_PER_SECOND: ${TENANT_REQUESTS_PER_SECOND:-}
  - &archive
    # A folder, because SeaweedFS acknowledges an upload before it is on the disk.
    ARCHIVE_URL: ${ARCHIVE_URL:-file:///var/lib/threadkeep/archive}
    ARCHIVE_AFTER: ${ARCHIVE_AFTER:-}
    AWS_SHARED_CREDENTIALS_FILE: /run/threadkeep/aws
    # Not the usual names, which a shell may have set for something else.
    AWS_ACCESS_KEY_ID: ${ARCHIVE_ACCESS_KEY_ID:-}
    AWS_SECRET_ACCESS_KEY: ${ARCHIVE_SECRET_ACCESS_KEY:-}
  - &embedding
    EMBEDDING_PROVIDER: ${EMBEDDING_PROVIDER:-}
    EMBEDDING_MODEL: ${EMBEDDING_MODEL:-}
    EMBEDDING_BASE_URL: ${EMBEDDING_BASE_URL:-}
    EMBEDDING_API_KEY: ${EMBEDDING_API_KEY:-}
    PREVIOUS_EMBEDDING_API_KEY: ${PREVIOUS_EMBEDDING_API_KEY:-}
  - &search
    MEMORY_BACKEND: ${MEMORY_BACKEND:-}
    RERANK_PROVIDER: ${RERANK_PROVIDER:-}
    RERANK_MODEL: ${RERANK_MODEL:-}
    RERANK_URL: ${RERANK_URL:-}
    RERANK_API_KEY: ${RERANK_API_KEY:-}
    RERANK_CANDIDATES: ${RERANK_CANDIDATES:-}
    RERANK_TIMEOUT: ${RERANK_TIMEOUT:-}
  - &honcho
    HONCHO_BASE_URL: ${HONCHO_BASE_URL:-}
    HONCHO_TOKEN: ${HONCHO_TOKEN:-}
    HONCHO_EMBED_WAIT: ${HONCHO_EMBED_WAIT:-}
  - &models
    DEFAULT_MODEL_PROVIDER: ${DEFAULT_MODEL_PROVIDER:-}
    DEFAULT_MODEL: ${DEFAULT_MODEL:-}
    FALLBACK_MODELS: ${FALLBACK_MODELS:-}
    ANTHROPIC_API_KEY: ${ANTHROPIC_API_KEY:-}
    ANTHROPIC_BASE_URL: ${ANTHROPIC_BASE_URL:-}
    OPENAI_API_KEY: ${OPENAI_API_KEY:-}
    OPENAI_BASE_URL: ${OPENAI_BASE_URL:-}
  - &langfuse-links
    LANGFUSE_BASE_URL: http://langfuse:3000
    LANGFUSE_PUBLIC_URL: http://localhost:${LANGFUSE_PORT:-3000}
  - &retention
    TRACE_RETENTION: ${TRACE_RETENTION:-720h}
  - &chat-database
    CHAT_DATABASE_URL: ${CHAT_DATABASE_URL:-}
  - &memory-database
    MEMORY_DATABASE_URL: ${MEMORY_DATABASE_URL:-}
  - &databases
    <<: [*chat-database, *memory-database]
    CHAT_MIGRATE_URL: ${CHAT_MIGRATE_URL:-}
    MEMORY_MIGRATE_URL: ${MEMORY_MIGRATE_URL:-}
  - &langfuse
    HOSTNAME: 0.0.0.0
    NEXTAUTH_URL: http://localhost:${LANGFUSE_PORT:-3000}
    TELEMETRY_ENABLED: "false"
    CLICKHOUSE_URL: http://clickhouse:8123
    CLICKHOUSE_MIGRATION_URL: clickhouse://clickhouse:9000
    CLICKHOUSE_USER: langfuse
    CLICKHOUSE_CLUSTER_ENABLED: "false"
    REDIS_HOST: valkey
    REDIS_PORT: "6379"
    LANGFUSE_S3_EVENT_UPLOAD_BUCKET: langfuse
    LANGFUSE_S3_EVENT_UPLOAD_PREFIX: events/
    LANGFUSE_S3_EVENT_UPLOAD_REGION: us-east-1
    LANGFUSE_S3_EVENT_UPLOAD_ENDPOINT: http://seaweedfs:8333
    LANGFUSE_S3_EVENT_UPLOAD_ACCESS_KEY_ID: langfuse
    LANGFUSE_S3_EVENT_UPLOAD_FORCE_PATH_STYLE: "true"

x-conditions:
  - &done { condition: service_completed_successfully }
  - &healthy { condition: service_healthy }

x-scripts: &scripts ./deploy/compose:/scripts:ro
x-archive-folder: &archive-folder archive:/var/lib/threadkeep/archive

services:
  nginx:
    <<: *server
    image: nginx:1.28.0-alpine
    user: nginx
    entrypoint: [nginx, -p, /tmp, -e, stderr, -c, /etc/threadkeep/nginx.conf]
    ports: ["127.0.0.1:${THREADKEEP_PORT:-8080}:8080"]
    volumes: ["./deploy/nginx:/etc/threadkeep:ro"]
    ulimits:
      nofile: 16384
    depends_on: { chat: *healthy, memory: *healthy, orchestrator: *healthy }
    healthcheck:
      <<: *probe
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8080/healthz"]

  chat:
    <<: *role
    command: [serve, chat]
    environment:
      <<: [*process, *api, *chat-database, *archive, *langfuse-links]
      HANDOFF_AGENT_ID: ${HANDOFF_AGENT_ID:-}
    volumes: ["chat-secrets:/run/threadkeep:ro", *archive-folder]
    depends_on: { migrate: *done, move-archive: *done }

  memory:
    <<: *role
    command: [serve, memory]
    environment:
      <<: [*process, *api, *memory-database, *embedding, *search, *honcho]
      CHAT_SERVICE_URL: http://chat:8080
      MEMORY_INJECTION_TOKENS: ${MEMORY_INJECTION_TOKENS:-}
    volumes: ["memory-secrets:/run/threadkeep:ro"]
    depends_on: { chat: *healthy }

  worker:
    <<: *role
    command: [serve, worker]
    environment:
      <<: [*process, *memory-database, *honcho]
      WORKER_CONCURRENCY: ${WORKER_CONCURRENCY:-}
      CHAT_SERVICE_URL: http://chat:8080
      MEMORY_SERVICE_URL: http://memory:8080
    volumes: ["worker-secrets:/run/threadkeep:ro"]
    depends_on: { memory: *healthy, valkey: *healthy }

  orchestrator:
    <<: *role
    command: [serve, orchestrator]
    environment:
      <<: [*process, *api, *models, *retention]
      LANGFUSE_BASE_URL: http://langfuse:3000
      CHAT_SERVICE_URL: http://chat:8080
      MEMORY_SERVICE_URL: http://memory:8080
      CONSOLE_API_URL: http://nginx:8080
      MAX_CONVERSATION_HISTORY: ${MAX_CONVERSATION_HISTORY:-}
      CONTEXT_WINDOW_TOKENS: ${CONTEXT_WINDOW_TOKENS:-}
      MEMORY_INJECTION_TOKENS: ${MEMORY_INJECTION_TOKENS:-}
      FACT_EXTRACTION: ${FACT_EXTRACTION:-}
      TRACE_CONTENT: ${TRACE_CONTENT:-}
    volumes: ["orchestrator-secrets:/run/threadkeep:ro"]
    depends_on: { chat: *healthy }

  migrate:
    <<: *threadkeep
    command: [migrate]
    environment: *databases
    volumes: ["operator-secrets:/run/threadkeep:ro"]
    depends_on: { postgres: *healthy }

  # Format version 1 kept the archive in SeaweedFS.
  move-archive:
    <<: *threadkeep
    command: [move-archive, "s3://threadkeep?endpoint=http://seaweedfs:8333&use_path_style=true&region=us-east-1"]
    environment: *archive
    volumes: ["chat-secrets:/run/threadkeep:ro", *archive-folder]
    depends_on: { migrate: *done, buckets: *done, s3: *healthy }

  # An operator's commands: docker compose run --rm cli doctor
  cli:
    <<: *threadkeep
    profiles: [cli]
    command: [doctor]
    environment:
      <<: [*databases, *archive, *embedding, *search, *honcho, *models, *langfuse-links]
      THREADKEEP_URL: http://nginx:8080
    volumes: ["operator-secrets:/run/threadkeep:ro", *archive-folder]

  secrets:
    image: debian:13.1-slim
    entrypoint: [sh, /scripts/secrets.sh, /volumes]
    network_mode: none
    volumes:
      - *scripts
      - secrets:/volumes/secrets
      - chat-secrets:/volumes/chat
      - memory-secrets:/volumes/memory
      - worker-secrets:/volumes/worker
      - orchestrator-secrets:/volumes/orchestrator
      - operator-secrets:/volumes/operator
      - postgres-secrets:/volumes/postgres
      - valkey-secrets:/volumes/valkey
      - seaweedfs-secrets:/volumes/seaweedfs
      - clickhouse-secrets:/volumes/clickhouse
      - langfuse-secrets:/volumes/langfuse
      - s3-socket:/volumes/sockets

  postgres:
    <<: *server
    image: pgvector/pgvector:0.8.6-pg18
    entrypoint: [sh, /scripts/with-secrets.sh, docker-entrypoint.sh]
    command:
      - postgres
      - --max_connections=300
      - --shared_buffers=${POSTGRES_SHARED_BUFFERS:-512MB}
      - --max_wal_size=2GB
      - --random_page_cost=1.1
      - --jit=off
      # The detail of an error can quote a message's text.
      - --log_error_verbosity=terse
    shm_size: 512m
    stop_grace_period: 1m
    volumes:
      - *scripts
      - ./deploy/compose/databases.sql:/docker-entrypoint-initdb.d/databases.sql:ro
      - postgres-secrets:/run/threadkeep:ro
      - postgres:/var/lib/postgresql
    depends_on: { secrets: *done }
    healthcheck:
      <<: *probe
      # While the image sets a new server up, that listens on its socket alone.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, postgres]

  valkey:
    <<: *server
    image: valkey/valkey:9.1-alpine
    command: [valkey-server, /run/threadkeep/valkey.conf]
    volumes: ["valkey-secrets:/run/threadkeep:ro", "valkey:/data"]
    depends_on: { secrets: *done }
    healthcheck:
      <<: *probe
      test: [CMD-SHELL, "valkey-cli ping 2>&1 | grep -q NOAUTH"]

  seaweedfs:
    <<: *server
    image: chrislusf/seaweedfs:4.44
    # Only S3 asks for a key, so only S3 can be reached, through the service s3.
    network_mode: none
    command:
      - server
      - -ip=127.0.0.1
      - -ip.bind=127.0.0.1
      - -master.telemetry=false
      - -master.volumeSizeLimitMB=256
      - -s3
      - -s3.localSocket=/sockets/s3.sock
      - -s3.port.iceberg=0
      - -s3.config=/run/threadkeep/s3.json
    volumes: ["seaweedfs-secrets:/run/threadkeep:ro", "seaweedfs:/data", "s3-socket:/sockets"]
    depends_on: { secrets: *done }
    healthcheck:
      <<: *probe
      test: [CMD, curl, --fail, --silent, "http://127.0.0.1:8333/healthz"]

  s3:
    <<: *server
    image: nginx:1.28.0-alpine
    # SeaweedFS's user, who owns the socket.
    user: "1000:1000"
    entrypoint: [nginx, -p, /tmp, -e, stderr, -c, /scripts/s3.conf]
    networks:
      default:
        aliases: [seaweedfs]
    volumes: [*scripts, "s3-socket:/sockets"]
    depends_on: { seaweedfs: *healthy }
    healthcheck:
      <<: *probe
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8333/healthz"]

  buckets:
    image: chrislusf/seaweedfs:4.44
    entrypoint: [sh, /scripts/buckets.sh]
    network_mode: service:seaweedfs
    environment: *retention
    volumes: [*scripts]
    depends_on: { seaweedfs: *healthy }

  langfuse:
    <<: *server
    image: langfuse/langfuse:4.16.0
    entrypoint: [dumb-init, --, sh, /scripts/with-secrets.sh, ./web/entrypoint.sh]
    command: [node, ./web/server.js, --keepAliveTimeout, "110000"]
    ports: ["127.0.0.1:${LANGFUSE_PORT:-3000}:3000"]
    environment:
      <<: *langfuse
      AUTH_DISABLE_SIGNUP: "true"
      LANGFUSE_INIT_ORG_ID: threadkeep
      LANGFUSE_INIT_ORG_NAME: Threadkeep
      LANGFUSE_INIT_PROJECT_ID: threadkeep
      LANGFUSE_INIT_PROJECT_NAME: Threadkeep
      LANGFUSE_INIT_USER_EMAIL: ${LANGFUSE_EMAIL:-admin@example.com}
      LANGFUSE_INIT_USER_NAME: Admin
    volumes: [*scripts, "langfuse-secrets:/run/threadkeep:ro"]
    depends_on: { postgres: *healthy, valkey: *healthy, clickhouse: *healthy, s3: *healthy, buckets: *done }
    healthcheck:
      <<: *probe
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:3000/api/public/health"]

  langfuse-worker:
    <<: *server
    image: langfuse/langfuse-worker:4.16.0
    entrypoint: [dumb-init, --, sh, /scripts/with-secrets.sh, ./worker/entrypoint.sh]
    command: [node, worker/dist/index.js]
    environment: *langfuse
    volumes: [*scripts, "langfuse-secrets:/run/threadkeep:ro"]
    depends_on: { langfuse: *healthy }
    healthcheck:
      <<: *probe
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:3030/api/health"]

  clickhouse:
    <<: *server
    image: clickhouse/clickhouse-server:25.12
    user: "101:101"
    entrypoint: [sh, /scripts/with-secrets.sh, /entrypoint.sh]
    environment:
      CLICKHOUSE_USER: langfuse
    volumes: [*scripts, "clickhouse-secrets:/run/threadkeep:ro", "clickhouse:/var/lib/clickhouse"]
    depends_on: { secrets: *done }
    healthcheck:
      <<: *probe
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8123/ping"]

  clickhouse-retention:
    image: clickhouse/clickhouse-server:25.12
    entrypoint: [sh, /scripts/with-secrets.sh, sh, /scripts/clickhouse-retention.sh]
    init: true
    environment: *retention
    volumes: [*scripts, "clickhouse-secrets:/run/threadkeep:ro"]
    # Langfuse makes the tables.
    depends_on: { langfuse: *healthy }

volumes:
  postgres:
  archive:
  s3-socket:
  valkey:
  seaweedfs:
  clickhouse:
  secrets:
  chat-secrets:
  memory-secrets:
  worker-secrets:
  orchestrator-secrets:
  operator-secrets:
  postgres-secrets:
  valkey-secrets:
  seaweedfs-secrets:
  clickhouse-secrets:
  langfuse-secrets:
