//! Making the tables, and refusing those that are not ours.

use std::{fs, sync::Barrier, thread, time::Duration};

use lifecycle_core::{StoreFault, block_on};
use lifecycle_sqlite::{MIGRATIONS, SqliteOptions, SqliteStore, SqliteTransaction, migrate};

use crate::common::*;

#[test]
fn many_may_create_the_file_and_switch_it_to_wal_at_once() {
    for _ in 0..10 {
        let (db, start) = (&Db::new(), &Barrier::new(6));
        thread::scope(|scope| {
            for n in 0..6 {
                scope.spawn(move || {
                    start.wait();
                    if n == 0 {
                        migrate(&db.connect()).unwrap();
                    }
                    create(&db.tracker(), &n.to_string());
                });
            }
        });
        assert_eq!((db.rows("lifecycle_schema"), db.rows("lifecycle_operations")), (1, 6));
        assert_eq!(db.value::<String>("PRAGMA journal_mode"), "wal");
    }
}

#[test]
fn the_switch_to_wal_waits_for_a_writer() {
    let db = Db::new();
    db.execute("CREATE TABLE orders (id)");
    let lock = db.lock();
    let impatient = SqliteOptions::new().busy_timeout(Duration::from_millis(20));
    assert_fault(impatient.open(&db.path), StoreFault::Locked);
    thread::scope(|scope| {
        scope.spawn(|| {
            create(&db.tracker_with(SqliteOptions::new().busy_timeout(Duration::MAX)), "a")
        });
        thread::sleep(Duration::from_millis(100));
        drop(lock);
    });
    assert_eq!(db.rows("lifecycle_operations"), 1);
}

#[test]
fn it_shares_a_file_with_the_application() {
    let db = Db::new();
    db.execute(
        "PRAGMA user_version = 41; CREATE TABLE operations (id); CREATE TABLE lifecycle_rules (id);
         INSERT INTO operations VALUES (7)",
    );
    create(&db.tracker(), "a");
    db.execute("CREATE INDEX by_actor ON lifecycle_log (actor); ANALYZE; VACUUM");

    assert_eq!(block_on(db.tracker().get_with_history("a")).unwrap().job().unwrap(), job());
    assert_eq!(db.value::<u32>("PRAGMA user_version"), 41);
    assert_eq!(db.value::<u32>("SELECT id FROM operations"), 7);
}

#[test]
fn tables_that_a_migration_tool_made_are_accepted() {
    let db = Db::new();
    for script in MIGRATIONS {
        db.execute(&script.replace("    ", " ").replace("TEXT", "text"));
    }
    create(&db.tracker(), "a");
    assert_eq!(db.rows("lifecycle_log"), 1);
}

#[test]
fn a_newer_schema_is_refused_everywhere() {
    let db = Db::new();
    drop(db.tracker());
    db.execute("UPDATE lifecycle_schema SET version = 3; DROP TABLE lifecycle_values");

    let message = assert_fault(SqliteStore::open(&db.path), StoreFault::NewerSchema);
    assert!(message.contains("version 3"), "{message}");
    let mut connection = db.connect();
    assert_fault(migrate(&connection), StoreFault::NewerSchema);
    let transaction = connection.transaction().unwrap();
    assert_fault(SqliteTransaction::new(&transaction), StoreFault::NewerSchema);
}

#[test]
fn foreign_tables_are_refused_and_left_as_they_were() {
    let ours = MIGRATIONS.concat();
    for sql in [
        "CREATE TABLE lifecycle_operations (id)",
        "CREATE TABLE Lifecycle_Log (line)",
        "CREATE VIEW lifecycle_outbox AS SELECT 1",
        "CREATE TABLE lifecycle_schema (name)",
        "CREATE TABLE lifecycle_schema (version)",
        "CREATE TABLE lifecycle_schema AS SELECT 'one' AS version",
        "CREATE TABLE lifecycle_schema AS SELECT 1 AS version",
        "PRAGMA encoding = 'UTF-16'; CREATE TABLE orders (id)",
        &format!("{ours} DROP INDEX lifecycle_operations_by_due"),
        &format!("{ours} DROP TABLE lifecycle_blobs"),
        &format!("{ours} DROP TRIGGER lifecycle_end_lease"),
        &format!("{ours} ALTER TABLE lifecycle_log DROP COLUMN actor"),
    ] {
        let db = Db::new();
        db.execute(sql);
        let before = fs::read(&db.path).unwrap();
        assert_fault(SqliteStore::open(&db.path), StoreFault::Foreign);
        assert!(fs::read(&db.path).unwrap() == before, "{sql}");
    }
}

#[test]
fn a_file_that_is_no_database_is_refused_and_left_as_it_was() {
    let (db, text) = (Db::new(), "id,total\n".repeat(100));
    fs::write(&db.path, &text).unwrap();
    assert_fault(SqliteStore::open(&db.path), StoreFault::Foreign);
    assert_eq!(fs::read_to_string(&db.path).unwrap(), text);
}

#[test]
fn a_path_that_cannot_hold_a_store_says_why() {
    let db = Db::new();
    let message = assert_fault(SqliteStore::open(db.path.join("ops.db")), StoreFault::Disconnected);
    assert!(message.contains("ops.db"), "{message}");
    assert_fault(SqliteStore::open(db.path.parent().unwrap()), StoreFault::Disconnected);
    assert_fault(SqliteStore::open("a\0b"), StoreFault::Disconnected);
    for private in [":memory:", ""] {
        assert!(
            assert_fault(SqliteStore::open(private), StoreFault::Other).contains("MemoryStore")
        );
    }
}
