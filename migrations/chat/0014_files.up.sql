-- An upload. Its bytes are in the bucket.
CREATE TABLE file (
    tenant     text COLLATE "C" NOT NULL,
    id         uuid NOT NULL,
    object_key text NOT NULL,
    -- These five are empty until all the bytes have arrived, and nothing finds the file meanwhile.
    agent_id   text COLLATE "C" NOT NULL DEFAULT '',
    user_id    text COLLATE "C" NOT NULL DEFAULT '',
    name       text NOT NULL DEFAULT '',
    media_type text NOT NULL DEFAULT '',
    sha256     text NOT NULL DEFAULT '',
    size       bigint NOT NULL DEFAULT 0,
    -- NULL until it is first needed. It is '' if the file has none, and no_text then says why.
    text       text,
    no_text    text NOT NULL DEFAULT '',
    created_at timestamptz NOT NULL DEFAULT now(),
    -- NULL once a message or a document has held it. It then goes with the last that does.
    expires_at timestamptz DEFAULT now() + interval '1 day',
    PRIMARY KEY (tenant, id)
);

CREATE INDEX file_by_user ON file (tenant, user_id) WHERE user_id <> '';
CREATE INDEX file_by_expiry ON file (expires_at) WHERE expires_at IS NOT NULL;

-- A message holds a file. The row stays while the message is in the archive.
CREATE TABLE file_hold (
    tenant     text COLLATE "C" NOT NULL,
    chat_id    uuid NOT NULL,
    seq        bigint NOT NULL,
    file_id    uuid NOT NULL,
    message_id uuid NOT NULL,
    -- The message is one that a restricted key may not read.
    hidden     boolean NOT NULL,
    -- Memory may index the message, as far as the message itself decides that.
    indexed    boolean NOT NULL DEFAULT false,
    -- The last document that the file has been in this chat, which may have gone.
    last_document_id uuid,
    PRIMARY KEY (tenant, chat_id, seq, file_id),
    FOREIGN KEY (tenant, file_id) REFERENCES file ON DELETE CASCADE
);

CREATE INDEX file_hold_by_file ON file_hold (tenant, file_id, chat_id);

-- A source of the change feed. Its owner never changes.
CREATE TABLE document (
    tenant        text COLLATE "C" NOT NULL,
    id            uuid NOT NULL,
    -- '' on the side on which its bank is shared.
    agent_id      text COLLATE "C" NOT NULL,
    user_id       text COLLATE "C" NOT NULL,
    -- The id that an imported document had in its file.
    origin_id     uuid,
    -- Set if it is a chat's attachment. Only settle_attachments makes those, and they have no external_hash.
    chat_id       uuid,
    external_id   text NOT NULL,
    external_hash bytea,
    title         text NOT NULL,
    file_id       uuid,
    format        text NOT NULL DEFAULT '',
    -- NULL until an attachment has been read.
    text          text,
    -- Of what was sent: the text, or the file's bytes.
    sha256        text NOT NULL,
    metadata      json,
    sections      integer NOT NULL DEFAULT 0,
    revision      bigint NOT NULL DEFAULT 1,
    created_at    timestamptz NOT NULL DEFAULT now(),
    updated_at    timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (tenant, id),
    FOREIGN KEY (tenant, file_id) REFERENCES file ON DELETE SET NULL (file_id)
);

CREATE UNIQUE INDEX document_by_external_id ON document (tenant, external_hash, agent_id, user_id) WHERE external_hash IS NOT NULL;
CREATE INDEX document_by_owner ON document (tenant, agent_id, user_id, id) WHERE chat_id IS NULL;
CREATE INDEX document_by_chat ON document (tenant, chat_id) WHERE chat_id IS NOT NULL;
CREATE INDEX document_by_file ON document (tenant, file_id) WHERE file_id IS NOT NULL;

-- What the index takes as one item. In order, the sections are the document's text, scrubbed of credentials.
CREATE TABLE document_section (
    tenant      text COLLATE "C" NOT NULL,
    document_id uuid NOT NULL,
    number      integer NOT NULL,
    heading     text NOT NULL,
    text        text NOT NULL,
    -- A PDF has pages, and any other document lines. The others are 0.
    first_line  integer NOT NULL,
    last_line   integer NOT NULL,
    page        integer NOT NULL,
    PRIMARY KEY (tenant, document_id, number),
    FOREIGN KEY (tenant, document_id) REFERENCES document ON DELETE CASCADE
);

