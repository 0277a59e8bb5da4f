-- Optional strings are '' when absent, so that unique keys and comparisons need no thought for NULL.

CREATE TABLE chat (
    tenant         text COLLATE "C" NOT NULL,
    -- A UUIDv7 on server time, whatever created_at says. It picks the month's partition of message.
    id             uuid NOT NULL,
    agent_id       text COLLATE "C" NOT NULL,
    user_id        text COLLATE "C" NOT NULL,
    -- Stands for agent_id, which may be a kilobyte long, in every row of message.
    agent_hash     integer NOT NULL,
    external_id    text NOT NULL,
    -- SHA-256 of external_id, or NULL. Three of the caller's strings would overflow a B-tree entry.
    external_hash  bytea,
    title          text NOT NULL,
    -- The message that the title was made from, or 0.
    title_seq      bigint NOT NULL DEFAULT 0,
    -- json, since jsonb would reorder keys and respell numbers.
    metadata       json,
    memory         boolean NOT NULL,
    message_count  bigint NOT NULL DEFAULT 0,
    last_seq       bigint NOT NULL DEFAULT 0,
    -- Memory has forgotten the messages up to this one.
    cleared_seq    bigint NOT NULL DEFAULT 0,
    -- Raising revision is what queues the chat for indexing.
    revision       bigint NOT NULL DEFAULT 0,
    -- The last revision that voided all that was indexed: a clear, or a change of memory.
    reset_revision bigint NOT NULL DEFAULT 0,
    created_at     timestamptz NOT NULL,
    updated_at     timestamptz NOT NULL,
    archived_at    timestamptz,
    PRIMARY KEY (tenant, id)
);

CREATE UNIQUE INDEX chat_by_external_id ON chat (tenant, external_hash, agent_id, user_id) WHERE external_hash IS NOT NULL;

-- Row-level security adds the tenant to every query, so a lookup of one row could use these too.
-- While the table is small the planner sees no difference, and its cached plan then reads the whole
-- tenant. The predicate holds for every row: it keeps an index to the queries that repeat it.
CREATE INDEX chat_by_activity ON chat (tenant, updated_at, id) WHERE tenant <> '';
CREATE INDEX chat_by_owner ON chat (tenant, agent_id, user_id, updated_at, id) WHERE tenant <> '';
CREATE INDEX chat_by_user ON chat (tenant, user_id) WHERE tenant <> '';

-- A chat lives in exactly one partition, so its seq can be unique and a page reads one index.
-- There is no foreign key to chat: adding a partition would then have to block writes to chat.
CREATE TABLE message (
    chat_id      uuid NOT NULL,
    id           uuid NOT NULL,
    seq          bigint NOT NULL,
    created_at   timestamptz NOT NULL,
    reply_to_seq bigint,
    covers_seq   bigint,
    agent_hash   integer NOT NULL,
    memory       boolean NOT NULL,
    tenant       text COLLATE "C" NOT NULL,
    role         text NOT NULL,
    kind         text NOT NULL,
    status       text NOT NULL,
    name         text NOT NULL,
    external_id  text NOT NULL,
    trace_id     text NOT NULL,
    text         text NOT NULL,
    metadata     json,
    -- What no query looks into: toolRefs, attachments, model, provider, usage and budget.
    extras       json,
    PRIMARY KEY (chat_id, agent_hash, seq)
) PARTITION BY RANGE (chat_id);

CREATE INDEX message_by_id ON message (id);
-- Finds a summary among many thousands of plain messages.
CREATE INDEX message_notes ON message (chat_id, agent_hash, seq) WHERE kind <> 'message';

-- Makes appends idempotent. It is apart from message because it outlives a row there that is
-- deleted or archived, and because an append then locks only the partition that it writes to.
CREATE TABLE message_key (
    chat_id       uuid NOT NULL,
    message_id    uuid NOT NULL,
    seq           bigint NOT NULL,
    tenant        text COLLATE "C" NOT NULL,
    external_hash bytea NOT NULL,
    -- SHA-256 of the role and content; NULL once the message is deleted. It is empty where
    -- external_hash stands for the id that an imported message had in its file.
    content_hash  bytea,
    PRIMARY KEY (chat_id, external_hash)
);

CREATE TABLE deleted_message (
    tenant     text COLLATE "C" NOT NULL,
    chat_id    uuid NOT NULL,
    revision   bigint NOT NULL,
    seq        bigint NOT NULL,
    message_id uuid NOT NULL,
    -- True if it was deleted before the export that brought it here.
    imported   boolean NOT NULL DEFAULT false,
    PRIMARY KEY (chat_id, revision),
    FOREIGN KEY (tenant, chat_id) REFERENCES chat ON DELETE CASCADE
);

