//! Migrating what the first release wrote, in processes that race and are killed.

use std::{
    env, fs, thread,
    time::{Duration, Instant},
};

use lifecycle_core::{block_on, store::Query};
use lifecycle_sqlite::{MIGRATIONS, SqliteStore, rusqlite::types::Value};

use crate::{
    common::*,
    processes::{messages, spawn, tell},
};

const FIXTURE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/fixtures/0.1/sqlite.db");

/// The first release's database, with so many tombstones that indexing them takes a while.
fn first_release() -> Db {
    let db = Db::new();
    fs::copy(FIXTURE, &db.path).unwrap();
    db.execute(
        "WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n LIMIT 10000)
         INSERT INTO lifecycle_tombstones SELECT 'old', i, i * 7919 % 10007 FROM n",
    );
    db
}

/// Every row and column that the first release has.
fn contents(db: &Db) -> Vec<String> {
    let (connection, mut all) = (db.connect(), Vec::new());
    let is_migrated = connection.prepare("SELECT step FROM lifecycle_migrations").is_ok();
    for table in ["operations", "values", "log", "references", "outbox", "tombstones"] {
        let mut select = connection.prepare(&format!("SELECT * FROM lifecycle_{table}")).unwrap();
        let added = match table {
            "operations" => 3,
            "outbox" => 1,
            _ => 0,
        };
        let columns = select.column_count() - if is_migrated { added } else { 0 };
        let rows = select.query_map([], |row| (0..columns).map(|n| row.get(n)).collect());
        all.extend(
            rows.unwrap().map(|row: Result<Vec<Value>, _>| format!("{table} {:?}", row.unwrap())),
        );
    }
    all.sort_unstable();
    all
}

fn objects(db: &Db) -> u32 {
    db.rows("sqlite_schema")
}

/// In a child, opens the store and says so before and after.
fn migrate_as_child() -> bool {
    let Some(path) = env::var_os("LIFECYCLE_CHILD_DB") else { return false };
    tell("opening");
    let store = SqliteStore::open(path).unwrap();
    assert_eq!(block_on(store.backlog("refund")).unwrap().waiting, 58);
    tell("opened");
    true
}

#[track_caller]
fn assert_migrated(db: &Db, before: &[String]) {
    assert_eq!(db.rows("lifecycle_migrations") as usize, MIGRATIONS.len());
    assert_eq!(db.value::<String>("PRAGMA integrity_check"), "ok");
    assert_eq!(db.rows("lifecycle_schema WHERE version = 2"), 1);
    assert!(contents(db) == before, "the first release's rows changed");
}

#[test]
fn four_processes_may_migrate_at_once() {
    if migrate_as_child() {
        return;
    }
    for _ in 0..3 {
        let db = first_release();
        let before = contents(&db);
        // The lock holds each of them back until all four have begun.
        let lock = db.lock();
        let mut children = [0; 4].map(|seed| spawn(&db, seed, ""));
        let mut outputs = children.each_mut().map(messages);
        outputs.iter_mut().for_each(|output| assert_eq!(output.next().unwrap(), "opening"));
        thread::sleep(Duration::from_millis(30));
        drop(lock);
        for (mut child, output) in children.into_iter().zip(outputs) {
            assert_eq!(Vec::from_iter(output), ["opened"]);
            assert!(child.wait().unwrap().success());
        }
        assert_migrated(&db, &before);
    }
}

#[test]
fn a_migration_that_is_killed_leaves_all_of_itself_or_nothing() {
    if migrate_as_child() {
        return;
    }
    let original = first_release();
    let (before, old_objects) = (contents(&original), objects(&original));
    let copy = || {
        let db = Db::new();
        fs::copy(&original.path, &db.path).unwrap();
        db
    };
    // The kills are spread over the time that one migration takes here.
    let (whole, started) = (copy(), Instant::now());
    drop(whole.tracker());
    let span = started.elapsed();

    for seed in 0..24 {
        let db = copy();
        let mut child = spawn(&db, seed, "");
        let mut output = messages(&mut child);
        assert_eq!(output.next().unwrap(), "opening");
        thread::sleep(span.mul_f64(fastrand::Rng::with_seed(seed).f64()));
        child.kill().unwrap();
        child.wait().unwrap();

        assert!([old_objects, objects(&whole)].contains(&objects(&db)), "seed {seed}");
        drop(db.tracker());
        assert_migrated(&db, &before);
    }
}
