ALTER TABLE fact
    -- On whose word the fact stands: operator, model, or user for a key that may sit in a browser.
    ADD set_by      text NOT NULL DEFAULT 'operator',
    -- When it was last said again, if it was.
    ADD restated_at timestamptz,
    -- Memory may hold none of the messages that it rests on.
    ADD suspended   boolean NOT NULL DEFAULT false,
    -- The two digests that a deleted fact leaves. NULL in rows from format version 1.
    ADD wording     bytea,
    ADD terms       integer[];

UPDATE fact SET set_by = 'model' WHERE origin IN ('agent', 'extracted');

ALTER TABLE deleted_fact
    -- Narrows gist, which alone takes "I manage Bo" for "Bo manages me".
    ADD wording    bytea,
    -- Short hashes of its words, which find the replies that repeated it. NULL after a clear.
    ADD terms      integer[],
    ADD deleted_at timestamptz NOT NULL DEFAULT now();

DROP INDEX fact_standing;
CREATE INDEX fact_standing ON fact (bank_id, (set_by <> 'user'), kind, importance, created_at, id)
    WHERE status = 'active' AND standing AND NOT pinned AND NOT suspended;
CREATE INDEX fact_retired ON fact (bank_id, revision) WHERE status IN ('superseded', 'rejected') OR suspended;
CREATE INDEX deleted_fact_by_id ON deleted_fact (fact_id);

-- The users who have ever held an untrusted key. What extraction reads in their chats may have
-- come through it, so it has that key's rights, also after the key is revoked.
CREATE TABLE untrusted_user (
    tenant    text COLLATE "C" NOT NULL,
    user_hash bytea NOT NULL,
    PRIMARY KEY (tenant, user_hash)
);

CALL guard_tenant_rows('untrusted_user');

INSERT INTO untrusted_user SELECT DISTINCT tenant, sha256(convert_to(user_id, 'UTF8')) FROM api_key WHERE user_id <> '' AND NOT trusted;

CREATE FUNCTION note_untrusted_user() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT
    AS $$
BEGIN
    INSERT INTO untrusted_user VALUES (NEW.tenant, sha256(convert_to(NEW.user_id, 'UTF8'))) ON CONFLICT DO NOTHING;
    RETURN NULL;
END $$;

CREATE TRIGGER note_untrusted_user AFTER INSERT ON api_key
    FOR EACH ROW WHEN (NEW.user_id <> '' AND NOT NEW.trusted) EXECUTE FUNCTION note_untrusted_user();

-- Whether a fact is the operator's, and this transaction acts for a key that may not remove it.
CREATE FUNCTION is_spared(f fact) RETURNS boolean
    LANGUAGE sql STABLE
    RETURN current_setting('threadkeep.restricted', true) IS NOT DISTINCT FROM 'on'
        AND (f.pinned OR f.kind = 'directive' AND f.set_by = 'operator');

-- Whether a message that facts rest on is out of memory for now.
CREATE FUNCTION is_withheld(s fact_source) RETURNS boolean
    LANGUAGE sql STABLE
    RETURN NOT (SELECT memory FROM chat WHERE tenant = s.tenant AND id = s.chat_id);

-- Brings the column suspended up to date for some facts of a locked bank.
CREATE FUNCTION suspend_facts(owner_tenant text, locked_bank uuid, ids uuid[]) RETURNS void
    LANGUAGE plpgsql
    AS $$
DECLARE
    b       bank;
    changed bigint;
    hide    text[];
