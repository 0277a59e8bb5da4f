-- An object in the archive bucket. The row is written before the upload and deleted after the
-- object, so no object is ever without one.
CREATE TABLE archive_object (
    tenant  text COLLATE "C" NOT NULL,
    key     text PRIMARY KEY,
    chat_id uuid NOT NULL,
    -- True while the object holds its chat's messages. Any other is swept, once its upload has ended.
    live    boolean NOT NULL DEFAULT false,
    -- Where each compressed block lies, which seqs it holds, and its checksum.
    blocks  json
);

CREATE INDEX archive_object_by_chat ON archive_object (chat_id);
CREATE INDEX archive_object_unused ON archive_object (key) WHERE NOT live;

CALL guard_tenant_rows('archive_object');
