-- Step 3 sorts every index that a search reads by the time of creation. An earlier release does not
-- know these indexes, so the version rises, and it refuses the file.

DROP INDEX lifecycle_operations_by_state;
CREATE INDEX lifecycle_operations_by_state
    ON lifecycle_operations (kind, state_tag, created_at, id);

-- With the state in it, a count by cause reads no row.
DROP INDEX lifecycle_operations_by_cause;
CREATE INDEX lifecycle_operations_by_cause
    ON lifecycle_operations (kind, cause, created_at, id, state_tag) WHERE cause IS NOT NULL;

DROP INDEX lifecycle_operations_unsettled;
CREATE INDEX lifecycle_operations_unsettled
    ON lifecycle_operations (kind, created_at, id) WHERE unsettled_effects;

-- Whether a sweep has flagged an open operation as overdue. The log does not say which flags were
-- lowered since, so a few too many are marked here. A search reads what it finds, and drops those.
ALTER TABLE lifecycle_operations ADD flagged INTEGER NOT NULL DEFAULT 0;

UPDATE lifecycle_operations SET flagged = 1 WHERE NOT ended AND EXISTS (
    SELECT 1 FROM lifecycle_log WHERE operation = lifecycle_operations.operation AND action = 'flag'
);

CREATE INDEX lifecycle_operations_flagged ON lifecycle_operations (kind, created_at, id) WHERE flagged;

-- Release 0.1.0 recorded a pause's reason only in the head. Nine fields come before it there, and
-- each ends with its only byte below 128, so the reason is the tenth such byte.
UPDATE lifecycle_operations SET pause_reason = CASE (
    WITH RECURSIVE places (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM places LIMIT 64)
    SELECT hex(substr(head, n, 1)) FROM places WHERE substr(head, n, 1) < x'80'
    ORDER BY n LIMIT 1 OFFSET 9
) WHEN '01' THEN 'external_system' WHEN '02' THEN 'rate_limit' WHEN '03' THEN 'scheduled_delay' END
WHERE state = 'awaiting_approval' AND state_tag = 3 AND pause_reason IS NULL;

-- When the child was created. It is NULL for one that was purged before this step.
ALTER TABLE lifecycle_children ADD created_at INTEGER;

UPDATE lifecycle_children SET created_at = (
    SELECT created_at FROM lifecycle_operations
    WHERE kind = lifecycle_children.kind AND id = lifecycle_children.id
);

CREATE INDEX lifecycle_children_by_creation
    ON lifecycle_children (parent_kind, parent_id, kind, created_at, id);

CREATE TRIGGER lifecycle_date_child AFTER INSERT ON lifecycle_children BEGIN
    UPDATE lifecycle_children
    SET created_at = (SELECT created_at FROM lifecycle_operations WHERE kind = new.kind AND id = new.id)
    WHERE parent_kind = new.parent_kind AND parent_id = new.parent_id AND kind = new.kind AND id = new.id;
END;

-- Whether an open child waits for a person. It is no standing of its own in the table, because a
-- host of the release before would not count that, and would end the join early.
ALTER TABLE lifecycle_children ADD is_waiting INTEGER NOT NULL DEFAULT 0;

CREATE INDEX lifecycle_children_waiting ON lifecycle_children (parent_kind, parent_id, round)
    WHERE is_waiting AND standing = 'open';

-- The parents whose children a sweep is to count. AUTOINCREMENT never uses a number again.
CREATE TABLE lifecycle_recounts (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    kind   TEXT NOT NULL,
    id     TEXT NOT NULL
) STRICT;

CREATE INDEX lifecycle_recounts_by_parent ON lifecycle_recounts (kind, id, number);

CREATE TRIGGER lifecycle_purge_recounts AFTER DELETE ON lifecycle_operations BEGIN
    DELETE FROM lifecycle_recounts WHERE kind = old.kind AND id = old.id;
END;

-- Senders do not read a row that is asleep. Those that are awake lie together, in order of rowid.
ALTER TABLE lifecycle_outbox ADD asleep_until INTEGER;

CREATE INDEX lifecycle_outbox_by_sleep ON lifecycle_outbox (kind, asleep_until);

UPDATE lifecycle_schema SET version = 2;
INSERT INTO lifecycle_migrations (step) VALUES (3);
