-- The change feed: what each generation of the index has yet to learn.

CREATE TABLE index_generation (
    id            text COLLATE "C" PRIMARY KEY,
    opened_at     timestamptz NOT NULL DEFAULT now(),
    -- False until every source that existed at opening is pending; the next two say how far that has come.
    queued        boolean NOT NULL DEFAULT false,
    queued_tenant text COLLATE "C" NOT NULL DEFAULT '',
    queued_id     uuid NOT NULL DEFAULT '00000000-0000-0000-0000-000000000000',
    -- Raised here and in the memory database, so that a restored backup of either shows.
    mark          bigint NOT NULL DEFAULT 0
);

GRANT SELECT, UPDATE ON index_generation TO threadkeep_chat_runtime;

CREATE TABLE worker_heartbeat (
    only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    seen_at  timestamptz NOT NULL
);

GRANT SELECT, INSERT, UPDATE ON worker_heartbeat TO threadkeep_chat_runtime;

-- One row for each source (a chat, or a bank of facts) that a generation is behind on.
CREATE TABLE pending_change (
    tenant     text COLLATE "C" NOT NULL,
    generation text COLLATE "C" NOT NULL,
    source_id  text COLLATE "C" NOT NULL,
    -- '' on the side on which a bank is shared.
    agent_id   text COLLATE "C" NOT NULL,
    user_id    text COLLATE "C" NOT NULL,
    revision   bigint NOT NULL,
    -- Every change acknowledged before this moment is in the index.
    since      timestamptz NOT NULL DEFAULT now(),
    -- Imports and rebuilds give way to live changes.
    bulk       boolean NOT NULL,
    -- While claimed, due_at is when the claim expires.
    claimed    boolean NOT NULL DEFAULT false,
    due_at     timestamptz NOT NULL DEFAULT now(),
    attempts   integer NOT NULL DEFAULT 0,
    PRIMARY KEY (source_id, generation)
) WITH (fillfactor = 70, autovacuum_vacuum_scale_factor = 0.02);

-- As on chat, a predicate that always holds keeps an index to the queries that repeat it.
CREATE INDEX pending_change_by_turn ON pending_change (tenant, bulk, due_at) WHERE generation <> '';
CREATE INDEX pending_change_claimed ON pending_change (tenant) WHERE claimed;
CREATE INDEX pending_change_by_scope ON pending_change (tenant, generation, agent_id, user_id) WHERE tenant <> '';

-- What was taken away but may still be in the index. Every search reads this, so it is
-- apart from pending_change, which an import makes large.
CREATE TABLE hidden_item (
    tenant     text COLLATE "C" NOT NULL,
    generation text COLLATE "C" NOT NULL,
    source_id  text COLLATE "C" NOT NULL,
    agent_id   text COLLATE "C" NOT NULL,
    user_id    text COLLATE "C" NOT NULL,
    revision   bigint NOT NULL,
    -- Equal to source_id if the whole source is hidden.
    item_id    text NOT NULL,
    hidden_at  timestamptz NOT NULL DEFAULT now()
) WITH (autovacuum_vacuum_scale_factor = 0.02);

CREATE INDEX hidden_item_by_source ON hidden_item (source_id, generation);
CREATE INDEX hidden_item_by_scope ON hidden_item (tenant, generation, agent_id, user_id) WHERE tenant <> '';

-- Records a change of one of the current tenant's sources for every generation. Call it under the
-- source's lock, with a revision higher than any before. Until the index confirms that revision,
-- searches leave out the ids in hide: items, or the source's own id for all of it.
--
-- It writes the row even if one exists. Otherwise a worker could delete the row that it relied on.
CREATE FUNCTION queue_change(source text, agent text, "user" text, new_revision bigint, hide text[] DEFAULT '{}')
    RETURNS void
    LANGUAGE plpgsql
    AS $$
BEGIN
    WITH queued AS (
        INSERT INTO pending_change AS p (tenant, generation, source_id, agent_id, user_id, revision, bulk)
        SELECT current_tenant(), g.id, source, agent, "user", new_revision,
               current_setting('threadkeep.bulk', true) IS NOT DISTINCT FROM 'on'
        FROM index_generation g
        ON CONFLICT (source_id, generation) DO UPDATE
            SET revision = excluded.revision, bulk = p.bulk AND excluded.bulk
        RETURNING generation
    )
    INSERT INTO hidden_item (tenant, generation, source_id, agent_id, user_id, revision, item_id)
    SELECT current_tenant(), queued.generation, source, agent, "user", new_revision, item
    FROM queued, unnest(hide) AS item;
