-- Whoever else uses this database, such as LightRAG, expects the extension in public.
CREATE EXTENSION IF NOT EXISTS vector WITH SCHEMA public;

-- One complete copy of the index. The row outlives its data, so that late work
-- cannot bring a dropped generation back.
CREATE TABLE generation (
    id         text COLLATE "C" PRIMARY KEY,
    -- NULL until the first vector is stored.
    dimensions integer,
    dropped    boolean NOT NULL DEFAULT false
);

-- A chat or a bank of facts, and how far the index has read it.
CREATE TABLE source (
    tenant     text COLLATE "C" NOT NULL,
    generation text COLLATE "C" NOT NULL,
    id         text COLLATE "C" NOT NULL,
    revision   bigint NOT NULL DEFAULT 0,
    seq        bigint NOT NULL DEFAULT 0,
    -- How many rows of item there should be.
    items      integer NOT NULL DEFAULT 0,
    -- Hashes of the caller's ids. Both are NULL in a tombstone.
    agent_key  uuid,
    user_key   uuid,
    PRIMARY KEY (generation, tenant, id)
) WITH (fillfactor = 80);

-- All the items of one agent and user. A search reads only the scopes that it
-- covers, so its cost and its term statistics depend on nobody else. A writer
-- holds this row's lock while it changes anything in the tables below.
CREATE TABLE scope (
    tenant       text COLLATE "C" NOT NULL,
    generation   text COLLATE "C" NOT NULL,
    agent_key    uuid NOT NULL,
    user_key     uuid NOT NULL,
    id           bigint GENERATED ALWAYS AS IDENTITY,
    -- Items are numbered in order of arrival, and no number is used twice.
    next_ordinal integer NOT NULL DEFAULT 0,
    messages     integer NOT NULL DEFAULT 0,
    facts        integer NOT NULL DEFAULT 0,
    passages     integer NOT NULL DEFAULT 0,
    indexed_at   timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (generation, tenant, agent_key, user_key)
) WITH (fillfactor = 70);

CREATE INDEX scope_of_user ON scope (generation, tenant, user_key);

-- A message or a fact.
CREATE TABLE item (
    tenant      text COLLATE "C" NOT NULL,
    scope       bigint NOT NULL,
    ordinal     integer NOT NULL,
    source      text COLLATE "C" NOT NULL,
    id          text COLLATE "C" NOT NULL,
    kind        text NOT NULL CHECK (kind IN ('message', 'fact')),
    seq         bigint NOT NULL,
    external_id text NOT NULL,
    role        text NOT NULL,
    name        text NOT NULL,
    importance  double precision NOT NULL,
    -- Stands in for the text while candidates are ranked.
    digest      bytea NOT NULL,
    passages    integer NOT NULL,
    created_at  timestamptz NOT NULL,
    PRIMARY KEY (tenant, scope, ordinal)
);

-- These two share no prefix with the primary key, so that a plan made while the
-- table was empty cannot prefer them for a read by ordinal.
CREATE INDEX item_by_id ON item (id);
CREATE INDEX item_of_source ON item (source);

-- A part of an item that the model reads whole.
CREATE TABLE passage (
    tenant    text COLLATE "C" NOT NULL,
    scope     bigint NOT NULL,
    ordinal   integer NOT NULL,
    part      integer NOT NULL,
    -- Without a dimension, which each generation chooses for itself.
    embedding halfvec NOT NULL,
    model     text NOT NULL,
    -- Hashes of the passage's terms, kept only where an item has several passages to choose from.
    terms     bytea NOT NULL,
    text      text NOT NULL,
    PRIMARY KEY (tenant, scope, ordinal, part)
) WITH (toast_tuple_target = 8160); -- An exact scan is several times slower over TOASTed vectors.

