-- A chat is a tree. Its nodes are the rows of the kind 'message'. Every other row hangs on the
-- node that was the head when it was stored, and is on a branch whenever that node is.
ALTER TABLE message
    -- The node that this row follows, or 0 for none. NULL means the last node before it by seq, so a
    -- chat without branches stores nothing. If a node has several children, each of them names it.
    ADD parent_seq bigint,
    ADD off_branch boolean NOT NULL DEFAULT false,
    -- The JSON of content.parts and of the message as another library wrote it. It is
    -- text, and apart from extras, so that a page can be measured without reading it.
    ADD parts      text;

CREATE INDEX message_by_parent ON message (chat_id, agent_hash, parent_seq, seq) WHERE parent_seq IS NOT NULL;
-- Finds where a run of nodes that follow one another ends.
CREATE INDEX message_run_starts ON message (chat_id, agent_hash, seq) WHERE parent_seq >= 0 AND kind = 'message';

ALTER TABLE chat
    -- The node that ends the current branch. NULL stands for last_seq.
    ADD head_seq         bigint,
    -- The head may not be the newest node, so the next message must name its parent.
    ADD head_behind      boolean NOT NULL DEFAULT false,
    ADD branched         boolean NOT NULL DEFAULT false,
    ADD window_after_seq bigint NOT NULL DEFAULT 0,
    -- What last_seq was when the window last moved. A summary from before then starts somewhere else.
    ADD window_moved_seq bigint NOT NULL DEFAULT 0,
    -- An untrusted key has moved the head or the window, which must not rid it of the system messages.
    ADD moved_by_user    boolean NOT NULL DEFAULT false;

-- What has happened to stored messages, short of a delete. A row replaces the message's last one
-- with that op or its opposite, so the table also says which messages are off the branch.
CREATE TABLE message_change (
    tenant     text COLLATE "C" NOT NULL,
    chat_id    uuid NOT NULL,
    revision   bigint NOT NULL,
    seq        bigint NOT NULL,
    message_id uuid NOT NULL,
    op         text NOT NULL,
    changed_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    PRIMARY KEY (tenant, chat_id, revision),
    FOREIGN KEY (tenant, chat_id) REFERENCES chat ON DELETE CASCADE
) WITH (autovacuum_vacuum_scale_factor = 0.02);

CREATE UNIQUE INDEX message_change_by_seq ON message_change (tenant, chat_id, seq, op) WHERE seq > 0;

CALL guard_tenant_rows('message_change');

-- Whether a message is of a sort that memory holds, not counting events. Draft.Indexable says the same in Go.
CREATE FUNCTION is_indexed(kind text, role text, memory boolean, off_branch boolean) RETURNS boolean
    LANGUAGE sql IMMUTABLE
    RETURN memory AND NOT off_branch AND (kind = 'handoff_context' OR kind = 'message' AND role <> 'system');

-- An event is indexed too, but only a search that asks for events finds it, and nothing is learned from it.
CREATE FUNCTION is_indexed_event(kind text, memory boolean, off_branch boolean) RETURNS boolean
    LANGUAGE sql IMMUTABLE
    RETURN memory AND NOT off_branch AND kind = 'event';

CREATE OR REPLACE FUNCTION is_withheld(s fact_source) RETURNS boolean
    LANGUAGE sql STABLE
    RETURN NOT (SELECT memory FROM chat WHERE tenant = s.tenant AND id = s.chat_id) OR EXISTS (
        SELECT FROM message_change
        WHERE tenant = s.tenant AND chat_id = s.chat_id AND seq = s.seq AND seq > 0 AND op IN ('left', 'excluded'));

-- Suspends or resumes the facts that rest on messages which leave memory or come back to it.
CREATE FUNCTION apply_message_changes() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
DECLARE
    r record;