-- The hash of the id that an imported chat had in its file. Messages keep theirs in message_key.
CREATE TABLE chat_origin (
    tenant      text COLLATE "C" NOT NULL,
    origin_hash bytea NOT NULL,
    chat_id     uuid NOT NULL,
    PRIMARY KEY (origin_hash, chat_id),
    FOREIGN KEY (tenant, chat_id) REFERENCES chat ON DELETE CASCADE
);

CREATE INDEX chat_origin_by_chat ON chat_origin (chat_id);

-- Keeps an import from bringing back a chat that was deleted. All three are SHA-256.
CREATE TABLE deleted_chat (
    tenant        text COLLATE "C" NOT NULL,
    user_hash     bytea NOT NULL,
    agent_hash    bytea NOT NULL,
    external_hash bytea NOT NULL,
    PRIMARY KEY (tenant, user_hash, agent_hash, external_hash)
);

-- The first message of chat_id quotes these messages of another chat, and goes when one of them does.
CREATE TABLE handoff_note (
    tenant         text COLLATE "C" NOT NULL,
    chat_id        uuid PRIMARY KEY,
    source_chat_id uuid NOT NULL,
    source_seqs    bigint[] NOT NULL,
    FOREIGN KEY (tenant, chat_id) REFERENCES chat ON DELETE CASCADE
);

CREATE INDEX handoff_note_by_source ON handoff_note (source_chat_id);

-- Outlives its chat, so that an erasure can wait for the holder to stop.
CREATE TABLE chat_lease (
    tenant      text COLLATE "C" NOT NULL,
    chat_id     uuid NOT NULL,
    purpose     text NOT NULL,
    holder      text NOT NULL,
    external_id text NOT NULL,
    cancelled   boolean NOT NULL DEFAULT false,
    started_at  timestamptz NOT NULL DEFAULT now(),
    expires_at  timestamptz NOT NULL,
    PRIMARY KEY (chat_id, purpose)
);

CREATE TABLE job_lease (
    name       text PRIMARY KEY,
    holder     text NOT NULL,
    expires_at timestamptz NOT NULL
);

GRANT SELECT, INSERT, UPDATE, DELETE ON job_lease TO threadkeep_chat_runtime;

-- Puts a table of tenants' rows under row-level security, and opens it to the runtime role.
CREATE PROCEDURE guard_tenant_rows(VARIADIC tables regclass[])
    LANGUAGE plpgsql
    AS $$
DECLARE
    name regclass;
BEGIN
    FOREACH name IN ARRAY tables LOOP
        EXECUTE format('ALTER TABLE %s ENABLE ROW LEVEL SECURITY', name);
        EXECUTE format('CREATE POLICY tenant_rows ON %s USING (tenant = current_tenant())', name);
        EXECUTE format('GRANT SELECT, INSERT, UPDATE, DELETE ON %s TO threadkeep_chat_runtime', name);
    END LOOP;
END $$;

CALL guard_tenant_rows('chat', 'message', 'message_key', 'deleted_message', 'chat_origin', 'deleted_chat', 'handoff_note', 'chat_lease');

-- The lowest UUIDv7 of a moment.
CREATE FUNCTION first_id_at(moment timestamptz) RETURNS uuid
    LANGUAGE sql IMMUTABLE
    RETURN rpad(lpad(to_hex((extract(epoch FROM moment) * 1000)::bigint), 12, '0'), 32, '0')::uuid;

-- Makes the partitions of a moment's month, if they are missing. It creates and then attaches,
-- because CREATE TABLE ... PARTITION OF would queue every append behind the slowest reader.
-- The runtime role gets no grant on them: reading a partition directly would bypass the policy.
CREATE FUNCTION ensure_message_partition(moment timestamptz) RETURNS void
    LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT SET timezone = 'UTC' SET lock_timeout = '2s'
    AS $$
DECLARE
    hashes CONSTANT integer := 4;
    month  timestamptz := date_trunc('month', moment);
    parent text := 'message_' || to_char(month, 'YYYY_MM');
BEGIN
    PERFORM pg_advisory_xact_lock(hashtext(parent));
    IF EXISTS (SELECT FROM pg_class WHERE relname = parent AND relnamespace = current_schema()::regnamespace) THEN
        RETURN;
    END IF;

    EXECUTE format('CREATE TABLE %I (LIKE message) PARTITION BY HASH (agent_hash)', parent);
    FOR remainder IN 0 .. hashes - 1 LOOP
        EXECUTE format('CREATE TABLE %I PARTITION OF %I FOR VALUES WITH (MODULUS %s, REMAINDER %s)',
            parent || '_' || remainder, parent, hashes, remainder);
    END LOOP;
    EXECUTE format('ALTER TABLE message ATTACH PARTITION %I FOR VALUES FROM (%L) TO (%L)',
        parent, first_id_at(month), first_id_at(month + interval '1 month'));
END $$;

SELECT ensure_message_partition(now()), ensure_message_partition(now() + interval '1 month');
