-- What running turns have said so far, for readers on other replicas. The stored reply replaces it
-- and it goes seconds later, so it need not survive a crash.
CREATE UNLOGGED TABLE turn_step (
    tenant    text COLLATE "C" NOT NULL,
    chat_id   uuid NOT NULL,
    -- Microseconds, so that it goes on rising after a crash has emptied the table.
    number    bigint NOT NULL,
    holder    text NOT NULL,
    -- The chat's last seq at that moment, which places the step among the messages.
    after_seq bigint NOT NULL,
    type      text NOT NULL,
    step      json NOT NULL,
    PRIMARY KEY (tenant, chat_id, number),
    FOREIGN KEY (tenant, chat_id) REFERENCES chat ON DELETE CASCADE
) WITH (autovacuum_vacuum_scale_factor = 0.02);

CALL guard_tenant_rows('turn_step');

-- Somebody reads the turn's steps, so its holder should send them often.
ALTER TABLE chat_lease ADD watched boolean NOT NULL DEFAULT false;

CREATE FUNCTION drop_finished_steps(age interval) RETURNS void
    LANGUAGE sql SECURITY DEFINER SET search_path FROM CURRENT
    AS $$
    DELETE FROM turn_step s
    WHERE (tenant, chat_id, holder) IN (
        SELECT tenant, chat_id, holder FROM turn_step GROUP BY 1, 2, 3 HAVING max(number) < extract(epoch FROM now() - age) * 1e6)
      AND NOT EXISTS (SELECT FROM chat_lease l WHERE l.chat_id = s.chat_id AND l.purpose = 'turn' AND l.holder = s.holder AND l.expires_at > now());
$$;

-- For each chat and key, in order: a text that changes whenever the chat or its turn does, and whether the key still works.
CREATE FUNCTION watched_versions(tenants text[], chats uuid[], keys uuid[]) RETURNS TABLE (version text, revoked boolean)
    LANGUAGE sql STABLE SECURITY DEFINER SET search_path FROM CURRENT SET enable_seqscan = off
    AS $$
    SELECT concat((SELECT xmin FROM chat WHERE tenant = w.tenant AND id = w.chat), '.',
                  (SELECT max(number) FROM turn_step WHERE tenant = w.tenant AND chat_id = w.chat)),
           w.key IS NOT NULL AND NOT coalesce((SELECT coalesce(expires_at > now(), true) FROM api_key WHERE tenant = w.tenant AND id = w.key), false)
    FROM unnest(tenants, chats, keys) WITH ORDINALITY AS w (tenant, chat, key, place)
    ORDER BY place
$$;
