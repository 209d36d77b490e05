-- Step 3 of the tables of lifecycle-postgres. It is one statement, and does nothing a second time.
DO $step$
DECLARE
    callers_path text := current_setting('search_path');
    callers_role text := current_setting('role');
    callers_timeout text := current_setting('lock_timeout');
    operations pg_class := (SELECT c FROM pg_class c WHERE oid = 'lifecycle_operations'::regclass);
BEGIN
    -- "lifecycl" in ASCII: the lock under which every release changes the tables.
    PERFORM pg_advisory_xact_lock(x'6c6966656379636c'::bigint);
    IF EXISTS (SELECT FROM lifecycle_schema WHERE library = 'lifecycle-postgres' AND steps >= 3) THEN
        RETURN;
    END IF;

    -- What is added gets the schema and the owner of what is there.
    PERFORM set_config('search_path', operations.relnamespace::regnamespace::text, true);
    PERFORM set_config('role', pg_get_userbyid(operations.relowner), true);

    -- Every host queues behind a wait for these locks, so the step fails rather than wait long.
    PERFORM set_config('lock_timeout', '500ms', true);
    LOCK lifecycle_operations, lifecycle_children IN ACCESS EXCLUSIVE MODE;
    PERFORM set_config('lock_timeout', callers_timeout, true);

    -- Every index that a search reads is sorted by the time of creation. That never changes, so no
    -- write touches more indexes than it did.
    DROP INDEX IF EXISTS
        lifecycle_operations_by_state, lifecycle_operations_by_cause, lifecycle_operations_unsettled;
    CREATE INDEX lifecycle_operations_by_state
        ON lifecycle_operations (kind, state_tag, created_at, id) WHERE state_tag IS NOT NULL;
    -- With the state in it, a count by cause reads no row.
    CREATE INDEX lifecycle_operations_by_cause
        ON lifecycle_operations (kind, cause, created_at, id) INCLUDE (state_tag)
        WHERE cause IS NOT NULL;
    CREATE INDEX lifecycle_operations_unsettled
        ON lifecycle_operations (kind, created_at, id) WHERE unsettled_effects;

    -- Release 0.1.0 recorded a pause's reason only in the head. Nine fields come before it there, and
    -- each ends with its only byte below 128, so the reason is the tenth such byte.
    UPDATE lifecycle_operations SET pause_reason = CASE (
        SELECT get_byte(head, n) FROM generate_series(0, least(length(head), 64) - 1) AS n
        WHERE get_byte(head, n) < 128 ORDER BY n LIMIT 1 OFFSET 9
    ) WHEN 1 THEN 'external_system' WHEN 2 THEN 'rate_limit' WHEN 3 THEN 'scheduled_delay' END
    WHERE state = 'awaiting_approval' AND state_tag = 3 AND pause_reason IS NULL;

    -- When the child was created. It is NULL for one that was purged before this step.
    ALTER TABLE lifecycle_children ADD created_at timestamptz;

    UPDATE lifecycle_children AS c SET created_at = o.created_at
    FROM lifecycle_operations AS o WHERE (o.kind, o.id) = (c.kind, c.id);

    CREATE INDEX lifecycle_children_by_creation
        ON lifecycle_children (parent_kind, parent_id, kind, created_at, id)
        WHERE created_at IS NOT NULL;

    -- The function that dates a reference fits any row with its operation's kind and id.
    CREATE TRIGGER lifecycle_date_child BEFORE INSERT ON lifecycle_children
        FOR EACH ROW WHEN (NEW.created_at IS NULL) EXECUTE FUNCTION lifecycle_date_reference();

    UPDATE lifecycle_schema SET steps = 3 WHERE library = 'lifecycle-postgres';

    PERFORM set_config('role', callers_role, true);
    PERFORM set_config('search_path', callers_path, true);
END $step$;
