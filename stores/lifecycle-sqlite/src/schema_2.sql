-- Step 2 only adds, and leaves lifecycle_schema.version at 1, so that a host of the first release
-- goes on.

CREATE TABLE lifecycle_migrations (
    step INTEGER PRIMARY KEY
) STRICT;

-- Whether a kind's operations follow the 'standard' lifecycle or an 'own' machine.
CREATE TABLE lifecycle_kinds (
    kind    TEXT PRIMARY KEY,
    machine TEXT NOT NULL
) STRICT, WITHOUT ROWID;

-- Large values that are kept apart, each under the SHA-256 of its bytes.
CREATE TABLE lifecycle_blobs (
    operation INTEGER NOT NULL,
    digest    BLOB NOT NULL,
    bytes     BLOB NOT NULL
) STRICT;

CREATE UNIQUE INDEX lifecycle_blobs_by_operation
    ON lifecycle_blobs (operation, digest);

-- How each child counts for its parent. A row outlasts its child, and goes with the parent.
CREATE TABLE lifecycle_children (
    parent_kind TEXT NOT NULL,
    parent_id   TEXT NOT NULL,
    kind        TEXT NOT NULL,
    id          TEXT NOT NULL,
    round       INTEGER NOT NULL,
    standing    TEXT NOT NULL,
    is_detached INTEGER NOT NULL,
    is_parent   INTEGER NOT NULL,
    PRIMARY KEY (parent_kind, parent_id, kind, id)
) STRICT, WITHOUT ROWID;

CREATE INDEX lifecycle_children_by_standing
    ON lifecycle_children (parent_kind, parent_id, round, standing);

-- The first release purges without knowing of these, and the next operation may get the same key.
CREATE TRIGGER lifecycle_purge AFTER DELETE ON lifecycle_operations BEGIN
    DELETE FROM lifecycle_blobs WHERE operation = old.operation;
    DELETE FROM lifecycle_children WHERE parent_kind = old.kind AND parent_id = old.id;
END;

-- Who is sending an outbox row, and how earlier tries went. A row gets one when it is first
-- leased, so adding to the outbox costs nothing here.
CREATE TABLE lifecycle_leases (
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
CREATE TRIGGER lifecycle_end_lease AFTER DELETE ON lifecycle_outbox
BEGIN
    DELETE FROM lifecycle_leases WHERE kind = old.kind AND id = old.id AND number = old.number;
END;

-- Outbox rows that were given up on, until someone puts them back or discards them.
CREATE TABLE lifecycle_set_aside (
    kind       TEXT NOT NULL,
    id         TEXT NOT NULL,
    number     INTEGER NOT NULL,
    tries      INTEGER NOT NULL,
    last_error TEXT NOT NULL,
    bytes      BLOB NOT NULL
) STRICT;

CREATE UNIQUE INDEX lifecycle_set_aside_by_id
    ON lifecycle_set_aside (kind, id, number);

CREATE INDEX lifecycle_tombstones_by_age ON lifecycle_tombstones (kind, purged_at);

-- The first release leaves these NULL, so their indexes take the likeliest value in that case.
ALTER TABLE lifecycle_operations ADD pause_reason TEXT;
ALTER TABLE lifecycle_operations ADD ready_at INTEGER;

CREATE INDEX lifecycle_operations_by_creation ON lifecycle_operations (kind, created_at, id);
CREATE INDEX lifecycle_operations_paused
    ON lifecycle_operations (kind, coalesce(pause_reason, 'human_input'), created_at, id)
    WHERE state = 'awaiting_approval';
CREATE INDEX lifecycle_operations_ready
    ON lifecycle_operations (kind, coalesce(ready_at, changed_at), id)
    WHERE state = 'accepted' OR state = 'queued';

CREATE INDEX lifecycle_log_conflicts ON lifecycle_log (operation, number) WHERE action = 'conflict';

-- Each reference with its operation's creation time, so that those with one reference can be listed in
-- that order. The first release would refuse the file if lifecycle_references itself gained a column.
CREATE TABLE lifecycle_references_by_creation (
    kind       TEXT NOT NULL,
    name       TEXT NOT NULL,
    value      TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    id         TEXT NOT NULL,
    PRIMARY KEY (kind, name, value, created_at, id)
) STRICT, WITHOUT ROWID;

INSERT INTO lifecycle_references_by_creation (kind, name, value, created_at, id)
    SELECT kind, name, value, created_at, id
    FROM lifecycle_references JOIN lifecycle_operations USING (kind, id);

CREATE TRIGGER lifecycle_date_reference AFTER INSERT ON lifecycle_references BEGIN
    INSERT INTO lifecycle_references_by_creation (kind, name, value, created_at, id)
        SELECT kind, new.name, new.value, created_at, id
        FROM lifecycle_operations WHERE kind = new.kind AND id = new.id;
END;

-- Every release's purge deletes the operation first, and its references after.
CREATE TRIGGER lifecycle_purge_references AFTER DELETE ON lifecycle_operations BEGIN
    DELETE FROM lifecycle_references_by_creation
    WHERE (kind, name, value, created_at, id) IN (
        SELECT kind, name, value, old.created_at, id
        FROM lifecycle_references INDEXED BY lifecycle_references_by_id
        WHERE kind = old.kind AND id = old.id
    );
END;

INSERT INTO lifecycle_migrations (step) VALUES (1), (2);
