# For small hosts: docker compose -f docker-compose.yml -f deploy/compose/without-langfuse.yml up
x-left-out: &left-out
  profiles: [langfuse]

x-untraced: &untraced
  environment:
    LANGFUSE_BASE_URL: ""
    LANGFUSE_PUBLIC_URL: ""

services:
  secrets:
    environment:
      WITHOUT_LANGFUSE: "true"
  chat: *untraced
  orchestrator:
    environment:
      LANGFUSE_BASE_URL: ""
  cli: *untraced
  langfuse: *left-out
  langfuse-worker: *left-out
  clickhouse: *left-out
  clickhouse-retention: *left-out