END $$;

-- A trigger, so that no statement can change a chat and forget the feed.
CREATE FUNCTION queue_chat_change() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
DECLARE
    source text := 'chat-' || coalesce(NEW.id, OLD.id);
    hide   text[] := '{}';
BEGIN
    IF TG_OP = 'DELETE' THEN
        PERFORM queue_change(source, OLD.agent_id, OLD.user_id, OLD.revision + 1, ARRAY[source]);
        RETURN NULL;
    END IF;

    IF NEW.reset_revision > OLD.reset_revision THEN
        hide := ARRAY[source];
    ELSIF NEW.message_count < OLD.message_count THEN
        hide := ARRAY(SELECT 'message-' || message_id FROM deleted_message WHERE chat_id = NEW.id AND revision > OLD.revision);
    END IF;
    PERFORM queue_change(source, NEW.agent_id, NEW.user_id, NEW.revision, hide);
    RETURN NULL;
END $$;

CREATE TRIGGER queue_inserted AFTER INSERT ON chat
    FOR EACH ROW WHEN (NEW.revision > 0) EXECUTE FUNCTION queue_chat_change();
CREATE TRIGGER queue_updated AFTER UPDATE ON chat
    FOR EACH ROW WHEN (NEW.revision > OLD.revision) EXECUTE FUNCTION queue_chat_change();
CREATE TRIGGER queue_deleted AFTER DELETE ON chat
    FOR EACH ROW WHEN (OLD.revision > 0) EXECUTE FUNCTION queue_chat_change();

-- Everything that can be indexed, and every scope that has data. A migration that adds a kind
-- of source replaces these two views, adding its rows with UNION ALL.
CREATE VIEW change_source WITH (security_invoker) AS
    SELECT tenant, id, 'chat-' || id AS source_id, agent_id, user_id, revision FROM chat;

CREATE VIEW data_scope WITH (security_invoker) AS
    SELECT tenant, agent_id, user_id, 1 AS chats, message_count AS messages FROM chat;

GRANT SELECT ON change_source, data_scope TO threadkeep_chat_runtime;

-- Opening and retiring lock pending_change for an instant. That waits out the writers that have
-- read the old list of generations, and those that follow read the new one.
CREATE FUNCTION open_generation(generation_id text) RETURNS void
    LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT SET lock_timeout = '250ms'
    AS $$
BEGIN
    IF NOT EXISTS (SELECT FROM index_generation WHERE id = generation_id) THEN
        LOCK TABLE pending_change IN SHARE MODE;
        INSERT INTO index_generation (id) VALUES (generation_id) ON CONFLICT DO NOTHING;
    END IF;
END $$;

CREATE FUNCTION retire_generation(generation_id text) RETURNS void
    LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT SET lock_timeout = '250ms'
    AS $$
BEGIN
    IF EXISTS (SELECT FROM index_generation WHERE id = generation_id) THEN
        LOCK TABLE pending_change IN SHARE MODE;
        DELETE FROM index_generation WHERE id = generation_id;
    END IF;
END $$;

CREATE FUNCTION drop_retired_changes() RETURNS void
    LANGUAGE sql SECURITY DEFINER SET search_path FROM CURRENT
    AS $$
    DELETE FROM pending_change WHERE generation NOT IN (SELECT id FROM index_generation);
    DELETE FROM hidden_item WHERE generation NOT IN (SELECT id FROM index_generation);
$$;

-- Makes the next sources pending for a generation, and reports whether all now are.
CREATE FUNCTION queue_sources(generation_id text, batch integer) RETURNS boolean
    LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT
    AS $$
DECLARE
    g    index_generation;
    last record;
