CREATE TABLE IF NOT EXISTS lifecycle_keys (
    key_bytes VARBINARY(3072) NOT NULL PRIMARY KEY,
    -- NULL counts as no row. A write puts it there to lock a key that is absent.
    value_bytes LONGBLOB
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC
