//! What the tables hold, as an operator sees them.

use std::time::Duration;

use lifecycle_core::{By, ErrorKind, ManualClock, Search, Timestamp, block_on};
use lifecycle_sqlite::rusqlite::types::Value;

use crate::common::*;

/// Runs the manual's SQL block with this index, and prints each row as the shell would.
fn run_from_manual(db: &Db, block: usize) -> Vec<String> {
    let manual = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/reference/databases.md");
    let manual = std::fs::read_to_string(manual).unwrap();
    let sql = manual.split("```sql").nth(block + 1).unwrap().split("```").next().unwrap();
    let connection = db.connect();
    let mut select = connection.prepare(sql.trim()).unwrap();
    let columns = select.column_count();
    let print = |value| match value {
        Value::Text(text) => text,
        Value::Integer(number) => number.to_string(),
        _ => String::new(),
    };
    let rows = select.query_map([], |row| (0..columns).map(|n| row.get(n).map(print)).collect());
    rows.unwrap().map(|row: Result<Vec<_>, _>| row.unwrap().join("|")).collect()
}

#[test]
fn the_manuals_sql_says_what_is_stuck_and_who_moved_it() {
    let db = Db::new();
    let clock = ManualClock::new("2020-03-01T10:00:00Z".parse::<Timestamp>().unwrap());
    let exports = db.tracker().with_clock(clock.clone());
    create(&exports, "export-42");
    create(&exports, "over");
    clock.advance(Duration::from_secs(60));
    claim(&exports, "export-42", "worker-1");
    block_on(exports.update("over", |op| op.cancel("operator"))).unwrap();
    clock.set(Timestamp::MAX);
    create(&exports, "fresh");

    assert_eq!(
        run_from_manual(&db, 0),
        ["export|export-42|running|accepted|worker-1|1|2020-03-01 10:01:00"]
    );
    assert_eq!(
        run_from_manual(&db, 1),
        [
            "1|2020-03-01 10:00:00|accept||accepted||api",
            "2|2020-03-01 10:01:00|start|accepted|running||worker-1"
        ]
    );
    let cause = "SELECT cause FROM lifecycle_operations WHERE id = 'over'";
    assert_eq!(db.value::<String>(cause), "requested");
}

#[test]
fn odd_text_is_stored_as_text_or_refused() {
    let db = Db::new();
    let exports = db.tracker();
    let mut texts =
        ["'; DROP TABLE lifecycle_log; --", "%", "_", "?1", "007", "7", "注文 🦀", "a\n\"b"];
    for text in texts {
        block_on(exports.create(text, &job(), By::new(text).note(text))).unwrap();
        let history = block_on(exports.history(text, 0, usize::MAX)).unwrap();
        assert_eq!((history[0].actor(), history[0].note()), (text, Some(text)));
    }
    assert_fails(block_on(exports.create("a\0b", &job(), "api")), ErrorKind::InvalidInput);
    assert_fails(block_on(exports.create("a", &job(), "a\0b")), ErrorKind::InvalidInput);

    texts.sort_unstable();
    let page = block_on(exports.search(&Search::oldest(), None, usize::MAX)).unwrap();
    let mut ids: Vec<_> = page.operations().iter().map(|op| op.id()).collect();
    ids.sort_unstable();
    assert_eq!(ids, texts);
    assert_eq!(db.rows("lifecycle_operations WHERE id = actor"), 8);
}

#[test]
fn a_heartbeat_writes_one_page_however_large_the_job() {
    let db = Db::new();
    let clock = ManualClock::new("2020-03-01T09:59:59.5Z".parse::<Timestamp>().unwrap());
    let exports = db.tracker().with_clock(clock.clone());
    block_on(exports.create("a", &job_of(2 << 20), "api")).unwrap();
    let claim = claim(&exports, "a", "worker-1");
    db.execute("PRAGMA wal_checkpoint(TRUNCATE)");

    clock.advance(Duration::from_secs(1));
    block_on(claim.heartbeat(&exports)).unwrap();
    assert_eq!(db.wal().len() / 4096, 1);
    assert!(block_on(exports.get("a")).unwrap().job().unwrap() == job_of(2 << 20));
}

#[test]
fn values_move_to_the_side_table_and_back() {
    let db = Db::new();
    let exports = db.tracker();
    create(&exports, "a");
    let claim = claim(&exports, "a", "worker-1");
    let steps =
        [(600, 1, 0), (10, 0, 0), (100_000, 0, 1), (70_000, 0, 1), (9_000, 1, 0), (0, 0, 0)];
    for (bytes, rows, blobs) in steps {
        let progress = "p".repeat(bytes);
        block_on(claim.checkpoint(&exports, &progress)).unwrap();
        assert!(block_on(exports.get("a")).unwrap().last_checkpoint().unwrap() == Some(progress));
        assert_eq!((db.rows("lifecycle_values"), db.rows("lifecycle_blobs")), (rows, blobs));
    }
}

#[test]
fn a_purge_leaves_a_tombstone_and_nothing_for_the_next_row_to_inherit() {
    let db = Db::new();
    let exports = db.tracker();
    block_on(exports.create("a", &job_of(5000), "api")).unwrap();
    block_on(exports.update("a", |op| op.link("order", "7", "api").and(op.enqueue("api"))))
        .unwrap();
    assert_eq!(
        block_on(exports.purge("a")).unwrap_err().kind(),
        lifecycle_core::ErrorKind::IllegalMove
    );
    block_on(exports.update("a", |op| op.cancel("operator"))).unwrap();
    block_on(exports.purge("a")).unwrap();

    for table in ["operations", "values", "log", "references"] {
        assert_eq!(db.rows(&format!("lifecycle_{table}")), 0, "{table}");
    }
    assert_fails(block_on(exports.create("a", &job(), "api")), ErrorKind::Purged);
    assert_fails(block_on(exports.get("b")), ErrorKind::NotFound);
}
