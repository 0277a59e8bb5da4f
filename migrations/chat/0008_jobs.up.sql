-- Model work that waits for a chat. The table starts empty, so an upgrade reads no old chat.
CREATE TABLE chat_job (
    tenant           text COLLATE "C" NOT NULL,
    chat_id          uuid NOT NULL,
    kind             text NOT NULL,
    -- The nil UUID unless kind is 'consolidation'.
    consolidation_id uuid NOT NULL DEFAULT '00000000-0000-0000-0000-000000000000',
    -- A consolidation of many chats gives way to the tenant's other jobs.
    bulk             boolean NOT NULL DEFAULT false,
    -- How often it was asked for, less the requests that a run has served. No index holds these three, which each append changes.
    requests         integer NOT NULL DEFAULT 1,
    asked_at         timestamptz NOT NULL DEFAULT now(),
    -- Appends of one message of the user since the job was last claimed.
    turns            integer NOT NULL DEFAULT 0,
    due_at           timestamptz NOT NULL DEFAULT now(),
    attempts         integer NOT NULL DEFAULT 0,
    -- For a compaction: the turn's model, its window, and the room that its prompt had for history.
    model            text NOT NULL DEFAULT '',
    context_tokens   integer NOT NULL DEFAULT 0,
    history_tokens   integer NOT NULL DEFAULT 0,
    PRIMARY KEY (tenant, chat_id, kind, consolidation_id),
    FOREIGN KEY (tenant, chat_id) REFERENCES chat ON DELETE CASCADE
) WITH (fillfactor = 70, autovacuum_vacuum_scale_factor = 0.02);

-- As on chat, a predicate that always holds keeps an index to the queries that repeat it.
CREATE INDEX chat_job_by_turn ON chat_job (tenant, bulk, due_at) WHERE kind <> '';
CREATE INDEX chat_job_by_consolidation ON chat_job (tenant, consolidation_id) WHERE kind = 'consolidation';

CREATE TABLE consolidation (
    tenant     text COLLATE "C" NOT NULL,
    id         uuid NOT NULL,
    -- SHA-256 of the agent's and the user's ids. user_hash is NULL for all of the agent's users.
    agent_hash bytea NOT NULL,
    user_hash  bytea,
    -- The nil UUID for all of their chats.
    chat_id    uuid NOT NULL,
    chats      integer NOT NULL DEFAULT 0,
    failed     integer NOT NULL DEFAULT 0,
    facts      integer NOT NULL DEFAULT 0,
    summaries  integer NOT NULL DEFAULT 0,
    failure    text NOT NULL DEFAULT '',
    created_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (tenant, id)
);

CREATE INDEX consolidation_by_chat ON consolidation (tenant, chat_id, agent_hash) WHERE chats > 0;

-- Messages behind the extraction cursor that were never read, and are left to a consolidation.
CREATE TABLE unread_range (
    tenant      text COLLATE "C" NOT NULL,
    chat_id     uuid NOT NULL,
    after_seq   bigint NOT NULL,
    through_seq bigint NOT NULL,
    -- True if they were edited or came back to the current branch. The next extraction reads those.
    changed     boolean NOT NULL DEFAULT false,
    PRIMARY KEY (tenant, chat_id, through_seq),
    FOREIGN KEY (tenant, chat_id) REFERENCES chat ON DELETE CASCADE
);

-- Why the last attempt to read a chat for facts failed, until one succeeds.
CREATE TABLE failed_extraction (
    tenant    text COLLATE "C" NOT NULL,
    chat_id   uuid NOT NULL,
    failure   text NOT NULL,
    failed_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (tenant, chat_id),
    FOREIGN KEY (tenant, chat_id) REFERENCES chat ON DELETE CASCADE
);

CALL guard_tenant_rows('failed_extraction', 'chat_job', 'consolidation', 'unread_range');

