-- Times are microseconds since 1970 in UTC.

CREATE TABLE lifecycle_schema (
    version INTEGER NOT NULL
) STRICT;

INSERT INTO lifecycle_schema (version) VALUES (1);

-- The blobs come last, so that reading the plain columns never walks over them.
CREATE TABLE lifecycle_operations (
    operation         INTEGER PRIMARY KEY,
    kind              TEXT NOT NULL,
    id                TEXT NOT NULL,
    version           INTEGER NOT NULL,
    state_tag         INTEGER NOT NULL,
    cause             TEXT,
    unsettled_effects INTEGER NOT NULL,
    due_at            INTEGER,
    state             TEXT NOT NULL,
    previous_state    TEXT,
    attempt           INTEGER NOT NULL,
    actor             TEXT NOT NULL,
    ended             INTEGER NOT NULL,
    created_at        INTEGER NOT NULL,
    changed_at        INTEGER NOT NULL,
    updated_at        INTEGER NOT NULL,
    small_values      BLOB,
    head              BLOB NOT NULL
) STRICT;

CREATE UNIQUE INDEX lifecycle_operations_by_id ON lifecycle_operations (kind, id);

CREATE INDEX lifecycle_operations_by_state ON lifecycle_operations (kind, state_tag, id);

CREATE INDEX lifecycle_operations_by_cause ON lifecycle_operations (kind, cause, id)
    WHERE cause IS NOT NULL;

CREATE INDEX lifecycle_operations_by_due ON lifecycle_operations (kind, due_at, id)
    WHERE due_at IS NOT NULL;

CREATE INDEX lifecycle_operations_unsettled ON lifecycle_operations (kind, id)
    WHERE unsettled_effects;

-- Holds the values of each operation whose small_values is NULL. An update rewrites a whole
-- row, so large ones are kept out of the way of heartbeats.
CREATE TABLE lifecycle_values (
    operation INTEGER PRIMARY KEY,
    bytes     BLOB NOT NULL
) STRICT;

CREATE TABLE lifecycle_log (
    operation      INTEGER NOT NULL,
    number         INTEGER NOT NULL,
    at             INTEGER NOT NULL,
    action         TEXT NOT NULL,
    state          TEXT NOT NULL,
    previous_state TEXT,
    cause          TEXT,
    attempt        INTEGER NOT NULL,
    actor          TEXT NOT NULL,
    bytes          BLOB NOT NULL
) STRICT;

CREATE UNIQUE INDEX lifecycle_log_by_operation ON lifecycle_log (operation, number);

CREATE TABLE lifecycle_references (
    kind  TEXT NOT NULL,
    name  TEXT NOT NULL,
    value TEXT NOT NULL,
    id    TEXT NOT NULL,
    PRIMARY KEY (kind, name, value, id)
) STRICT, WITHOUT ROWID;

CREATE INDEX lifecycle_references_by_id ON lifecycle_references (kind, id);

CREATE TABLE lifecycle_outbox (
    kind   TEXT NOT NULL,
    id     TEXT NOT NULL,
    number INTEGER NOT NULL,
    bytes  BLOB NOT NULL
) STRICT;

CREATE UNIQUE INDEX lifecycle_outbox_by_id ON lifecycle_outbox (kind, id, number);

CREATE TABLE lifecycle_tombstones (
    kind      TEXT NOT NULL,
    id        TEXT NOT NULL,
    purged_at INTEGER NOT NULL,
    PRIMARY KEY (kind, id)
) STRICT, WITHOUT ROWID;