-- Keeps an import from bringing back a file or a document that was deleted. The hashes are SHA-256.
CREATE TABLE deleted_id (
    tenant     text COLLATE "C" NOT NULL,
    id         uuid NOT NULL,
    agent_hash bytea NOT NULL,
    user_hash  bytea NOT NULL,
    PRIMARY KEY (tenant, id)
);

CALL guard_tenant_rows('file', 'file_hold', 'document', 'document_section', 'deleted_id');

CREATE OR REPLACE VIEW change_source WITH (security_invoker) AS
    SELECT tenant, id, 'chat-' || id AS source_id, agent_id, user_id, revision FROM chat
    UNION ALL
    SELECT tenant, id, 'bank-' || id, agent_id, user_id, revision FROM bank WHERE tenant > ''
    UNION ALL
    SELECT tenant, id, 'document-' || id, agent_id, user_id, revision FROM document;

CREATE OR REPLACE VIEW data_scope WITH (security_invoker) AS
    SELECT tenant, agent_id, user_id, 1 AS chats, message_count AS messages FROM chat
    UNION ALL
    SELECT tenant, agent_id, user_id, 0, 0 FROM bank b
    WHERE tenant <> '' AND EXISTS (SELECT FROM fact f WHERE f.bank_id = b.id AND f.revision > 0)
    UNION ALL
    SELECT tenant, agent_id, user_id, 0, 0 FROM document WHERE chat_id IS NULL;

-- As before, but it counts a document's sections too.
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
           ), (SELECT d.sections FROM document d WHERE d.tenant = s.tenant AND d.id = s.id), -1),
           EXISTS (SELECT FROM pending_change p WHERE p.source_id = s.source_id AND p.generation = generation_id)
               OR EXISTS (SELECT FROM index_generation g WHERE g.id = generation_id AND NOT g.queued)
    FROM (SELECT * FROM change_source WHERE (tenant, id) > (after_tenant, after_id) ORDER BY tenant, id LIMIT batch) s
    ORDER BY s.tenant, s.id
$$;

CREATE FUNCTION text_hash(value text) RETURNS bytea
    LANGUAGE sql STABLE
    RETURN sha256(convert_to(value, 'UTF8'));

-- Deletes documents, hides them from search, and returns their files.
CREATE FUNCTION discard_documents(own_tenant text, ids uuid[]) RETURNS uuid[]
    LANGUAGE plpgsql
    AS $$
DECLARE
    d     record;
    files uuid[] := '{}';
BEGIN
    FOR d IN DELETE FROM document WHERE tenant = own_tenant AND id = ANY (ids) RETURNING id, origin_id, agent_id, user_id, chat_id, file_id, revision LOOP
        PERFORM queue_change('document-' || d.id, d.agent_id, d.user_id, d.revision + 1, ARRAY['document-' || d.id]);
        INSERT INTO deleted_id
        SELECT own_tenant, known_as, text_hash(d.agent_id), text_hash(d.user_id) FROM unnest(ARRAY[d.id, d.origin_id]) AS known_as
        WHERE d.chat_id IS NULL AND known_as IS NOT NULL
        ON CONFLICT DO NOTHING;
        files := files || d.file_id;
    END LOOP;
    RETURN files;
END $$;

-- Deletes files, with what memory holds of them as attachments. The archive's sweep then deletes their bytes, and an erasure waits for that.
CREATE FUNCTION discard_files(own_tenant text, ids uuid[]) RETURNS void
    LANGUAGE plpgsql
    AS $$
