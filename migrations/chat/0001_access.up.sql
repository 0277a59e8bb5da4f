-- A tenant's name is its id: it leads every other table and never changes.
CREATE TABLE tenant (
    tenant     text COLLATE "C" PRIMARY KEY,
    created_at timestamptz NOT NULL DEFAULT now()
);

-- Revoking a key deletes its row, so that no trace of its user remains.
CREATE TABLE api_key (
    tenant     text COLLATE "C" NOT NULL REFERENCES tenant,
    id         uuid NOT NULL,
    -- SHA-256. A key is 256 random bits, so a slow hash would add nothing.
    hash       bytea NOT NULL UNIQUE,
    -- The last characters of the key, to tell keys apart in a list.
    hint       text NOT NULL,
    name       text NOT NULL,
    -- '' where the key is not bound.
    agent_id   text NOT NULL,
    user_id    text NOT NULL,
    trusted    boolean NOT NULL,
    expires_at timestamptz,
    created_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (tenant, id)
);

ALTER TABLE tenant ENABLE ROW LEVEL SECURITY;
CREATE POLICY tenant_rows ON tenant USING (tenant = current_tenant());
GRANT SELECT, INSERT ON tenant TO threadkeep_chat_runtime;

ALTER TABLE api_key ENABLE ROW LEVEL SECURITY;
CREATE POLICY tenant_rows ON api_key USING (tenant = current_tenant());
GRANT SELECT, INSERT, DELETE ON api_key TO threadkeep_chat_runtime;

-- The tenant is not known until the key has been found.
CREATE FUNCTION find_key(key_hash bytea) RETURNS SETOF api_key
    LANGUAGE sql STABLE SECURITY DEFINER SET search_path FROM CURRENT
    AS $$ SELECT * FROM api_key WHERE hash = key_hash $$;

-- For the admin key, which revokes a key by its id alone.
CREATE FUNCTION tenant_of_key(key_id uuid) RETURNS SETOF text
    LANGUAGE sql STABLE SECURITY DEFINER SET search_path FROM CURRENT
    AS $$ SELECT tenant FROM api_key WHERE id = key_id $$;