BEGIN
    SELECT * INTO g FROM index_generation WHERE id = generation_id AND NOT queued;
    IF NOT FOUND THEN
        RETURN true;
    END IF;

    WITH next AS (
        SELECT * FROM change_source WHERE (tenant, id) > (g.queued_tenant, g.queued_id) ORDER BY tenant, id LIMIT batch
    ), queued AS (
        INSERT INTO pending_change AS p (tenant, generation, source_id, agent_id, user_id, revision, since, bulk)
        SELECT tenant, g.id, source_id, agent_id, user_id, revision, g.opened_at, true FROM next WHERE revision > 0
        ON CONFLICT (source_id, generation) DO NOTHING
    )
    SELECT tenant, id INTO last FROM next ORDER BY tenant DESC, id DESC LIMIT 1;

    UPDATE index_generation
    SET queued = queued OR last.id IS NULL, queued_tenant = coalesce(last.tenant, ''), queued_id = coalesce(last.id, queued_id)
    WHERE id = generation_id;
    RETURN last.id IS NULL;
END $$;

-- Claims due work, one source of each tenant in turn. The table is empty one minute and large the
-- next, so its statistics are no guide to a plan.
CREATE FUNCTION claim_changes(total integer, per_tenant integer, lease interval)
    RETURNS TABLE (generation text, tenant text, source_id text, revision bigint, attempts integer, since timestamptz)
    LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT
    SET enable_seqscan = off SET enable_bitmapscan = off SET plan_cache_mode = force_generic_plan
    AS $$
#variable_conflict use_column
BEGIN
    RETURN QUERY
    WITH RECURSIVE waiting AS (
        SELECT min(tenant) AS tenant FROM pending_change WHERE generation <> ''
        UNION ALL
        SELECT (SELECT min(p.tenant) FROM pending_change p WHERE p.tenant > w.tenant AND p.generation <> '')
        FROM waiting w WHERE w.tenant IS NOT NULL
    ), candidate AS (
        SELECT due.row_id, due.due_at, running.claims + row_number() OVER (PARTITION BY w.tenant ORDER BY due.bulk, due.due_at) AS turn
        FROM waiting w,
        LATERAL (
            SELECT count(*) AS claims FROM pending_change p WHERE p.tenant = w.tenant AND p.claimed AND p.due_at > now()
        ) running,
        LATERAL (
            SELECT p.ctid AS row_id, p.bulk, p.due_at
            FROM pending_change p
            WHERE p.tenant = w.tenant AND p.generation <> '' AND p.due_at <= now()
              AND p.generation = ANY (ARRAY(SELECT id FROM index_generation))
            ORDER BY p.bulk, p.due_at
            LIMIT least(total, greatest(per_tenant - running.claims, 0))
            FOR NO KEY UPDATE SKIP LOCKED
        ) due
        ORDER BY turn, due.due_at
        LIMIT total
    )
    UPDATE pending_change p SET claimed = true, due_at = now() + lease
    WHERE p.ctid = ANY (ARRAY(SELECT row_id FROM candidate))
    RETURNING p.generation, p.tenant, p.source_id, p.revision, p.attempts, p.since;
END $$;

CREATE FUNCTION total_backlog(generation_id text, failed_after integer)
    RETURNS TABLE (pending bigint, failed bigint, oldest timestamptz)
    LANGUAGE sql STABLE SECURITY DEFINER SET search_path FROM CURRENT
    AS $$
    SELECT count(*), count(*) FILTER (WHERE attempts >= failed_after), min(since)
    FROM pending_change WHERE generation = generation_id
$$;

-- What an index should hold of the next sources. Only the items of a live chat are counted.
CREATE FUNCTION count_sources(generation_id text, after_tenant text, after_id uuid, batch integer)
    RETURNS TABLE (tenant text, id uuid, source_id text, revision bigint, items bigint, pending boolean)
    LANGUAGE sql STABLE SECURITY DEFINER SET search_path FROM CURRENT
    AS $$
    SELECT s.tenant, s.id, s.source_id, s.revision,
           coalesce((
               SELECT (
                   SELECT count(*) FROM message m
                   WHERE m.chat_id = c.id AND m.agent_hash = c.agent_hash AND c.memory AND m.seq > c.cleared_seq
                     AND m.memory AND (m.kind = 'handoff_context' OR m.kind = 'message' AND m.role <> 'system'))
               FROM chat c WHERE c.tenant = s.tenant AND c.id = s.id AND c.archived_at IS NULL
           ), -1),
           EXISTS (SELECT FROM pending_change p WHERE p.source_id = s.source_id AND p.generation = generation_id)
               OR EXISTS (SELECT FROM index_generation g WHERE g.id = generation_id AND NOT g.queued)
    FROM (SELECT * FROM change_source WHERE (tenant, id) > (after_tenant, after_id) ORDER BY tenant, id LIMIT batch) s
    ORDER BY s.tenant, s.id