-- What a search must know about every item in scope, packed 64 items to a row
-- so that it can read them all: what filters and ranking need of each item, and
-- the sign bits of each passage's vector.
CREATE TABLE page (
    tenant  text COLLATE "C" NOT NULL,
    scope   bigint NOT NULL,
    number  integer NOT NULL,
    entries bytea STORAGE EXTERNAL NOT NULL,
    signs   bytea STORAGE EXTERNAL NOT NULL,
    PRIMARY KEY (tenant, scope, number)
) WITH (toast_tuple_target = 8160);

-- The items that hold a term, two bytes each, among a block of 2,048 ordinals.
-- The block comes before the term, so that appends stay in one part of the
-- index and a delete finds an item's postings without its text.
CREATE TABLE posting (
    tenant  text COLLATE "C" NOT NULL,
    scope   bigint NOT NULL,
    block   integer NOT NULL,
    term    bigint NOT NULL,
    entries bytea STORAGE EXTERNAL NOT NULL,
    PRIMARY KEY (tenant, scope, block, term)
) WITH (toast_tuple_target = 8160, fillfactor = 85);

ALTER TABLE source ENABLE ROW LEVEL SECURITY;
ALTER TABLE scope ENABLE ROW LEVEL SECURITY;
ALTER TABLE item ENABLE ROW LEVEL SECURITY;
ALTER TABLE passage ENABLE ROW LEVEL SECURITY;
ALTER TABLE page ENABLE ROW LEVEL SECURITY;
ALTER TABLE posting ENABLE ROW LEVEL SECURITY;

CREATE POLICY tenant_rows ON source USING (tenant = current_tenant());
CREATE POLICY tenant_rows ON scope USING (tenant = current_tenant());
CREATE POLICY tenant_rows ON item USING (tenant = current_tenant());
CREATE POLICY tenant_rows ON passage USING (tenant = current_tenant());
CREATE POLICY tenant_rows ON page USING (tenant = current_tenant());
CREATE POLICY tenant_rows ON posting USING (tenant = current_tenant());

GRANT SELECT, INSERT, UPDATE ON generation, source TO threadkeep_memory_runtime;
GRANT SELECT, INSERT, UPDATE, DELETE ON scope, page, posting TO threadkeep_memory_runtime;
GRANT SELECT, INSERT, DELETE ON item, passage TO threadkeep_memory_runtime;

-- Deletes a bounded part of a dropped generation, of any tenant, and says
-- whether there may be more. A live generation is left alone.
CREATE FUNCTION purge_generation(target text) RETURNS boolean
    LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT
    AS $$
DECLARE
    doomed scope;
    keep   integer;
BEGIN
    PERFORM FROM generation WHERE id = target AND dropped FOR UPDATE;
    IF NOT FOUND THEN
        RETURN false;
    END IF;

    SELECT * INTO doomed FROM scope WHERE generation = target LIMIT 1;
    IF NOT FOUND THEN
        DELETE FROM source
        WHERE ctid = ANY (ARRAY(SELECT ctid FROM source WHERE generation = target LIMIT 10000));
        RETURN FOUND;
    END IF;

    -- The scope's last four blocks.
    keep := greatest((doomed.next_ordinal - 1) / 2048 - 3, 0) * 2048;
    DELETE FROM posting WHERE tenant = doomed.tenant AND scope = doomed.id AND block >= keep / 2048;
    DELETE FROM page    WHERE tenant = doomed.tenant AND scope = doomed.id AND number >= keep / 64;
    DELETE FROM passage WHERE tenant = doomed.tenant AND scope = doomed.id AND ordinal >= keep;
    DELETE FROM item    WHERE tenant = doomed.tenant AND scope = doomed.id AND ordinal >= keep;

    IF keep > 0 THEN
        UPDATE scope SET next_ordinal = keep
        WHERE (generation, tenant, agent_key, user_key) = (target, doomed.tenant, doomed.agent_key, doomed.user_key);
    ELSE
        DELETE FROM scope
        WHERE (generation, tenant, agent_key, user_key) = (target, doomed.tenant, doomed.agent_key, doomed.user_key);
    END IF;
    RETURN true;
END
$$;
