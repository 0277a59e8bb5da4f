-- What a generation holds and how; see domain.IndexFormat. One of an older format serves until a new one is full.
ALTER TABLE catalog ADD format integer NOT NULL DEFAULT 1;

-- How many of the scope's messages are events, which the status leaves out.
ALTER TABLE scope ADD events integer NOT NULL DEFAULT 0;

ALTER TABLE item
    DROP CONSTRAINT item_kind_check,
    -- Scrubbed JSON that a hit shows. Filters go by its tags, which are terms in posting.
    ADD metadata text NOT NULL DEFAULT '';

-- The days that the page's items speak of, packed.
ALTER TABLE page ADD dates bytea STORAGE EXTERNAL NOT NULL DEFAULT '';

-- Honcho can neither list a workspace by time nor match a tag, so the ledger does both.
ALTER TABLE honcho_item
    ADD created_at timestamptz NOT NULL DEFAULT 'infinity',
    -- Hashes of the tags of the item's metadata, separated by spaces.
    ADD tags       text NOT NULL DEFAULT '';
