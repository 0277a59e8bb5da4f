-- The Honcho backend's ledger: what Honcho cannot keep for us. It holds no text.

CREATE TABLE honcho_generation (
    id      text COLLATE "C" PRIMARY KEY,
    dropped boolean NOT NULL DEFAULT false
);

CREATE TABLE honcho_source (
    tenant     text COLLATE "C" NOT NULL,
    generation text COLLATE "C" NOT NULL,
    id         text COLLATE "C" NOT NULL,
    -- Hashes of the agent's and the user's id. Both are NULL in a tombstone.
    agent_key  text COLLATE "C",
    user_key   text COLLATE "C",
    revision   bigint NOT NULL,
    seq        bigint NOT NULL,
    indexed_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (generation, tenant, id)
);

CREATE INDEX honcho_source_by_owner ON honcho_source (generation, tenant, agent_key, user_key);

-- An item counts only in the session named here. Any other copy of it is left over.
CREATE TABLE honcho_item (
    tenant     text COLLATE "C" NOT NULL,
    generation text COLLATE "C" NOT NULL,
    source_id  text COLLATE "C" NOT NULL,
    id         text COLLATE "C" NOT NULL,
    kind       text NOT NULL,
    session    text COLLATE "C" NOT NULL,
    PRIMARY KEY (generation, tenant, source_id, id)
);

CREATE INDEX honcho_item_by_session ON honcho_item (session);

-- Sessions that may exist in Honcho and that no item names: being written, or waiting to be deleted.
CREATE TABLE honcho_leftover (
    tenant     text COLLATE "C" NOT NULL,
    generation text COLLATE "C" NOT NULL,
    source_id  text COLLATE "C" NOT NULL,
    session    text COLLATE "C" NOT NULL,
    PRIMARY KEY (generation, tenant, source_id, session)
);

ALTER TABLE honcho_source ENABLE ROW LEVEL SECURITY;
ALTER TABLE honcho_item ENABLE ROW LEVEL SECURITY;
ALTER TABLE honcho_leftover ENABLE ROW LEVEL SECURITY;
CREATE POLICY tenant_rows ON honcho_source USING (tenant = current_tenant());
CREATE POLICY tenant_rows ON honcho_item USING (tenant = current_tenant());
CREATE POLICY tenant_rows ON honcho_leftover USING (tenant = current_tenant());

GRANT SELECT, INSERT, UPDATE, DELETE ON honcho_generation, honcho_source, honcho_item, honcho_leftover
    TO threadkeep_memory_runtime;

-- Empties a dropped generation for every tenant.
CREATE FUNCTION purge_honcho_generation(generation_id text) RETURNS void
    LANGUAGE sql SECURITY DEFINER SET search_path FROM CURRENT
    AS $$
    DELETE FROM honcho_item WHERE generation = (SELECT id FROM honcho_generation WHERE id = generation_id AND dropped);
    DELETE FROM honcho_leftover WHERE generation = (SELECT id FROM honcho_generation WHERE id = generation_id AND dropped);
    DELETE FROM honcho_source WHERE generation = (SELECT id FROM honcho_generation WHERE id = generation_id AND dropped);
$$;

REVOKE ALL ON FUNCTION purge_honcho_generation FROM PUBLIC;
GRANT EXECUTE ON FUNCTION purge_honcho_generation TO threadkeep_memory_runtime;
