-- Step 2 only adds, and leaves lifecycle_schema.version at 1, so that a host of the first release
-- goes on. It is safe to run twice: opening a store may run it before a migration tool does.

CREATE TABLE IF NOT EXISTS lifecycle_migrations (
    step INTEGER PRIMARY KEY
) STRICT;

-- Whether a kind's operations follow the 'standard' lifecycle or an 'own' machine.
CREATE TABLE IF NOT EXISTS lifecycle_kinds (
    kind    TEXT PRIMARY KEY,
    machine TEXT NOT NULL
) STRICT, WITHOUT ROWID;

-- Large values that are kept apart, each under the SHA-256 of its bytes.
CREATE TABLE IF NOT EXISTS lifecycle_blobs (
    operation INTEGER NOT NULL,
    digest    BLOB NOT NULL,
    bytes     BLOB NOT NULL
) STRICT;

CREATE UNIQUE INDEX IF NOT EXISTS lifecycle_blobs_by_operation
    ON lifecycle_blobs (operation, digest);

-- The first release purges without knowing of blobs, and the next operation may get the same key.
CREATE TRIGGER IF NOT EXISTS lifecycle_purge_blobs AFTER DELETE ON lifecycle_operations
BEGIN
    DELETE FROM lifecycle_blobs WHERE operation = old.operation;
END;

-- Who is sending an outbox row, and how earlier tries went. A row gets one when it is first
-- leased, so adding to the outbox costs nothing here.
CREATE TABLE IF NOT EXISTS lifecycle_leases (
    kind       TEXT NOT NULL,
    id         TEXT NOT NULL,
    number     INTEGER NOT NULL,
    holder     INTEGER,
    held_until INTEGER,
    tries      INTEGER NOT NULL DEFAULT 0,
    retry_at   INTEGER,
    last_error TEXT,
    PRIMARY KEY (kind, id, number)
) STRICT, WITHOUT ROWID;

-- The first release acknowledges without knowing of leases.
CREATE TRIGGER IF NOT EXISTS lifecycle_end_lease AFTER DELETE ON lifecycle_outbox
BEGIN
    DELETE FROM lifecycle_leases WHERE kind = old.kind AND id = old.id AND number = old.number;
END;

-- Outbox rows that were given up on, until someone puts them back or discards them.
CREATE TABLE IF NOT EXISTS lifecycle_set_aside (
    kind       TEXT NOT NULL,
    id         TEXT NOT NULL,
    number     INTEGER NOT NULL,
    tries      INTEGER NOT NULL,
    last_error TEXT NOT NULL,
    bytes      BLOB NOT NULL
) STRICT;

CREATE UNIQUE INDEX IF NOT EXISTS lifecycle_set_aside_by_id
    ON lifecycle_set_aside (kind, id, number);

CREATE INDEX IF NOT EXISTS lifecycle_tombstones_by_age ON lifecycle_tombstones (kind, purged_at);

INSERT OR IGNORE INTO lifecycle_migrations (step) VALUES (1), (2);
