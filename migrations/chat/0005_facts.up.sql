-- A bank is a source of the change feed. Every change to its facts is made under its row's lock.
CREATE TABLE bank (
    tenant         text COLLATE "C" NOT NULL,
    id             uuid PRIMARY KEY,
    -- '' on the side on which the bank is shared.
    agent_id       text COLLATE "C" NOT NULL,
    user_id        text COLLATE "C" NOT NULL,
    revision       bigint NOT NULL DEFAULT 0,
    -- The revision of the last clear.
    reset_revision bigint NOT NULL DEFAULT 0
);

-- As on chat, a predicate that always holds keeps an index to the queries that repeat it.
CREATE UNIQUE INDEX bank_by_owner ON bank (tenant, agent_id, user_id) WHERE tenant <> '';
CREATE INDEX bank_in_order ON bank (tenant, id) WHERE tenant > '';
CREATE INDEX bank_by_user ON bank (tenant, user_id) WHERE user_id <> '';

CREATE TABLE fact (
    tenant        text COLLATE "C" NOT NULL,
    id            uuid PRIMARY KEY,
    -- No foreign key, whose index on bank_id alone would tempt every plan.
    bank_id       uuid NOT NULL,
    -- The bank's revision at this row's last change. No two rows of a bank share one.
    revision      bigint NOT NULL,
    kind          text NOT NULL,
    key           text COLLATE "C" NOT NULL,
    text          text NOT NULL,
    entities      text[] NOT NULL,
    -- json, since jsonb would reorder keys and respell numbers.
    details       json,
    importance    double precision NOT NULL,
    pinned        boolean NOT NULL,
    -- A directive or an open decision.
    standing      boolean NOT NULL,
    status        text NOT NULL,
    origin        text NOT NULL,
    -- No foreign keys: the other fact may be deleted, or be imported later.
    replaces      uuid,
    superseded_by uuid,
    created_at    timestamptz NOT NULL,
    active_during tstzmultirange NOT NULL,
    -- SHA-256 digests that find an exact repeat, a rewording, and an earlier import.
    fingerprint   bytea NOT NULL,
    gist          bytea NOT NULL,
    identity      bytea NOT NULL
);

CREATE UNIQUE INDEX fact_holding_key ON fact (bank_id, key) WHERE status = 'active' AND key <> '';
CREATE INDEX fact_by_key ON fact (bank_id, key, revision) WHERE key <> '';
CREATE INDEX fact_by_revision ON fact (bank_id, revision) WHERE revision > 0;
CREATE INDEX fact_by_date ON fact (bank_id, created_at, id) WHERE kind <> '';
CREATE INDEX fact_of_tenant ON fact (tenant, created_at, id) WHERE kind <> '';
CREATE INDEX fact_by_fingerprint ON fact (fingerprint, bank_id);
CREATE INDEX fact_by_gist ON fact (gist, bank_id);
CREATE INDEX fact_by_identity ON fact (identity, bank_id);
CREATE INDEX fact_by_successor ON fact (superseded_by) WHERE superseded_by IS NOT NULL;
-- These two keep a memory block's cost apart from the size of its banks.
CREATE INDEX fact_pinned ON fact (bank_id) WHERE status = 'active' AND pinned;
CREATE INDEX fact_standing ON fact (bank_id, kind, importance, created_at, id) WHERE status = 'active' AND standing AND NOT pinned;

-- There is no foreign key to message, whose rows leave when a chat is archived. Nor is there one
-- to fact: a row that outlives its fact keeps the message from bringing the fact back.
CREATE TABLE fact_source (
    tenant     text COLLATE "C" NOT NULL,
    bank_id    uuid NOT NULL REFERENCES bank ON DELETE CASCADE,
    fact_id    uuid NOT NULL,
    chat_id    uuid NOT NULL,
    message_id uuid NOT NULL,
    seq        bigint NOT NULL,
    position   integer NOT NULL,
    PRIMARY KEY (fact_id, message_id)
);

CREATE INDEX fact_source_by_chat ON fact_source (chat_id, seq);
CREATE INDEX fact_source_by_bank ON fact_source (bank_id);

-- Tells the index what to drop, and keeps imports and extraction from bringing a fact back.
CREATE TABLE deleted_fact (
    tenant   text COLLATE "C" NOT NULL,
    bank_id  uuid NOT NULL REFERENCES bank ON DELETE CASCADE,
    revision bigint NOT NULL,
    fact_id  uuid NOT NULL,
    identity bytea NOT NULL,
    -- NULL if the fact only went with its sources or in a clear: the user may then teach it anew.
    gist     bytea,
    PRIMARY KEY (bank_id, revision)
);

CREATE INDEX deleted_fact_by_identity ON deleted_fact (identity, bank_id);
CREATE INDEX deleted_fact_by_gist ON deleted_fact (gist, bank_id) WHERE gist IS NOT NULL;

-- The identity of an imported record that stands for a fact with another date. A row
-- outlives its fact, and then keeps the record from bringing the fact back.
CREATE TABLE fact_alias (
    tenant   text COLLATE "C" NOT NULL,
    bank_id  uuid NOT NULL REFERENCES bank ON DELETE CASCADE,
    identity bytea NOT NULL,
    fact_id  uuid NOT NULL,
    PRIMARY KEY (bank_id, identity)
);