BEGIN
    SELECT * INTO b FROM bank WHERE tenant = owner_tenant AND id = locked_bank;
    WITH due AS (
        SELECT f.id, row_number() OVER () AS n FROM fact f
        WHERE f.tenant = b.tenant AND f.id = ANY (ids) AND f.suspended <> coalesce((
            SELECT bool_and(is_withheld(s)) FROM fact_source s WHERE s.tenant = b.tenant AND s.fact_id = f.id), false)
    ), flipped AS (
        UPDATE fact f SET suspended = NOT f.suspended, revision = b.revision + due.n
        FROM due WHERE f.tenant = b.tenant AND f.id = due.id
        RETURNING f.id, f.suspended OR f.status <> 'active' AS hidden
    )
    SELECT count(*), coalesce(array_agg('fact-' || id) FILTER (WHERE hidden), '{}') INTO changed, hide FROM flipped;

    IF changed > 0 THEN
        UPDATE bank SET revision = b.revision + changed WHERE tenant = b.tenant AND id = b.id;
        PERFORM queue_change('bank-' || b.id, b.agent_id, b.user_id, b.revision + changed, hide);
    END IF;
END $$;

CREATE FUNCTION apply_chat_memory() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
DECLARE
    b       bank;
    resting uuid[];
BEGIN
    FOR b IN
        SELECT * FROM bank
        WHERE tenant = NEW.tenant AND id = ANY (ARRAY(SELECT bank_id FROM fact_source WHERE tenant = NEW.tenant AND chat_id = NEW.id))
        ORDER BY id FOR NO KEY UPDATE
    LOOP
        resting := ARRAY(SELECT fact_id FROM fact_source WHERE tenant = b.tenant AND chat_id = NEW.id AND bank_id = b.id);
        -- A fact that is spared stands by itself from now on.
        DELETE FROM fact_source WHERE tenant = b.tenant AND NOT NEW.memory
            AND fact_id IN (SELECT id FROM fact f WHERE tenant = b.tenant AND id = ANY (resting) AND is_spared(f));
        PERFORM suspend_facts(b.tenant, b.id, resting);
    END LOOP;
    RETURN NULL;
END $$;

CREATE TRIGGER apply_memory_to_facts AFTER UPDATE OF memory ON chat
    FOR EACH ROW WHEN (NEW.memory <> OLD.memory) EXECUTE FUNCTION apply_chat_memory();

-- The facts of chats whose memory is off already.
DO $$
DECLARE
    r record;
BEGIN
    FOR r IN
        SELECT s.tenant, s.bank_id, array_agg(s.fact_id) AS ids
        FROM fact_source s JOIN chat c ON c.tenant = s.tenant AND c.id = s.chat_id
        WHERE NOT c.memory GROUP BY 1, 2
    LOOP
        PERFORM set_config('threadkeep.tenant', r.tenant, true);
        PERFORM suspend_facts(r.tenant, r.bank_id, r.ids);
    END LOOP;
END $$;

-- Deletes some facts of a locked bank, or all of them if ids is NULL, and returns how many there were.
CREATE OR REPLACE FUNCTION discard_facts(b bank, ids uuid[], dismissed boolean) RETURNS bigint
    LANGUAGE plpgsql
    AS $$
DECLARE
    source    text := 'bank-' || b.id;
    doomed    uuid[] := coalesce(ids, ARRAY(SELECT id FROM fact WHERE tenant = b.tenant AND bank_id = b.id AND revision > 0));
    discarded bigint;
BEGIN
    -- Keeps a history in one piece when a fact in its middle goes.
    UPDATE fact earlier SET superseded_by = middle.superseded_by FROM fact middle
    WHERE middle.tenant = b.tenant AND middle.id = ANY (ids) AND middle.superseded_by <> earlier.id
      AND earlier.tenant = b.tenant AND earlier.superseded_by = middle.id;

    WITH gone AS (
        DELETE FROM fact WHERE tenant = b.tenant AND id = ANY (doomed) RETURNING id, identity, gist, wording, terms
    )
    INSERT INTO deleted_fact (tenant, bank_id, revision, fact_id, identity, gist, wording, terms)
    SELECT b.tenant, b.id, b.revision + row_number() OVER (), id, identity,
           CASE WHEN dismissed THEN gist END, CASE WHEN dismissed THEN wording END, terms
    FROM gone;
    GET DIAGNOSTICS discarded = ROW_COUNT;

    IF discarded > 0 THEN
        UPDATE bank
        SET revision = b.revision + discarded, reset_revision = CASE WHEN ids IS NULL THEN b.revision + discarded ELSE reset_revision END
        WHERE tenant = b.tenant AND id = b.id;
        PERFORM queue_change(source, b.agent_id, b.user_id, b.revision + discarded,
            CASE WHEN ids IS NULL THEN ARRAY[source] ELSE ARRAY(SELECT 'fact-' || unnest(ids)) END);
    END IF;
    RETURN discarded;