-- Claims one due job, of the tenant that has the fewest among the caller's running ones. The claim
-- lasts until the caller has taken the chat's 'job' lease, which then keeps the chat from other claims.
CREATE FUNCTION claim_chat_job(running text[], per_tenant integer, lease interval, extracting boolean, enough_turns integer, pause interval)
    RETURNS SETOF chat_job
    LANGUAGE sql SECURITY DEFINER SET search_path FROM CURRENT SET enable_seqscan = off SET enable_bitmapscan = off
    AS $$
    DELETE FROM chat_job WHERE NOT extracting AND ctid = ANY (ARRAY(
        SELECT ctid FROM chat_job
        WHERE kind <> '' AND kind = 'extraction' AND NOT bulk AND asked_at <= now() - pause
        FOR UPDATE SKIP LOCKED));

    WITH RECURSIVE waiting AS (
        SELECT min(tenant) AS tenant FROM chat_job WHERE kind <> ''
        UNION ALL
        SELECT (SELECT min(j.tenant) FROM chat_job j WHERE j.tenant > w.tenant AND j.kind <> '')
        FROM waiting w WHERE w.tenant IS NOT NULL
    ), next AS MATERIALIZED (
        SELECT due.row_id
        FROM waiting w, LATERAL (
            SELECT j.ctid AS row_id, j.due_at FROM chat_job j
            WHERE j.tenant = w.tenant AND j.kind <> '' AND j.due_at <= now()
              AND (j.kind <> 'extraction' OR extracting AND (j.turns >= enough_turns OR j.asked_at <= now() - pause))
              -- Extraction waits for the reply, but not through one turn after another.
              AND NOT EXISTS (
                  SELECT FROM chat_lease l
                  WHERE l.tenant = j.tenant AND l.chat_id = j.chat_id AND l.expires_at > now()
                    AND (l.purpose = 'job' OR l.purpose = 'turn' AND j.kind = 'extraction' AND j.turns <= enough_turns))
            ORDER BY j.bulk, j.due_at
            LIMIT 1
            FOR NO KEY UPDATE SKIP LOCKED
        ) due
        WHERE cardinality(array_positions(running, w.tenant)) < per_tenant
        ORDER BY cardinality(array_positions(running, w.tenant)), due.due_at
        LIMIT 1
    )
    UPDATE chat_job SET due_at = now() + lease, turns = 0 WHERE ctid = (SELECT row_id FROM next) RETURNING *;
$$;

CREATE FUNCTION drop_old_consolidations(age interval) RETURNS void
    LANGUAGE sql SECURITY DEFINER SET search_path FROM CURRENT
    AS $$
    DELETE FROM consolidation c
    WHERE created_at < now() - age
      AND NOT EXISTS (SELECT FROM chat_job j WHERE j.tenant = c.tenant AND j.kind = 'consolidation' AND j.consolidation_id = c.id);
$$;

-- A turn's lease says which message it answers: the one with its external id, or else the one after
-- after_seq with its trace id. If it expires, it stays until that message has a failure notice.
ALTER TABLE chat_lease ADD trace_id text NOT NULL DEFAULT '', ADD after_seq bigint NOT NULL DEFAULT 0;

CREATE FUNCTION lost_turns(batch integer) RETURNS SETOF chat_lease
    LANGUAGE sql STABLE SECURITY DEFINER SET search_path FROM CURRENT
    AS $$ SELECT * FROM chat_lease WHERE trace_id <> '' AND expires_at <= now() ORDER BY expires_at DESC LIMIT batch $$;

CREATE OR REPLACE FUNCTION drop_finished_records() RETURNS void
    LANGUAGE sql SECURITY DEFINER SET search_path FROM CURRENT
    AS $$
    DELETE FROM removal WHERE NOT EXISTS (SELECT FROM removal_task WHERE removal_id = removal.id);
    DELETE FROM chat_lease WHERE expires_at < now() - interval '1 minute' AND trace_id = '';
$$;

-- Finds the system messages, which are in every prompt, among many thousands of others.
CREATE INDEX message_instructions ON message (chat_id, agent_hash, seq) WHERE role = 'system' AND kind = 'message';

-- One row: the Langfuse project that links to traces open, as the orchestrator last reported it.
CREATE TABLE trace_project (id text PRIMARY KEY);
INSERT INTO trace_project VALUES ('');
GRANT SELECT, UPDATE ON trace_project TO threadkeep_chat_runtime;
