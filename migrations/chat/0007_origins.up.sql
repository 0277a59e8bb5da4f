-- Stands for the id that a chat or a message has in an export. No external id holds a NUL, so the
-- two kinds of hash can share a column.
CREATE FUNCTION origin_hash(id text) RETURNS bytea
    LANGUAGE sql STABLE
    RETURN sha256('\x00'::bytea || convert_to(id, 'UTF8'));

-- A record's origin is the id that it had where it was first stored. Exports carry its hash, so
-- that every installation knows the record. Its ids in other places, this one included, are aliases.
ALTER TABLE chat_origin ADD alias boolean NOT NULL DEFAULT false;
ALTER TABLE message_key ADD alias boolean NOT NULL DEFAULT false;

INSERT INTO chat_origin (tenant, origin_hash, chat_id, alias) SELECT tenant, origin_hash('chat-' || id), id, true FROM chat;

CREATE INDEX message_key_origin ON message_key (chat_id, seq) WHERE content_hash = '' AND NOT alias;

ALTER TABLE chat
    -- The messages up to this one have their own ids in message_key. An import puts them there when
    -- it needs them, which spares every append a row.
    ADD keyed_seq bigint NOT NULL DEFAULT 0,
    -- Its user has deleted it, and only the operator's system messages and events are left.
    ADD deleted_by_user boolean NOT NULL DEFAULT false;

ALTER TABLE handoff_note
    -- NULL while the source of an imported note has not arrived.
    ALTER source_chat_id DROP NOT NULL,
    -- What the note quotes, as an export names it.
    ADD source json,
    -- For an imported note: the hash by which an import of its source finds it.
    ADD source_hash bytea;

CREATE INDEX handoff_note_by_source_hash ON handoff_note (source_hash) WHERE source_hash IS NOT NULL;

-- An object outlives its chat, and an erasure must know whether to wait for it. The hashes are
-- SHA-256 of the owner's ids, and NULL where the chat had gone before they were kept.
ALTER TABLE archive_object ADD agent_hash bytea, ADD user_hash bytea, ADD failure text NOT NULL DEFAULT '';

UPDATE archive_object o SET agent_hash = sha256(convert_to(c.agent_id, 'UTF8')), user_hash = sha256(convert_to(c.user_id, 'UTF8'))
FROM chat c WHERE c.tenant = o.tenant AND c.id = o.chat_id;
