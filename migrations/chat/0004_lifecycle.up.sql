-- An object in the archive bucket. The row is written before the upload and deleted after the
-- object, so no object is ever without one.
CREATE TABLE archive_object (
    tenant    text COLLATE "C" NOT NULL,
    key       text PRIMARY KEY,
    chat_id   uuid NOT NULL,
    -- A live object holds its chat's messages. A discarded one never does again, and is swept.
    state     text NOT NULL DEFAULT 'uploading' CHECK (state IN ('uploading', 'live', 'discarded')),
    -- When a sweep last failed to delete it.
    failed_at timestamptz,
    -- Where each compressed block lies, which messages it holds, and its checksum.
    blocks    json
);

CREATE INDEX archive_object_by_chat ON archive_object (chat_id);
CREATE INDEX archive_object_unused ON archive_object (failed_at NULLS FIRST) WHERE state <> 'live';

CREATE TABLE erasure (
    tenant       text COLLATE "C" NOT NULL,
    id           uuid PRIMARY KEY,
    -- '' means any. Both are emptied when the erasure is done, and only their SHA-256 remains.
    agent_id     text COLLATE "C" NOT NULL,
    user_id      text COLLATE "C" NOT NULL,
    agent_hash   bytea,
    user_hash    bytea,
    accepted_at  timestamptz NOT NULL DEFAULT now(),
    -- An attempt to delete its messages has failed.
    clean_failed boolean NOT NULL DEFAULT false,
    done_at      timestamptz,
    -- The final report.
    stores       json
);

CREATE INDEX erasure_unfinished ON erasure (accepted_at) WHERE done_at IS NULL;

-- A chat that an unfinished erasure has work in.
CREATE TABLE erasure_chat (
    tenant     text COLLATE "C" NOT NULL,
    erasure_id uuid NOT NULL,
    chat_id    uuid NOT NULL,
    agent_hash integer NOT NULL,
    -- False for a chat that stays, and loses only the hand-off note that quotes an erased one.
    erased     boolean NOT NULL,
    cleaned    boolean NOT NULL DEFAULT false,
    PRIMARY KEY (erasure_id, chat_id)
);

CREATE INDEX erasure_chat_to_clean ON erasure_chat (erasure_id, erased) WHERE NOT cleaned;

CALL guard_tenant_rows('archive_object', 'erasure', 'erasure_chat');

CREATE FUNCTION unfinished_erasures() RETURNS TABLE (tenant text, id uuid)
    LANGUAGE sql STABLE SECURITY DEFINER SET search_path FROM CURRENT
    AS $$ SELECT tenant, id FROM erasure WHERE done_at IS NULL ORDER BY accepted_at $$;

-- The next chats that have been idle for a while, and were stored before a moment.
CREATE FUNCTION idle_chats(idle_since timestamptz, stored_before timestamptz, after_tenant text, after_id uuid, batch integer)
    RETURNS TABLE (tenant text, id uuid)
    LANGUAGE sql STABLE SECURITY DEFINER SET search_path FROM CURRENT
    AS $$
    SELECT tenant, id FROM chat
    WHERE (tenant, id) > (after_tenant, after_id) AND archived_at IS NULL AND message_count > 0
      AND updated_at <= idle_since AND (stored_before IS NULL OR id < first_id_at(stored_before))
    ORDER BY tenant, id
    LIMIT batch
$$;

-- Gives up the uploads whose archiver has gone, and lists objects to delete, those that failed last.
CREATE FUNCTION discarded_objects(batch integer) RETURNS TABLE (tenant text, key text)
    LANGUAGE sql SECURITY DEFINER SET search_path FROM CURRENT
    AS $$
    UPDATE archive_object o SET state = 'discarded'
    WHERE state = 'uploading'
      AND NOT EXISTS (SELECT FROM chat_lease l WHERE l.chat_id = o.chat_id AND l.purpose = 'archive' AND l.expires_at > now());

    SELECT tenant, key FROM archive_object WHERE state = 'discarded' ORDER BY failed_at NULLS FIRST LIMIT batch;
$$;

-- The partitions of message that are at most a quarter full, and hold little enough to be
-- rewritten in about a second. Deleting rows and vacuuming does not give their space back.
CREATE FUNCTION sparse_partitions() RETURNS SETOF text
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
                        + coalesce(pg_column_size(metadata), 0) + coalesce(pg_column_size(extras), 0) AS bytes
                 FROM %s LIMIT $2
             ) live', leaf)
        INTO live_bytes USING row_bytes, most_bytes / row_bytes + 1;
        IF live_bytes = 0 OR live_bytes <= most_bytes AND pg_total_relation_size(leaf) > 4 * live_bytes + least_bytes THEN
            RETURN NEXT leaf::text;
        END IF;
    END LOOP;
END $$;

-- Rewrites one partition, and returns the bytes freed. It uses CLUSTER even for an empty one:
-- after TRUNCATE, a reader with an older snapshot would take a live chat to be empty.
CREATE FUNCTION rewrite_partition(partition_name text) RETURNS bigint
    LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT SET lock_timeout = '250ms'
    AS $$
DECLARE
    leaf        regclass;
    primary_key name;
    before      bigint;
BEGIN
    SELECT t.relid, c.relname, pg_total_relation_size(t.relid) INTO STRICT leaf, primary_key, before
    FROM pg_partition_tree('message') t
    JOIN pg_index i ON i.indrelid = t.relid AND i.indisprimary
    JOIN pg_class c ON c.oid = i.indexrelid
    WHERE t.isleaf AND t.relid::text = partition_name;

    EXECUTE format('CLUSTER %s USING %I', leaf, primary_key);
    RETURN before - pg_total_relation_size(leaf);
END $$;