END $$;

-- Applies a delete, a clear or an erasure to the facts in the commit that records it.
CREATE OR REPLACE FUNCTION apply_removals() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
DECLARE
    r       record;
    b       bank;
    touched uuid[];
    spared  uuid[];
BEGIN
    -- The bank is locked first. Two deletes that each took one of a fact's two sources would otherwise both spare it.
    FOR b IN
        SELECT * FROM bank WHERE tenant = (SELECT tenant FROM removed LIMIT 1) AND id = ANY (ARRAY(
            SELECT s.bank_id FROM removed m JOIN fact_source s ON s.tenant = m.tenant AND s.chat_id = m.chat_id
            WHERE m.kind = 'chat' OR s.message_id = m.message_id))
        ORDER BY id FOR NO KEY UPDATE
    LOOP
        WITH lost AS (
            DELETE FROM fact_source s USING removed m
            WHERE s.tenant = b.tenant AND s.chat_id = m.chat_id AND (m.kind = 'chat' OR s.message_id = m.message_id) AND s.bank_id = b.id
            RETURNING s.fact_id
        )
        SELECT array_agg(DISTINCT fact_id) INTO touched FROM lost;
        PERFORM discard_facts(b, ARRAY(
            SELECT id FROM fact f WHERE tenant = b.tenant AND id = ANY (touched) AND NOT is_spared(f)
              AND NOT EXISTS (SELECT FROM fact_source WHERE tenant = b.tenant AND fact_id = f.id)), false);
        PERFORM suspend_facts(b.tenant, b.id, touched);
    END LOOP;

    FOR r IN SELECT tenant, agent_id, user_id FROM removed WHERE kind = 'clear' LOOP
        FOR b IN
            SELECT * FROM bank WHERE tenant = r.tenant AND tenant <> '' AND agent_id = r.agent_id AND user_id = r.user_id FOR NO KEY UPDATE
        LOOP
            SELECT array_agg(id) FILTER (WHERE is_spared(f)), coalesce(array_agg(id) FILTER (WHERE NOT is_spared(f)), '{}')
            INTO spared, touched FROM fact f WHERE tenant = b.tenant AND bank_id = b.id AND revision > 0;
            PERFORM discard_facts(b, CASE WHEN spared IS NOT NULL THEN touched END, false);
            DELETE FROM fact_source WHERE tenant = b.tenant AND bank_id = b.id AND fact_id <> ALL (coalesce(spared, '{}'));
            UPDATE deleted_fact SET terms = NULL WHERE tenant = b.tenant AND bank_id = b.id AND terms IS NOT NULL;
        END LOOP;
    END LOOP;

    FOR r IN SELECT tenant, agent_id, user_id FROM removed WHERE kind = 'erasure' LOOP
        FOR b IN
            DELETE FROM bank WHERE tenant = r.tenant AND tenant <> '' AND r.agent_id IN ('', agent_id) AND r.user_id IN ('', user_id) RETURNING *
        LOOP
            DELETE FROM fact WHERE tenant = b.tenant AND bank_id = b.id AND revision > 0;
            PERFORM queue_change('bank-' || b.id, b.agent_id, b.user_id, b.revision + 1, ARRAY['bank-' || b.id]);
        END LOOP;
        DELETE FROM untrusted_user
        WHERE tenant = r.tenant AND r.agent_id = '' AND user_hash = sha256(convert_to(r.user_id, 'UTF8'))
          AND NOT EXISTS (SELECT FROM api_key WHERE tenant = r.tenant AND user_id = r.user_id AND NOT trusted);
    END LOOP;
    RETURN NULL;
END $$;
