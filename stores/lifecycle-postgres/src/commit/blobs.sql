-- This goes on from batch.sql, for commits that add or drop blobs. A purge's go by a trigger.
, added AS (
    INSERT INTO lifecycle_blobs (kind, id, digest, bytes)
    SELECT * FROM unnest((SELECT $39), (SELECT $40), (SELECT $41), (SELECT $42))
        AS given (kind, id, digest, bytes)
    WHERE ((kind, id) IN (SELECT kind, id FROM written)) IS TRUE
    ON CONFLICT DO NOTHING
), dropped AS (
    DELETE FROM lifecycle_blobs AS gone
    USING unnest((SELECT $43), (SELECT $44), (SELECT $45)) AS given (kind, id, digest)
    WHERE ((given.kind, given.id) IN (SELECT kind, id FROM written)) IS TRUE
        AND gone.kind = given.kind AND gone.id = given.id AND gone.digest = given.digest
)
