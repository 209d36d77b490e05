//! A database that is locked, full, read-only or damaged.

use std::{fs, time::Duration};

use lifecycle_core::{ErrorKind, Search, State, StoreFault, Tracker, block_on};
use lifecycle_sqlite::{SqliteOptions, SqliteStore, migrate};

use crate::common::*;

#[test]
fn a_lock_that_outlasts_the_timeout_fails_the_write_and_not_the_store() {
    let db = Db::new();
    let exports = db.tracker_with(SqliteOptions::new().busy_timeout(Duration::from_millis(30)));
    create(&exports, "a");
    let lock = db.lock();
    assert_fault(block_on(exports.claim("a", "worker-1")), StoreFault::Locked);
    drop(lock);
    assert_eq!(claim(&exports, "a", "worker-2").segment(), 2);
}

#[test]
fn a_full_database_keeps_what_it_acknowledged() {
    let db = Db::new();
    let exports = db.tracker_with(SqliteOptions::new().max_size(320 * 1024));
    let write = |n: u32| block_on(exports.create(&n.to_string(), &job_of(10_000), "api"));
    let refused = (0..100).find(|n| write(*n).is_err()).unwrap();

    assert!(refused > 10);
    assert_fault(write(refused), StoreFault::Full);
    for table in ["lifecycle_operations", "lifecycle_values", "lifecycle_log"] {
        assert_eq!(db.rows(table), refused);
    }
    // Two, since the refused write may have needed a new page for an index as well.
    for id in ["0", "1"] {
        block_on(exports.update(id, |op| op.cancel("operator"))).unwrap();
        block_on(exports.purge(id)).unwrap();
    }
    write(refused).unwrap();
}

#[test]
fn a_read_only_database_can_be_read_in_either_journal_mode() {
    for mode in ["wal", "delete"] {
        let db = Db::new();
        create(&db.tracker(), "a");
        db.execute(&format!("PRAGMA journal_mode = {mode}"));

        let uri = format!("file:{}?mode=ro", db.path.display());
        let exports: Exports = Tracker::new(SqliteStore::open(uri).unwrap());
        assert_fault(block_on(exports.claim("a", "worker-1")), StoreFault::ReadOnly);
        assert_eq!(
            block_on(exports.count_by_state(&Search::oldest().state(State::Accepted)))
                .unwrap()
                .total(),
            1
        );
    }
}

#[test]
fn tables_cannot_be_made_in_a_read_only_database() {
    let db = Db::new();
    let connection = db.connect();
    connection.execute_batch("CREATE TABLE orders (id); PRAGMA query_only = ON").unwrap();
    assert_fault(migrate(&connection), StoreFault::ReadOnly);
    let uri = format!("file:{}?mode=ro", db.path.display());
    assert_fault(SqliteStore::open(uri), StoreFault::ReadOnly);
}

#[test]
fn a_damaged_page_is_corrupt_and_never_not_found() {
    let db = Db::new();
    create(&db.tracker(), "a");
    let page: u32 =
        db.value("SELECT rootpage FROM sqlite_schema WHERE name = 'lifecycle_operations'");
    let mut bytes = fs::read(&db.path).unwrap();
    bytes[(page as usize - 1) * 4096..][..4096].fill(0xa5);
    fs::write(&db.path, &bytes).unwrap();

    let exports = db.tracker();
    assert_fault(block_on(exports.get("a")), StoreFault::Corrupt);
    assert_fault(block_on(exports.create("b", &job(), "api")), StoreFault::Corrupt);
    drop(exports);

    fs::write(&db.path, &bytes[..8192]).unwrap();
    assert_fault(SqliteStore::open(&db.path), StoreFault::Corrupt);
}

#[test]
fn a_list_names_its_unreadable_rows_and_has_the_others() {
    let db = Db::new();
    let exports = db.tracker();
    for id in ["a", "b", "d"] {
        create(&exports, id);
    }
    block_on(exports.create("c", &job_of(5000), "api")).unwrap();
    db.execute(
        "UPDATE lifecycle_operations SET head = x'0102' WHERE id = 'b'; DELETE FROM lifecycle_values",
    );

    let page = block_on(exports.search(&Search::oldest(), None, 10)).unwrap();
    assert_eq!(page.operations().iter().map(|op| op.id()).collect::<Vec<_>>(), ["a", "d"]);
    let unreadable: Vec<_> = page.unreadable().iter().map(|(id, e)| (&**id, e.kind())).collect();
    assert_eq!(unreadable, [("b", ErrorKind::Corrupt), ("c", ErrorKind::Corrupt)]);
}

#[test]
fn a_write_that_fails_half_way_leaves_nothing() {
    let db = Db::new();
    let exports = db.tracker();
    create(&exports, "a");
    db.poison("FAIL");
    assert_fault(block_on(exports.claim("a", "poison")), StoreFault::Other);
    assert_eq!(block_on(exports.get_with_history("a")).unwrap().state(), State::Accepted);
}

#[test]
fn a_commit_that_is_turned_down_is_certainly_not_written() {
    let db = Db::new();
    let exports = db.tracker();
    db.execute(
        "CREATE TABLE actors (name PRIMARY KEY);
         CREATE TABLE audit (actor REFERENCES actors DEFERRABLE INITIALLY DEFERRED);
         CREATE TRIGGER audit AFTER INSERT ON lifecycle_log
         BEGIN INSERT INTO audit VALUES (new.actor); END",
    );
    assert_fault(block_on(exports.create("a", &job(), "api")), StoreFault::Other);
    assert_fails(block_on(exports.get("a")), ErrorKind::NotFound);

    db.execute("INSERT INTO actors VALUES ('api')");
    create(&exports, "a");
}

#[test]
fn a_table_that_is_dropped_under_an_open_store_is_foreign() {
    let db = Db::new();
    let exports = db.tracker();
    create(&exports, "a");
    db.execute("DROP TABLE lifecycle_log");
    assert_fault(block_on(exports.claim("a", "worker-1")), StoreFault::Foreign);
}