BEGIN
    PERFORM FROM file WHERE tenant = own_tenant AND id = ANY (ids) ORDER BY id FOR UPDATE;
    PERFORM discard_documents(own_tenant, ARRAY(SELECT id FROM document WHERE tenant = own_tenant AND file_id = ANY (ids) AND chat_id IS NOT NULL));
    WITH gone AS (
        DELETE FROM file WHERE tenant = own_tenant AND id = ANY (ids)
        RETURNING id, object_key, text_hash(agent_id) AS agent_hash, text_hash(user_id) AS user_hash, expires_at
    ), buried AS (
        INSERT INTO deleted_id SELECT own_tenant, id, agent_hash, user_hash FROM gone WHERE expires_at IS NULL ON CONFLICT DO NOTHING
    )
    INSERT INTO archive_object (tenant, key, chat_id, state, agent_hash, user_hash)
    SELECT own_tenant, object_key, id, 'discarded', agent_hash, user_hash FROM gone;
END $$;

-- Deletes those of some files that nothing holds any more.
CREATE FUNCTION release_files(own_tenant text, ids uuid[]) RETURNS void
    LANGUAGE plpgsql
    AS $$
BEGIN
    -- The lock comes first. Two deletes that each took one of a file's two holders would otherwise both spare it.
    PERFORM FROM file WHERE tenant = own_tenant AND id = ANY (ids) ORDER BY id FOR UPDATE;
    IF FOUND THEN
        PERFORM discard_files(own_tenant, ARRAY(
            SELECT f.id FROM unnest(ids) AS f (id)
            WHERE NOT EXISTS (SELECT FROM file_hold WHERE tenant = own_tenant AND file_id = f.id)
              AND NOT EXISTS (SELECT FROM document WHERE tenant = own_tenant AND file_id = f.id AND chat_id IS NULL)));
    END IF;
END $$;

-- Gives a locked chat one document for each file in a message that memory holds, and no others.
-- They belong to whoever the chat's memory does, so they are made anew when it becomes shared or private.
-- The chat's pin of one passes to the next.
CREATE FUNCTION settle_attachments(own_tenant text, own_chat uuid) RETURNS void
    LANGUAGE plpgsql
    AS $$
DECLARE
    c           chat;
    memory_user text;
    wanted      uuid[];
    added       record;
    former      text;
BEGIN
    SELECT * INTO c FROM chat WHERE tenant = own_tenant AND id = own_chat;
    memory_user := CASE WHEN c.shared THEN E'\x01chat-' || c.id ELSE c.user_id END;

    UPDATE file_hold h SET indexed = NOT indexed
    WHERE tenant = own_tenant AND chat_id = own_chat AND indexed <> (
        SELECT is_indexed(kind, role, memory, off_branch) FROM message
        WHERE tenant = own_tenant AND chat_id = own_chat AND agent_hash = c.agent_hash AND seq = h.seq);
    wanted := ARRAY(
        SELECT file_id FROM file_hold
        WHERE tenant = own_tenant AND chat_id = own_chat AND c.memory AND seq > c.cleared_seq AND indexed AND NOT hidden);

    PERFORM discard_documents(own_tenant, ARRAY(
        SELECT id FROM document WHERE tenant = own_tenant AND chat_id = own_chat AND (file_id <> ALL (wanted) OR user_id <> memory_user)));
    FOR added IN
        INSERT INTO document (tenant, id, agent_id, user_id, chat_id, external_id, title, file_id, sha256, created_at, updated_at)
        SELECT own_tenant, gen_random_uuid(), c.agent_id, memory_user, own_chat, 'file-' || f.id, f.name, f.id, f.sha256, f.created_at, f.created_at
        FROM file f
        WHERE tenant = own_tenant AND id = ANY (wanted) AND no_text = '' AND media_type NOT LIKE 'image/%'
          AND NOT EXISTS (SELECT FROM document WHERE tenant = own_tenant AND file_id = f.id AND chat_id = own_chat)
        RETURNING id, file_id
    LOOP
        PERFORM queue_change('document-' || added.id, c.agent_id, memory_user, 1);
        SELECT 'document-' || last_document_id INTO former FROM file_hold
        WHERE tenant = own_tenant AND file_id = added.file_id AND chat_id = own_chat AND last_document_id IS NOT NULL LIMIT 1;
        UPDATE chat SET pins = array_replace(pins, former, 'document-' || added.id) WHERE tenant = own_tenant AND id = own_chat AND former = ANY (pins);
        UPDATE file_hold SET last_document_id = added.id WHERE tenant = own_tenant AND file_id = added.file_id AND chat_id = own_chat;
    END LOOP;
