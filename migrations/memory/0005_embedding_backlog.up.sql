-- Words are indexed first and vectors follow, so that keyword search never waits for the embedder.

ALTER TABLE passage
    ALTER embedding DROP NOT NULL,
    -- The item's source, kept only while the passage has no vector.
    ADD waiting_source text COLLATE "C";

-- First parts come first, so a short message does not wait for the rest of a long one.
CREATE INDEX passage_waiting ON passage (waiting_source, scope, part, ordinal DESC) WHERE waiting_source IS NOT NULL;

GRANT UPDATE ON passage TO threadkeep_memory_runtime;

-- No passage below this ordinal lacks a vector. NULL if none does.
ALTER TABLE scope ADD first_waiting integer;

-- One row for each source that has passages without a vector.
CREATE TABLE embedding_backlog (
    tenant     text COLLATE "C" NOT NULL,
    generation text COLLATE "C" NOT NULL,
    scope      bigint NOT NULL,
    source     text COLLATE "C" NOT NULL,
    -- The lowest goes first. It is low for a small change of a user with little else waiting.
    priority   integer NOT NULL,
    -- Every passage stored before this moment has its vector.
    since      timestamptz NOT NULL DEFAULT now(),
    -- While claimed, due_at is when the claim expires.
    claimed    boolean NOT NULL DEFAULT false,
    due_at     timestamptz NOT NULL DEFAULT now(),
    attempts   integer NOT NULL DEFAULT 0,
    PRIMARY KEY (tenant, scope, source)
) WITH (fillfactor = 70, autovacuum_vacuum_scale_factor = 0.02);

CREATE INDEX embedding_backlog_by_turn ON embedding_backlog (generation, tenant, priority, due_at);
CREATE INDEX embedding_backlog_claimed ON embedding_backlog (tenant) WHERE claimed;

ALTER TABLE embedding_backlog ENABLE ROW LEVEL SECURITY;
CREATE POLICY tenant_rows ON embedding_backlog USING (tenant = current_tenant());
GRANT SELECT, INSERT, UPDATE, DELETE ON embedding_backlog TO threadkeep_memory_runtime;

-- Claims one source: the most urgent of the tenant with the fewest claims. From then on the source
-- takes turns with the other long ones, until something is added to it.
CREATE FUNCTION claim_embedding(target text, lease interval)
    RETURNS TABLE (tenant text, scope bigint, source text, attempts integer, claimed_at timestamptz)
    LANGUAGE sql SECURITY DEFINER SET search_path FROM CURRENT SET enable_seqscan = off SET enable_bitmapscan = off
    AS $$
    WITH RECURSIVE waiting AS (
        SELECT min(b.tenant) AS tenant FROM embedding_backlog b WHERE b.generation = target
        UNION ALL
        SELECT (SELECT min(b.tenant) FROM embedding_backlog b WHERE b.generation = target AND b.tenant > w.tenant)
        FROM waiting w WHERE w.tenant IS NOT NULL
    ), chosen AS (
        SELECT due.*
        FROM waiting w,
        LATERAL (SELECT count(*) AS claims FROM embedding_backlog b WHERE b.tenant = w.tenant AND b.claimed AND b.due_at > now()) running,
        LATERAL (
            SELECT b.tenant, b.scope, b.source, b.priority, b.due_at
            FROM embedding_backlog b
            WHERE b.generation = target AND b.tenant = w.tenant AND b.due_at <= now()
            ORDER BY b.priority, b.due_at
            LIMIT 1
            FOR NO KEY UPDATE SKIP LOCKED
        ) due
        ORDER BY running.claims, due.priority, due.due_at
        LIMIT 1
    )
    UPDATE embedding_backlog b SET claimed = true, due_at = now() + lease, priority = 2147483647
    FROM chosen
    WHERE (b.tenant, b.scope, b.source) = (chosen.tenant, chosen.scope, chosen.source)
    RETURNING b.tenant, b.scope, b.source, b.attempts, now()
$$;

CREATE FUNCTION total_embedding_backlog(target text, failed_after integer)
    RETURNS TABLE (pending bigint, failed bigint, oldest interval)
    LANGUAGE sql STABLE SECURITY DEFINER SET search_path FROM CURRENT
    AS $$
    SELECT count(*), count(*) FILTER (WHERE attempts >= failed_after), coalesce(now() - min(since), '0')
    FROM embedding_backlog WHERE generation = target
$$;

CREATE FUNCTION purge_embedding_backlog(target text) RETURNS void
    LANGUAGE sql SECURITY DEFINER SET search_path FROM CURRENT
    AS $$
    DELETE FROM embedding_backlog WHERE generation = (SELECT id FROM generation WHERE id = target AND dropped)
$$;
