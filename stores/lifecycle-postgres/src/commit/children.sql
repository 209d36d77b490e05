-- This goes on from blobs.sql, for commits of children. A purged parent's rows go by a trigger.
, members AS (
    SELECT *
    FROM unnest(
        (SELECT $46), (SELECT $47), (SELECT $48), (SELECT $49), (SELECT $50), (SELECT $51),
        (SELECT $52), (SELECT $53), (SELECT $54)
    ) AS given (kind, id, parent_kind, parent_id, round, standing, is_detached, is_parent, is_new)
    WHERE ((kind, id) IN (SELECT kind, id FROM written)) IS TRUE
), placed AS (
    INSERT INTO lifecycle_children (
        kind, id, parent_kind, parent_id, round, standing, is_waiting, is_detached, is_parent
    )
    SELECT kind, id, parent_kind, parent_id, round, replace(standing, 'waiting', 'open'),
        standing = 'waiting', is_detached, is_parent
    FROM members
    -- As an UPDATE, this could be planned as a join that reads the whole family.
    WHERE is_new OR (
        SELECT true FROM lifecycle_children AS kept
        WHERE kept.parent_kind = members.parent_kind AND kept.parent_id = members.parent_id
            AND kept.kind = members.kind AND kept.id = members.id
        FOR NO KEY UPDATE
    )
    ON CONFLICT (parent_kind, parent_id, kind, id) DO UPDATE SET
        round = excluded.round, created_at = excluded.created_at, standing = excluded.standing,
        is_waiting = excluded.is_waiting, is_detached = excluded.is_detached,
        is_parent = excluded.is_parent
), recounted AS (
    INSERT INTO lifecycle_recounts (kind, id)
    SELECT parent_kind, parent_id
    FROM unnest((SELECT $55), (SELECT $56), (SELECT $57), (SELECT $58))
        AS given (kind, id, parent_kind, parent_id)
    WHERE ((kind, id) IN (SELECT kind, id FROM written)) IS TRUE
)