$$;

-- Removals tell other stores what to clean. A store in this database reacts in the same commit,
-- with a trigger on removal. Any other registers as a consumer, and confirms each row.

CREATE TABLE removal_consumer (
    name text PRIMARY KEY,
    note text NOT NULL
);

GRANT SELECT ON removal_consumer TO threadkeep_chat_runtime;

CREATE TABLE removal (
    tenant     text COLLATE "C" NOT NULL,
    id         bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    -- An erasure writes a 'chat' row for each of its chats, and then one 'erasure' row.
    kind       text NOT NULL CHECK (kind IN ('message', 'chat', 'clear', 'erasure')),
    -- '' means any, and only in an erasure.
    agent_id   text COLLATE "C" NOT NULL,
    user_id    text COLLATE "C" NOT NULL,
    chat_id    uuid,
    message_id uuid,
    trace_id   text NOT NULL DEFAULT '',
    removed_at timestamptz NOT NULL DEFAULT clock_timestamp()
);

-- A consumer has yet to confirm this removal. One that waits for none is deleted.
CREATE TABLE removal_task (
    tenant     text COLLATE "C" NOT NULL,
    removal_id bigint NOT NULL REFERENCES removal,
    consumer   text NOT NULL,
    failure    text NOT NULL DEFAULT '',
    due_at     timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (removal_id, consumer)
);

CREATE INDEX removal_task_by_turn ON removal_task (consumer, due_at);

CALL guard_tenant_rows('pending_change', 'hidden_item', 'removal', 'removal_task');

CREATE FUNCTION assign_removals() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    INSERT INTO removal_task (tenant, removal_id, consumer) SELECT added.tenant, added.id, c.name FROM added, removal_consumer c;
    RETURN NULL;
END $$;

CREATE TRIGGER assign AFTER INSERT ON removal
    REFERENCING NEW TABLE AS added FOR EACH STATEMENT EXECUTE FUNCTION assign_removals();

-- Work that began before a removal may yet write to the consumer's store, so it holds the removal back.
CREATE FUNCTION claim_removals(consumer_name text, consumer_note text, total integer, lease interval) RETURNS SETOF removal
    LANGUAGE sql SECURITY DEFINER SET search_path FROM CURRENT
    AS $$
    INSERT INTO removal_consumer SELECT consumer_name, consumer_note
    WHERE NOT EXISTS (SELECT FROM removal_consumer WHERE name = consumer_name AND note = consumer_note)
    ON CONFLICT (name) DO UPDATE SET note = excluded.note;

    WITH due AS MATERIALIZED (
        SELECT r.* FROM removal_task t JOIN removal r ON r.id = t.removal_id
        WHERE t.consumer = consumer_name AND t.due_at <= now()
          AND NOT EXISTS (SELECT FROM chat_lease l WHERE l.chat_id = r.chat_id AND l.started_at <= r.removed_at AND l.expires_at > now())
        ORDER BY t.due_at
        LIMIT total
        FOR UPDATE OF t SKIP LOCKED
    ), claimed AS (
        UPDATE removal_task SET due_at = now() + lease WHERE consumer = consumer_name AND removal_id IN (SELECT id FROM due)
    )
    SELECT * FROM due;
$$;

CREATE FUNCTION settle_removals(consumer_name text, ids bigint[], reason text) RETURNS void
    LANGUAGE sql SECURITY DEFINER SET search_path FROM CURRENT
    AS $$
    UPDATE removal_task SET failure = reason WHERE consumer = consumer_name AND removal_id = ANY (ids) AND reason <> '';
    DELETE FROM removal_task WHERE consumer = consumer_name AND removal_id = ANY (ids) AND reason = '';
$$;

CREATE FUNCTION drop_finished_records() RETURNS void
    LANGUAGE sql SECURITY DEFINER SET search_path FROM CURRENT
    AS $$
    DELETE FROM removal WHERE NOT EXISTS (SELECT FROM removal_task WHERE removal_id = removal.id);
    DELETE FROM chat_lease WHERE expires_at < now() - interval '1 minute';
$$;
