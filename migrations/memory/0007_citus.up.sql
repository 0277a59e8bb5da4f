-- What lets one set of statements serve a single server and a Citus cluster. `threadkeep distribute` spreads the tables.

-- Starts each transaction of the index. Every statement is written for one index, whatever the size
-- of the scope. Left alone, Postgres plans each call anew, or keeps a sequential scan chosen when a
-- table was empty.
CREATE FUNCTION begin_index_work() RETURNS void
    LANGUAGE plpgsql
    AS $$
BEGIN
    IF current_setting('citus.version', true) IS NULL THEN
        SET LOCAL plan_cache_mode = force_generic_plan;
    ELSE
        -- Citus needs a statement's arguments to choose its worker, so it has no generic plans. It
        -- passes SET LOCAL on to that worker, and not set_config, without which the policies show no row.
        SET LOCAL citus.propagate_set_commands = 'local';
        EXECUTE format('SET LOCAL threadkeep.tenant = %L', coalesce(current_tenant(), ''));
        SET LOCAL jit = off;
    END IF;
    SET LOCAL enable_seqscan = off;
    SET LOCAL enable_bitmapscan = off;
END
$$;

-- Always empty. embedding_backlog stays on the coordinator, so that a claim asks no worker, and Citus
-- does not see changes to it. A writer's DELETE here, which Citus does see, makes it commit the
-- coordinator's part and the worker's in two phases, so that a crash cannot keep one without the other.
CREATE TABLE two_phase_commit (unused boolean);
GRANT DELETE ON two_phase_commit TO threadkeep_memory_runtime;

-- As before, but every write names its tenant, and none goes by ctid.
CREATE OR REPLACE FUNCTION purge_generation(target text) RETURNS boolean
    LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT
    AS $$
DECLARE
    doomed scope;
    holder text;
    keep   integer;
BEGIN
    PERFORM FROM generation WHERE id = target AND dropped FOR UPDATE;
    IF NOT FOUND THEN
        RETURN false;
    END IF;

    SELECT * INTO doomed FROM scope WHERE generation = target LIMIT 1;
    IF NOT FOUND THEN
        SELECT tenant INTO holder FROM source WHERE generation = target LIMIT 1;
        IF NOT FOUND THEN
            RETURN false;
        END IF;
        DELETE FROM source
        WHERE generation = target AND tenant = holder
          AND id = ANY (ARRAY(SELECT id FROM source WHERE generation = target AND tenant = holder LIMIT 10000));
        RETURN true;
    END IF;

    -- The scope's last four blocks.
    keep := greatest((doomed.next_ordinal - 1) / 2048 - 3, 0) * 2048;
    DELETE FROM posting WHERE tenant = doomed.tenant AND scope = doomed.id AND block >= keep / 2048;
    DELETE FROM page    WHERE tenant = doomed.tenant AND scope = doomed.id AND number >= keep / 64;
    DELETE FROM passage WHERE tenant = doomed.tenant AND scope = doomed.id AND ordinal >= keep;
    DELETE FROM item    WHERE tenant = doomed.tenant AND scope = doomed.id AND ordinal >= keep;

    IF keep > 0 THEN
        UPDATE scope SET next_ordinal = keep
        WHERE generation = target AND tenant = doomed.tenant AND agent_key = doomed.agent_key AND user_key = doomed.user_key;
    ELSE
        DELETE FROM scope
        WHERE generation = target AND tenant = doomed.tenant AND agent_key = doomed.agent_key AND user_key = doomed.user_key;
    END IF;
    RETURN true;
END
$$;
