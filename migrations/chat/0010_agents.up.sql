CREATE TABLE agent (
    tenant     text COLLATE "C" NOT NULL,
    agent_id   text COLLATE "C" NOT NULL,
    definition jsonb NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    updated_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (tenant, agent_id)
);

-- What one model cost for one agent and user on one UTC day. It outlives their chats, and goes with an erasure.
CREATE TABLE token_usage (
    tenant             text COLLATE "C" NOT NULL,
    agent_id           text COLLATE "C" NOT NULL,
    user_id            text COLLATE "C" NOT NULL,
    day                date NOT NULL,
    -- Two long ids and a long model name together would not fit in an index entry.
    model_hash         bytea NOT NULL,
    model              text COLLATE "C" NOT NULL,
    turns              bigint NOT NULL,
    input_tokens       bigint NOT NULL,
    output_tokens      bigint NOT NULL,
    cache_read_tokens  bigint NOT NULL,
    cache_write_tokens bigint NOT NULL,
    -- The ids of the last few charges, so that one which is sent again counts once.
    charges            text[] NOT NULL,
    PRIMARY KEY (tenant, agent_id, user_id, day, model_hash)
) WITH (fillfactor = 70);

CREATE INDEX token_usage_by_user ON token_usage (tenant, user_id);
CREATE INDEX token_usage_by_day ON token_usage (tenant, day);
-- A charge looks for an erasure that was accepted while its work ran.
CREATE INDEX erasure_by_time ON erasure (tenant, accepted_at);

-- What a turn needs to go on once its caller has run some tools. It goes when the turn does, or after a day.
CREATE TABLE paused_turn (
    tenant    text COLLATE "C" NOT NULL,
    chat_id   uuid NOT NULL,
    state     bytea NOT NULL,
    paused_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (tenant, chat_id),
    FOREIGN KEY (tenant, chat_id) REFERENCES chat ON DELETE CASCADE
);

-- Short digests of a chat's last messages, by which a completion that names no chat finds it.
CREATE TABLE chat_ending (
    tenant  text COLLATE "C" NOT NULL,
    chat_id uuid NOT NULL,
    digest  integer NOT NULL,
    set_at  timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (tenant, chat_id, digest),
    FOREIGN KEY (tenant, chat_id) REFERENCES chat ON DELETE CASCADE
) WITH (autovacuum_vacuum_scale_factor = 0.02);

CREATE INDEX chat_ending_by_digest ON chat_ending (tenant, digest, set_at);

-- A message's feedback that the trace store has yet to get, or to lose. Each rating is a score of its
-- own, since that store deletes late, and would take a new rating with an old one of the same id.
CREATE TABLE score_task (
    tenant   text COLLATE "C" NOT NULL,
    chat_id  uuid NOT NULL,
    -- The chat's revision that gave the rating.
    revision bigint NOT NULL,
    seq      bigint NOT NULL,
    -- How many more times to ask for the score's deletion. 0 means that it is to be sent.
    removals integer NOT NULL,
    due_at   timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (tenant, chat_id, revision)
);

CREATE INDEX score_task_due ON score_task (due_at);

CALL guard_tenant_rows('agent', 'token_usage', 'paused_turn', 'chat_ending', 'score_task');

CREATE FUNCTION claim_scores(batch integer, lease interval) RETURNS SETOF score_task
    LANGUAGE sql SECURITY DEFINER SET search_path FROM CURRENT
    AS $$
    UPDATE score_task SET due_at = now() + lease
    WHERE ctid = ANY (ARRAY(SELECT ctid FROM score_task WHERE due_at <= now() ORDER BY due_at LIMIT batch FOR NO KEY UPDATE SKIP LOCKED))
    RETURNING *
$$;

CREATE FUNCTION drop_old_paused_turns(age interval) RETURNS void
    LANGUAGE sql SECURITY DEFINER SET search_path FROM CURRENT
    AS $$ DELETE FROM paused_turn WHERE paused_at < now() - age $$;