END $$;

-- Triggers, since many statements change what memory holds of a chat, and none may forget its files.
CREATE FUNCTION follow_chat_with_files() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    PERFORM settle_attachments(NEW.tenant, NEW.id) WHERE EXISTS (SELECT FROM file_hold WHERE tenant = NEW.tenant AND chat_id = NEW.id);
    RETURN NULL;
END $$;

CREATE TRIGGER apply_to_files AFTER UPDATE ON chat
    FOR EACH ROW WHEN (NEW.reset_revision > OLD.reset_revision) EXECUTE FUNCTION follow_chat_with_files();

CREATE FUNCTION follow_messages_with_files() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    PERFORM settle_attachments(tenant, chat_id) FROM (
        SELECT DISTINCT tenant, chat_id FROM changed c
        WHERE (SELECT true FROM file_hold WHERE tenant = c.tenant AND chat_id = c.chat_id AND seq = c.seq LIMIT 1)) touched;
    RETURN NULL;
END $$;

CREATE TRIGGER apply_to_files AFTER INSERT ON message_change
    REFERENCING NEW TABLE AS changed FOR EACH STATEMENT EXECUTE FUNCTION follow_messages_with_files();

-- Applies a delete, a clear or an erasure to files and documents in the commit that records it.
CREATE FUNCTION apply_removals_to_files() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
DECLARE
    r     record;
    files uuid[];
BEGIN
    FOR r IN
        SELECT tenant, chat_id, bool_or(kind = 'chat') AS whole, array_agg(message_id) AS messages FROM removed m
        WHERE (SELECT true FROM file_hold WHERE tenant = m.tenant AND chat_id = m.chat_id LIMIT 1)
        GROUP BY 1, 2
    LOOP
        -- An edited message is announced too, and so is a chat that keeps the operator's entries. Those messages stay.
        WITH released AS (
            DELETE FROM file_hold h
            WHERE tenant = r.tenant AND chat_id = r.chat_id AND (r.whole OR message_id = ANY (r.messages))
              AND NOT EXISTS (
                SELECT FROM chat c, message m
                WHERE c.tenant = r.tenant AND c.id = r.chat_id
                  AND m.tenant = r.tenant AND m.chat_id = r.chat_id AND m.agent_hash = c.agent_hash AND m.seq = h.seq)
            RETURNING file_id
        )
        SELECT array_agg(file_id) INTO files FROM released;
        PERFORM release_files(r.tenant, files);
        PERFORM settle_attachments(r.tenant, r.chat_id);
    END LOOP;

    FOR r IN SELECT * FROM removed WHERE kind IN ('clear', 'erasure') LOOP
        PERFORM release_files(r.tenant, discard_documents(r.tenant, ARRAY(
            SELECT id FROM document WHERE tenant = r.tenant AND chat_id IS NULL AND r.agent_id IN ('', agent_id) AND r.user_id IN ('', user_id))));
        CONTINUE WHEN r.kind = 'clear';
        PERFORM discard_files(r.tenant, ARRAY(
            SELECT id FROM file WHERE tenant = r.tenant AND r.agent_id IN ('', agent_id) AND r.user_id IN ('', user_id)));
        DELETE FROM deleted_id
        WHERE tenant = r.tenant AND (r.agent_id = '' OR agent_hash = text_hash(r.agent_id)) AND (r.user_id = '' OR user_hash = text_hash(r.user_id));
    END LOOP;
    RETURN NULL;
END $$;

CREATE TRIGGER apply_to_files AFTER INSERT ON removal
    REFERENCING NEW TABLE AS removed FOR EACH STATEMENT EXECUTE FUNCTION apply_removals_to_files();

-- Deletes some of the files, of any tenant, that nothing came to hold, and counts them.
CREATE FUNCTION drop_expired_files(batch integer) RETURNS bigint
    LANGUAGE sql SECURITY DEFINER SET search_path FROM CURRENT
    AS $$
    WITH expired AS MATERIALIZED (
        SELECT tenant, id FROM file WHERE expires_at < now() LIMIT batch FOR UPDATE SKIP LOCKED
    )
    SELECT count(discard_files(tenant, ARRAY[id])::text) FROM expired;
$$;
