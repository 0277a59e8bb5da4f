# Spreads the index over two workers, with `postgres` as their coordinator. See docs/scaling.md.
x-citus: &citus
  image: threadkeep-citus:14.0
  pull_policy: build
  build:
    context: deploy/compose
    dockerfile: citus.Dockerfile
  command:
    - postgres
    - --shared_preload_libraries=citus
    - --wal_level=logical
    - --citus.node_conninfo=sslmode=prefer
    - --max_connections=300
    - --shared_buffers=${POSTGRES_SHARED_BUFFERS:-512MB}
    - --max_wal_size=2GB
    - --random_page_cost=1.1
    - --jit=off
    - --log_error_verbosity=terse

x-citus-worker: &citus-worker
  <<: *citus
  restart: unless-stopped
  logging:
    driver: local
  entrypoint: [sh, /scripts/with-secrets.sh, docker-entrypoint.sh]
  shm_size: 512m
  stop_grace_period: 1m
  depends_on:
    secrets: { condition: service_completed_successfully }
  healthcheck:
    test: [CMD, pg_isready, --host, 127.0.0.1, --username, postgres]
    interval: 5s
    start_period: 5m

services:
  postgres: *citus

  citus-1:
    <<: *citus-worker
    volumes: ["./deploy/compose:/scripts:ro", "postgres-secrets:/run/threadkeep:ro", "citus-1:/var/lib/postgresql"]

  citus-2:
    <<: *citus-worker
    volumes: ["./deploy/compose:/scripts:ro", "postgres-secrets:/run/threadkeep:ro", "citus-2:/var/lib/postgresql"]

  secrets:
    environment:
      WITH_CITUS: "true"

  distribute:
    build:
      context: .
      dockerfile: deploy/Dockerfile
    entrypoint: [threadkeep, --env-file, /run/threadkeep/env]
    command: [distribute, "citus-1:5432", "citus-2:5432"]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    volumes: ["operator-secrets:/run/threadkeep:ro"]
    depends_on:
      migrate: { condition: service_completed_successfully }
      citus-1: { condition: service_healthy }
      citus-2: { condition: service_healthy }

  # `up --wait` takes a job that exits for a failure, unless a service waits for it.
  worker:
    depends_on:
      distribute: { condition: service_completed_successfully }

volumes:
  citus-1:
  citus-2:
