-- The tables of lifecycle-postgres, version 1. Run this once, in one transaction.
--
-- Keys are COLLATE "C", so that they sort by their bytes on every server. Operations are read back
-- from the bytea columns alone: the others are for indexes and for people.

CREATE TABLE lifecycle_schema (
    library text PRIMARY KEY,
    version integer NOT NULL
);

INSERT INTO lifecycle_schema (library, version) VALUES ('lifecycle-postgres', 1);

-- A purged operation leaves a tombstone: a row with only its key, version and purged_at.
CREATE TABLE lifecycle_operations (
    kind              text COLLATE "C" NOT NULL,
    id                text COLLATE "C" NOT NULL,
    version           bigint NOT NULL,
    state             text,
    state_tag         smallint,
    previous_state    text,
    cause             text COLLATE "C",
    attempt           bigint,
    actor             text,
    ended             boolean,
    unsettled_effects boolean,
    created_at        timestamptz,
    changed_at        timestamptz,
    updated_at        timestamptz,
    due_at            timestamptz,
    purged_at         timestamptz,
    head              bytea,
    value_bytes       bytea,
    PRIMARY KEY (kind, id)
);

-- Each is partial, so that a row pays only for the indexes that can find it, and so that the
-- planner never takes one for a look-up by key.
CREATE INDEX lifecycle_operations_by_state ON lifecycle_operations (kind, state_tag, id)
    WHERE state_tag IS NOT NULL;
CREATE INDEX lifecycle_operations_by_cause ON lifecycle_operations (kind, cause, id)
    WHERE cause IS NOT NULL;
CREATE INDEX lifecycle_operations_by_due ON lifecycle_operations (kind, due_at, id)
    WHERE due_at IS NOT NULL;
CREATE INDEX lifecycle_operations_unsettled ON lifecycle_operations (kind, id)
    WHERE unsettled_effects;

CREATE TABLE lifecycle_log (
    kind           text COLLATE "C" NOT NULL,
    id             text COLLATE "C" NOT NULL,
    number         bigint NOT NULL,
    at             timestamptz NOT NULL,
    action         text NOT NULL,
    state          text NOT NULL,
    previous_state text,
    cause          text,
    attempt        bigint NOT NULL,
    actor          text NOT NULL,
    bytes          bytea NOT NULL,
    PRIMARY KEY (kind, id, number)
);

CREATE TABLE lifecycle_references (
    kind  text COLLATE "C" NOT NULL,
    id    text COLLATE "C" NOT NULL,
    name  text COLLATE "C" NOT NULL,
    value text COLLATE "C" NOT NULL,
    PRIMARY KEY (name, value, kind, id)
);

CREATE INDEX lifecycle_references_by_operation ON lifecycle_references (id, kind);

CREATE TABLE lifecycle_outbox (
    kind   text COLLATE "C" NOT NULL,
    id     text COLLATE "C" NOT NULL,
    number bigint NOT NULL,
    bytes  bytea NOT NULL,
    PRIMARY KEY (kind, id, number)
);
