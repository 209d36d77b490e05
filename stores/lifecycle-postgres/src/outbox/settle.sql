-- $1 is the kind, $2 the sender, and $3 the end of a renewed lease. The rest are columns, as arrays.
WITH judged AS MATERIALIZED (
    SELECT given.*, (
        SELECT holder = $2 FROM lifecycle_outbox
        WHERE kind = $1 AND id = given.id AND number = given.number FOR UPDATE
    ) IS TRUE AS is_held
    FROM unnest((SELECT $4), (SELECT $5), (SELECT $6), (SELECT $7), (SELECT $8), (SELECT $9))
        AS given (id, number, verdict, error, retry_at, answer)
), kept AS (
    UPDATE lifecycle_outbox AS waiting SET
        holder = CASE verdict WHEN 'renewed' THEN $2 END,
        held_until = CASE verdict WHEN 'renewed' THEN $3 END,
        tries = tries + (verdict = 'failed')::integer,
        last_error = coalesce(error, last_error),
        retry_at = coalesce(judged.retry_at, waiting.retry_at)
    FROM judged
    WHERE is_held AND verdict IN ('renewed', 'released', 'failed')
        AND kind = $1 AND waiting.id = judged.id AND waiting.number = judged.number
), removed AS (
    DELETE FROM lifecycle_outbox AS waiting USING judged
    WHERE is_held AND verdict IN ('sent', 'set_aside')
        AND kind = $1 AND waiting.id = judged.id AND waiting.number = judged.number
    RETURNING waiting.id, waiting.number, tries, bytes, verdict, error
), set_aside AS (
    INSERT INTO lifecycle_set_aside (kind, id, number, tries, last_error, bytes)
    SELECT $1, id, number, tries + 1, error, bytes FROM removed WHERE verdict = 'set_aside'
)
SELECT is_held FROM judged ORDER BY answer