-- How far extraction has read a chat.
CREATE TABLE extraction_cursor (
    tenant      text COLLATE "C" NOT NULL,
    chat_id     uuid PRIMARY KEY,
    through_seq bigint NOT NULL,
    FOREIGN KEY (tenant, chat_id) REFERENCES chat ON DELETE CASCADE
);

CALL guard_tenant_rows('bank', 'fact', 'fact_source', 'deleted_fact', 'fact_alias', 'extraction_cursor');

CREATE OR REPLACE VIEW change_source WITH (security_invoker) AS
    SELECT tenant, id, 'chat-' || id AS source_id, agent_id, user_id, revision FROM chat
    UNION ALL
    SELECT tenant, id, 'bank-' || id, agent_id, user_id, revision FROM bank WHERE tenant > '';

CREATE OR REPLACE VIEW data_scope WITH (security_invoker) AS
    SELECT tenant, agent_id, user_id, 1 AS chats, message_count AS messages FROM chat
    UNION ALL
    SELECT tenant, agent_id, user_id, 0, 0 FROM bank b
    WHERE tenant <> '' AND EXISTS (SELECT FROM fact f WHERE f.bank_id = b.id AND f.revision > 0);

-- Deletes some facts of a locked bank, or all of them if ids is NULL, and returns how many there were.
CREATE FUNCTION discard_facts(b bank, ids uuid[], dismissed boolean) RETURNS bigint
    LANGUAGE plpgsql
    AS $$
DECLARE
    source    text := 'bank-' || b.id;
    doomed    uuid[] := coalesce(ids, ARRAY(SELECT id FROM fact WHERE bank_id = b.id AND revision > 0));
    discarded bigint;
BEGIN
    WITH gone AS (
        DELETE FROM fact WHERE id = ANY (doomed) RETURNING id, identity, gist
    )
    INSERT INTO deleted_fact (tenant, bank_id, revision, fact_id, identity, gist)
    SELECT b.tenant, b.id, b.revision + row_number() OVER (), id, identity, CASE WHEN dismissed THEN gist END FROM gone;
    GET DIAGNOSTICS discarded = ROW_COUNT;

    IF discarded > 0 THEN
        UPDATE bank
        SET revision = b.revision + discarded, reset_revision = CASE WHEN ids IS NULL THEN b.revision + discarded ELSE reset_revision END
        WHERE id = b.id;
        PERFORM queue_change(source, b.agent_id, b.user_id, b.revision + discarded,
            CASE WHEN ids IS NULL THEN ARRAY[source] ELSE ARRAY(SELECT 'fact-' || unnest(ids)) END);
    END IF;
    RETURN discarded;
END $$;

-- Applies a delete, a clear or an erasure to the facts in the commit that records it.
CREATE FUNCTION apply_removals() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
DECLARE
    r       record;
    b       bank;
    touched uuid[];
BEGIN
    -- The bank is locked first. Two deletes that each took one of a fact's two sources would otherwise both spare it.
    FOR b IN
        SELECT * FROM bank WHERE id = ANY (ARRAY(
            SELECT s.bank_id FROM removed m JOIN fact_source s ON s.chat_id = m.chat_id
            WHERE m.kind = 'chat' OR s.message_id = m.message_id))
        ORDER BY id FOR NO KEY UPDATE
    LOOP
        WITH lost AS (
            DELETE FROM fact_source s USING removed m
            WHERE s.chat_id = m.chat_id AND (m.kind = 'chat' OR s.message_id = m.message_id) AND s.bank_id = b.id
            RETURNING s.fact_id
        )
        SELECT array_agg(DISTINCT fact_id) INTO touched FROM lost;
        PERFORM discard_facts(b, ARRAY(
            SELECT id FROM unnest(touched) AS id WHERE NOT EXISTS (SELECT FROM fact_source WHERE fact_id = id)), false);
    END LOOP;

    FOR r IN SELECT agent_id, user_id FROM removed WHERE kind = 'clear' LOOP
        FOR b IN SELECT * FROM bank WHERE tenant <> '' AND agent_id = r.agent_id AND user_id = r.user_id FOR NO KEY UPDATE LOOP
            PERFORM discard_facts(b, NULL, false);
            DELETE FROM fact_source WHERE bank_id = b.id;
        END LOOP;
    END LOOP;

    FOR r IN SELECT agent_id, user_id FROM removed WHERE kind = 'erasure' LOOP
        FOR b IN DELETE FROM bank WHERE tenant <> '' AND r.agent_id IN ('', agent_id) AND r.user_id IN ('', user_id) RETURNING * LOOP
            DELETE FROM fact WHERE bank_id = b.id AND revision > 0;
            PERFORM queue_change('bank-' || b.id, b.agent_id, b.user_id, b.revision + 1, ARRAY['bank-' || b.id]);
        END LOOP;
    END LOOP;
    RETURN NULL;
END $$;

CREATE TRIGGER apply_to_facts AFTER INSERT ON removal
    REFERENCING NEW TABLE AS removed
    FOR EACH STATEMENT EXECUTE FUNCTION apply_removals();
