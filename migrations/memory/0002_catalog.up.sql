-- The generations of the index, in every backend. It holds nothing of any tenant.
CREATE TABLE catalog (
    id         uuid PRIMARY KEY,
    backend    text NOT NULL,
    provider   text NOT NULL,
    model      text NOT NULL,
    base_url   text NOT NULL,
    state      text NOT NULL CHECK (state IN ('filling', 'active', 'retired')),
    -- Rises in step with the chat store's copy, so a restore of either database
    -- shows as a gap. Zero until the chat store has opened the generation.
    mark       bigint NOT NULL DEFAULT 0,
    created_at timestamptz NOT NULL DEFAULT now(),
    -- When the generation entered its state.
    changed_at timestamptz NOT NULL DEFAULT now()
);

CREATE UNIQUE INDEX catalog_live ON catalog (state) WHERE state <> 'retired';

GRANT SELECT, INSERT, UPDATE, DELETE ON catalog TO threadkeep_memory_runtime;
