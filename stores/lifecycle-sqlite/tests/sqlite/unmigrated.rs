//! Tables that lack a step are migrated or refused, and never used as they are.

use std::{fmt::Debug, fs, time::Duration};

use lifecycle_core::{Error, StoreFault};
use lifecycle_sqlite::{MIGRATIONS, SqliteOptions, SqliteStore, SqliteTransaction, migrate};

use crate::common::*;

/// A database that has had only the first step.
fn unmigrated() -> Db {
    let db = Db::new();
    db.execute(MIGRATIONS[0]);
    db.execute("PRAGMA journal_mode = WAL");
    db
}

#[track_caller]
fn assert_refused(db: &Db, result: Result<impl Debug, Error>, fault: StoreFault) {
    let message = assert_fault(result, fault);
    assert!(message.contains("MIGRATIONS[1]"), "{message}");
    assert_eq!(db.rows("sqlite_schema WHERE name = 'lifecycle_kinds'"), 0);
}

#[test]
fn a_store_that_is_only_looked_into_is_never_migrated() {
    let db = unmigrated();
    let before = fs::read(&db.path).unwrap();
    assert_refused(&db, SqliteStore::open_existing(&db.path), StoreFault::Foreign);
    let read_only = format!("file:{}?mode=ro", db.path.display());
    assert_refused(&db, SqliteStore::open(&read_only), StoreFault::ReadOnly);
    assert!(fs::read(&db.path).unwrap() == before);

    create(&db.tracker(), "a");
    claim(&Exports::new(SqliteStore::open_existing(&db.path).unwrap()), "a", "worker-1");
    SqliteStore::open_existing(read_only).unwrap();
}

#[test]
fn a_migration_that_cannot_write_fails_and_names_the_step() {
    let db = unmigrated();
    let connection = db.connect();
    connection.execute_batch("PRAGMA query_only = ON").unwrap();
    assert_refused(&db, migrate(&connection), StoreFault::ReadOnly);
    assert_refused(&db, SqliteOptions::new().max_size(1).open(&db.path), StoreFault::Full);

    let lock = db.lock();
    let impatient = SqliteOptions::new().busy_timeout(Duration::from_millis(50));
    assert_refused(&db, impatient.open(&db.path), StoreFault::Locked);
    drop(lock);
    create(&db.tracker(), "a");
}

#[test]
fn an_applications_table_with_a_new_name_is_left_alone() {
    for table in ["lifecycle_leases", "lifecycle_blobs", "lifecycle_migrations"] {
        let db = unmigrated();
        db.execute(&format!("CREATE TABLE {table} (tenant); INSERT INTO {table} VALUES (7)"));
        let message = SqliteStore::open(&db.path).unwrap_err().to_string();
        assert!(message.contains(table), "{message}");
        assert_eq!(db.value::<u32>(&format!("SELECT sum(tenant) FROM {table}")), 7);
    }
}

#[test]
fn a_migration_joins_the_callers_transaction_and_rolls_back_with_it() {
    let db = unmigrated();
    let mut connection = db.connect();
    let transaction = connection.transaction().unwrap();
    migrate(&transaction).unwrap();
    SqliteTransaction::new(&transaction).unwrap();
    drop(transaction);
    let transaction = connection.transaction().unwrap();
    assert_refused(&db, SqliteTransaction::new(&transaction), StoreFault::Foreign);
}

#[test]
fn a_step_that_is_run_again_is_refused_and_a_newer_release_may_run_more() {
    let db = unmigrated();
    create(&db.tracker(), "a");
    let refusal = db.connect().execute_batch(MIGRATIONS[1]).unwrap_err();
    assert!(refusal.to_string().contains("lifecycle_migrations already exists"));
    db.execute("INSERT INTO lifecycle_migrations VALUES (99); CREATE TABLE lifecycle_future (id)");
    claim(&db.tracker(), "a", "worker-1");
}
