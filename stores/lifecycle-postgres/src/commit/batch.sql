-- Each parameter is one column, as an array. (SELECT $n) hides its length from the planner, so
-- that one plan of index look-ups serves every batch and is not made again for each.
WITH written AS (
    -- One pass creates, updates and purges, so that all rows are locked in the order given.
    INSERT INTO lifecycle_operations AS stored (
        pause_reason, ready_at, flagged,
        kind, id, version, state, state_tag, previous_state, cause, attempt, actor, ended,
        unsettled_effects, created_at, changed_at, updated_at, due_at, head, value_bytes, purged_at
    )
    SELECT
        pause_reason, ready_at, flagged,
        kind, id, version, state, state_tag, previous_state, cause, attempt, actor, ended,
        unsettled_effects, created_at, changed_at, updated_at, due_at, head, value_bytes,
        CASE WHEN head IS NULL THEN coalesce(purged_at, statement_timestamp()) END
    FROM unnest(
        (SELECT $1), (SELECT $2), (SELECT $3), (SELECT $4), (SELECT $5), (SELECT $6), (SELECT $7),
        (SELECT $8), (SELECT $9), (SELECT $10), (SELECT $11), (SELECT $12), (SELECT $13),
        (SELECT $14), (SELECT $15), (SELECT $16), (SELECT $17), (SELECT $34), (SELECT $35),
        (SELECT $36), (SELECT $37), (SELECT $38)
    ) WITH ORDINALITY AS given (
        kind, id, version, state, state_tag, previous_state, cause, attempt, actor, ended,
        unsettled_effects, created_at, changed_at, updated_at, due_at, head, value_bytes,
        expected_head, purged_at, pause_reason, ready_at, flagged, place
    )
    WHERE given.version - 1 = CASE WHEN given.version = 1 THEN coalesce((
        SELECT seen.version FROM lifecycle_operations AS seen
        WHERE seen.kind = given.kind AND seen.id = given.id
    ), 0) ELSE (
        -- This holds for the row as the statement first saw it, so a purge sees the whole log. It
        -- holds again under the row's lock, so an update never creates a row that has since gone.
        SELECT seen.version FROM lifecycle_operations AS seen
        WHERE seen.kind = given.kind AND seen.id = given.id AND seen.version = given.version - 1
            AND (given.expected_head IS NULL OR seen.head = given.expected_head)
        FOR NO KEY UPDATE
    ) END
    ORDER BY place
    ON CONFLICT (kind, id) DO UPDATE SET
        pause_reason = excluded.pause_reason, ready_at = excluded.ready_at, flagged = excluded.flagged,
        version = excluded.version, state = excluded.state, state_tag = excluded.state_tag,
        previous_state = excluded.previous_state, cause = excluded.cause,
        attempt = excluded.attempt, actor = excluded.actor, ended = excluded.ended,
        unsettled_effects = excluded.unsettled_effects, created_at = excluded.created_at,
        changed_at = excluded.changed_at, updated_at = excluded.updated_at,
        due_at = excluded.due_at, purged_at = excluded.purged_at, head = excluded.head,
        value_bytes = CASE WHEN excluded.head IS NOT NULL
            THEN coalesce(excluded.value_bytes, stored.value_bytes) END
    -- This refuses the second of two creations, and any write to a tombstone.
    WHERE stored.version = excluded.version - 1 AND stored.head IS NOT NULL
    RETURNING kind, id, purged_at
), entries AS (
    SELECT * FROM unnest(
        (SELECT $18), (SELECT $19), (SELECT $20), (SELECT $21), (SELECT $22), (SELECT $23),
        (SELECT $24), (SELECT $25), (SELECT $26), (SELECT $27), (SELECT $28), (SELECT $29)
    ) AS given (
        kind, id, number, at, action, state, previous_state, cause, attempt, actor, bytes, notifies
    )
    -- IS TRUE makes this a hashed look-up. As a join it could be a loop within a loop.
    WHERE ((kind, id) IN (SELECT kind, id FROM written)) IS TRUE
), logged AS (
    INSERT INTO lifecycle_log (
        kind, id, number, at, action, state, previous_state, cause, attempt, actor, bytes
    )
    SELECT kind, id, number, at, action, state, previous_state, cause, attempt, actor, bytes
    FROM entries
), notified AS (
    INSERT INTO lifecycle_outbox (kind, id, number, bytes)
    SELECT kind, id, number, bytes FROM entries WHERE notifies
), linked AS (
    INSERT INTO lifecycle_references (kind, id, name, value)
    SELECT * FROM unnest((SELECT $30), (SELECT $31), (SELECT $32), (SELECT $33))
        AS given (kind, id, name, value)
    WHERE ((kind, id) IN (SELECT kind, id FROM written)) IS TRUE
), unlogged AS (
    DELETE FROM lifecycle_log AS gone USING written
    WHERE written.purged_at IS NOT NULL AND gone.kind = written.kind AND gone.id = written.id
), unlinked AS (
    DELETE FROM lifecycle_references AS gone USING written
    WHERE written.purged_at IS NOT NULL AND gone.kind = written.kind AND gone.id = written.id
)