BEGIN
    FOR r IN
        SELECT s.tenant, s.bank_id, array_agg(s.fact_id) AS ids, bool_or(c.op IN ('left', 'excluded')) AS leaving
        FROM changed c, LATERAL (SELECT * FROM fact_source WHERE tenant = c.tenant AND chat_id = c.chat_id AND seq = c.seq OFFSET 0) s
        WHERE c.op IN ('left', 'returned', 'excluded', 'included')
        GROUP BY 1, 2 ORDER BY 2
    LOOP
        PERFORM FROM bank WHERE tenant = r.tenant AND id = r.bank_id FOR NO KEY UPDATE;
        -- A fact that is spared stands by itself from now on.
        DELETE FROM fact_source WHERE tenant = r.tenant AND r.leaving
            AND fact_id = ANY (ARRAY(SELECT id FROM fact f WHERE tenant = r.tenant AND id = ANY (r.ids) AND is_spared(f)));
        PERFORM suspend_facts(r.tenant, r.bank_id, r.ids);
    END LOOP;
    RETURN NULL;
END $$;

CREATE TRIGGER apply_to_facts AFTER INSERT ON message_change
    REFERENCING NEW TABLE AS changed
    FOR EACH STATEMENT EXECUTE FUNCTION apply_message_changes();

-- These two are as before, but know of off_branch and parts.
CREATE OR REPLACE FUNCTION count_sources(generation_id text, after_tenant text, after_id uuid, batch integer)
    RETURNS TABLE (tenant text, id uuid, source_id text, revision bigint, items bigint, pending boolean)
    LANGUAGE sql STABLE SECURITY DEFINER SET search_path FROM CURRENT
    AS $$
    SELECT s.tenant, s.id, s.source_id, s.revision,
           coalesce((
               SELECT (
                   SELECT count(*) FROM message m
                   WHERE m.chat_id = c.id AND m.agent_hash = c.agent_hash AND c.memory AND m.seq > c.cleared_seq
                     AND m.tenant = c.tenant AND (is_indexed(m.kind, m.role, m.memory, m.off_branch) OR is_indexed_event(m.kind, m.memory, m.off_branch)))
               FROM chat c WHERE c.tenant = s.tenant AND c.id = s.id AND c.archived_at IS NULL
           ), -1),
           EXISTS (SELECT FROM pending_change p WHERE p.source_id = s.source_id AND p.generation = generation_id)
               OR EXISTS (SELECT FROM index_generation g WHERE g.id = generation_id AND NOT g.queued)
    FROM (SELECT * FROM change_source WHERE (tenant, id) > (after_tenant, after_id) ORDER BY tenant, id LIMIT batch) s
    ORDER BY s.tenant, s.id
$$;

CREATE OR REPLACE FUNCTION sparse_partitions() RETURNS SETOF text
    LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT
    AS $$
DECLARE
    -- A row's fixed columns and its index entries, and the size of a partition that holds one row.
    row_bytes   CONSTANT bigint := 350;
    least_bytes CONSTANT bigint := 64 * 1024;
    most_bytes  CONSTANT bigint := 64 * 1024 * 1024;
    leaf       regclass;
    live_bytes bigint;
BEGIN
    FOR leaf IN SELECT relid FROM pg_partition_tree('message') WHERE isleaf AND pg_relation_size(relid) > 0 LOOP
        EXECUTE format(
            'SELECT coalesce(sum(bytes), 0) FROM (
                 SELECT $1 + pg_column_size(text) + pg_column_size(name) + pg_column_size(external_id)
                        + coalesce(pg_column_size(metadata), 0) + coalesce(pg_column_size(extras), 0)
                        + coalesce(pg_column_size(parts), 0) AS bytes
                 FROM %s LIMIT $2
             ) live', leaf)
        INTO live_bytes USING row_bytes, most_bytes / row_bytes + 1;
        IF live_bytes = 0 OR live_bytes <= most_bytes AND pg_total_relation_size(leaf) > 4 * live_bytes + least_bytes THEN
            RETURN NEXT leaf::text;
        END IF;
    END LOOP;
END $$;
