ALTER TABLE fact ADD relations jsonb;

-- Two spellings name one entity if they differ only in case, accents or spacing. ICU lowers every script in any locale.
CREATE FUNCTION entity_key(name text) RETURNS text
    LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE
    RETURN left(replace(translate(
        lower(btrim(regexp_replace(regexp_replace(normalize(name, NFKD), '[\u0300-\u036f]', '', 'g'), '\s+', ' ', 'g')) COLLATE "und-x-icu"),
        'øłđıς’', 'oldiσ'''), 'ß', 'ss'), 256) COLLATE "C";

-- A fact names an entity, in its entities or in a relation.
CREATE TABLE fact_entity (
    tenant  text COLLATE "C" NOT NULL,
    bank_id uuid NOT NULL,
    key     text COLLATE "C" NOT NULL,
    fact_id uuid NOT NULL REFERENCES fact ON DELETE CASCADE,
    name    text COLLATE "C" NOT NULL,
    -- The key at the other end of each of the fact's relations that this entity is in.
    linked  text[] COLLATE "C" NOT NULL,
    PRIMARY KEY (tenant, bank_id, key, fact_id)
);

CREATE INDEX fact_entity_by_fact ON fact_entity (fact_id);

CALL guard_tenant_rows('fact_entity');

INSERT INTO fact_entity
SELECT tenant, bank_id, entity_key(name), id, min(name), '{}' FROM fact, unnest(entities) name WHERE entity_key(name) <> '' GROUP BY 1, 2, 3, 4;
