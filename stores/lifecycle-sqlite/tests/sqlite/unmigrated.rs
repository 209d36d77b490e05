//! Tables that have had only the first step, and callers that cannot or do not run the next.

use std::time::Duration;

use lifecycle_core::{
    StoreFault, Timestamp, Tracker, block_on,
    store::{Outbox, Query, Sender, Store},
};
use lifecycle_sqlite::{MIGRATIONS, SqliteOptions, SqliteTransaction, migrate};

use crate::{
    blobs::{add_blob, with_blob},
    common::*,
    conformance::check_first_release,
};

fn with_one_operation() -> Db {
    let db = Db::unmigrated();
    let mut connection = db.connect();
    connection.execute_batch("PRAGMA journal_mode = WAL").unwrap();
    let transaction = connection.transaction().unwrap();
    let exports = Tracker::new(SqliteTransaction::new(&transaction).unwrap());
    block_on(exports.create("a", &job(), "api")).unwrap();
    transaction.commit().unwrap();
    db
}

#[track_caller]
fn assert_offers_nothing_new(store: &(impl Query + Outbox)) {
    let sender = Sender::new(Timestamp::MIN, Timestamp::MAX);
    assert!(!store.keeps_blobs());
    assert!(block_on(store.lease("export", &sender, 1)).unwrap().is_none());
    assert_eq!(block_on(store.backlog("export")).unwrap(), None);
    assert_eq!(block_on(store.list_set_aside("export", None, 1)).unwrap(), []);
}

#[track_caller]
fn assert_names_the_step(message: &str) {
    assert!(message.contains("MIGRATIONS[1]"), "{message}");
}

#[test]
fn a_transaction_does_all_that_the_first_release_did() {
    let db = Db::unmigrated();
    let mut connection = db.connect();
    let transaction = connection.transaction().unwrap();
    let store = SqliteTransaction::new(&transaction).unwrap();
    check_first_release(&store);
    assert_offers_nothing_new(&store);
    let dropped = block_on(store.drop_tombstones("export", Timestamp::MAX, 1));
    assert_names_the_step(&assert_fault(dropped, StoreFault::Other));
    transaction.commit().unwrap();
    assert_eq!(db.rows("sqlite_schema WHERE name = 'lifecycle_migrations'"), 0);
}

#[test]
fn a_read_only_store_reads_on_and_notices_another_hosts_migration() {
    let db = with_one_operation();
    let store = db.read_only();
    assert_offers_nothing_new(&store);
    let plain = block_on(store.load("export", &["a"])).unwrap();
    assert_eq!(block_on(Exports::new(store.clone()).get("a")).unwrap().job().unwrap(), job());

    migrate(&db.connect()).unwrap();
    add_blob(&db);
    assert_eq!(block_on(store.load("export", &["a"])).unwrap(), with_blob(plain));
    assert!(store.keeps_blobs());
}

#[test]
fn migrate_passes_over_a_read_only_connection_and_otherwise_names_the_step() {
    let db = with_one_operation();
    let connection = db.connect();
    connection.execute_batch("PRAGMA query_only = ON").unwrap();
    migrate(&connection).unwrap();

    connection.execute_batch("PRAGMA query_only = OFF; PRAGMA max_page_count = 1").unwrap();
    assert_names_the_step(&assert_fault(migrate(&connection), StoreFault::Full));
    assert_eq!(db.rows("sqlite_schema WHERE name = 'lifecycle_migrations'"), 0);
}

#[test]
fn a_store_that_was_locked_out_of_migrating_works_and_catches_up() {
    let db = with_one_operation();
    let lock = db.lock();
    let exports = db.tracker_with(SqliteOptions::new().busy_timeout(Duration::from_millis(200)));
    drop(lock);
    check_first_release(exports.store());
    assert_offers_nothing_new(exports.store());
    let drop_some = || block_on(exports.store().drop_tombstones("export", Timestamp::MAX, 1));
    assert_names_the_step(&assert_fault(drop_some(), StoreFault::Other));

    migrate(&db.connect()).unwrap();
    assert_eq!(drop_some().unwrap(), 0);
}

#[test]
fn an_applications_table_with_a_new_name_is_left_alone() {
    for table in ["lifecycle_leases", "lifecycle_blobs", "lifecycle_migrations"] {
        let db = with_one_operation();
        db.execute(&format!("CREATE TABLE {table} (tenant); INSERT INTO {table} VALUES (7)"));
        let exports = db.tracker();
        claim(&exports, "a", "worker-1");
        assert_offers_nothing_new(exports.store());
        assert_names_the_step(&migrate(&db.connect()).unwrap_err().to_string());
        assert_eq!(db.value::<u32>(&format!("SELECT sum(tenant) FROM {table}")), 7);
    }
}

#[test]
fn a_migration_joins_the_callers_transaction_and_rolls_back_with_it() {
    let db = with_one_operation();
    let mut connection = db.connect();
    let transaction = connection.transaction().unwrap();
    migrate(&transaction).unwrap();
    assert!(SqliteTransaction::new(&transaction).unwrap().keeps_blobs());
    drop(transaction);
    assert_offers_nothing_new(&SqliteTransaction::new(&connection.transaction().unwrap()).unwrap());
}

#[test]
fn a_step_that_is_run_again_is_refused_and_a_newer_release_may_run_more() {
    let db = with_one_operation();
    drop(db.tracker());
    let refusal = db.connect().execute_batch(MIGRATIONS[1]).unwrap_err();
    assert!(refusal.to_string().contains("lifecycle_migrations already exists"));
    db.execute("INSERT INTO lifecycle_migrations VALUES (3); CREATE TABLE lifecycle_future (id)");
    let exports = db.tracker();
    assert!(exports.store().keeps_blobs());
    claim(&exports, "a", "worker-1");
}
