-- True while the chat has a member or a viewer. The index then keeps it in a scope of its own.
ALTER TABLE chat ADD shared boolean NOT NULL DEFAULT false;

-- Who may reach a chat that is not theirs, and who has written in one.
CREATE TABLE participant (
    tenant   text COLLATE "C" NOT NULL,
    chat_id  uuid NOT NULL,
    user_id  text COLLATE "C" NOT NULL,
    -- 'member' or 'viewer'. 'none' reaches nothing, and leads an erasure to what the user wrote here.
    -- A shared chat also has a row for its 'owner', and one for the 'memory' user that its turns recall as,
    -- so that one lookup finds all the shared chats that a search reads.
    role     text NOT NULL,
    added_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (tenant, chat_id, user_id),
    FOREIGN KEY (tenant, chat_id) REFERENCES chat ON DELETE CASCADE
);

CREATE INDEX participant_by_user ON participant (tenant, user_id, chat_id) WHERE user_id <> '';

-- A message names a user. The row stays while the message is in the archive.
CREATE TABLE mention (
    tenant     text COLLATE "C" NOT NULL,
    chat_id    uuid NOT NULL,
    seq        bigint NOT NULL,
    user_id    text COLLATE "C" NOT NULL,
    created_at timestamptz NOT NULL,
    PRIMARY KEY (tenant, chat_id, seq, user_id),
    FOREIGN KEY (tenant, chat_id) REFERENCES chat ON DELETE CASCADE
);

CREATE INDEX mention_by_user ON mention (tenant, user_id, created_at, chat_id, seq) WHERE user_id <> '';

CALL guard_tenant_rows('participant', 'mention');

-- Both concern a chat that stays.
ALTER TABLE erasure_chat
    -- Its hand-off note quotes an erased chat.
    ADD has_note         boolean NOT NULL DEFAULT true,
    -- The erased user's messages up to this seq have yet to go.
    ADD authored_through bigint NOT NULL DEFAULT 0;
