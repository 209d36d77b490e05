//! Leases on an outbox that is large, shared by kinds, and written by the first release.

use std::{collections::BTreeMap, sync::Mutex, thread, time::Duration};

use lifecycle_core::{
    Timestamp, block_on,
    store::{Outbox, Pending, Query, Sender, Settlement, Verdict},
};
use lifecycle_sqlite::{SqliteOptions, SqliteStore, Synchronous};

use crate::common::*;

const NOW: Timestamp = Timestamp::UNIX_EPOCH;

fn open(db: &Db) -> SqliteStore {
    let options = SqliteOptions::new().synchronous(Synchronous::Off);
    options.busy_timeout(Duration::from_secs(60)).open(&db.path).unwrap()
}

/// Adds rows as the first release does, going round the operations in falling order of id.
fn add(db: &Db, kind: &str, prefix: &str, operations: u32, rounds: u32) {
    db.execute(&format!(
        "WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n LIMIT {operations} * {rounds})
         INSERT INTO lifecycle_outbox (kind, id, number, bytes)
         SELECT '{kind}', '{prefix}' || (99999 - i % {operations}), i / {operations} + 1, x'00' FROM n"
    ));
}

/// Makes one walk, and says how many calls it took. Ids that start with `bad` always fail.
fn walk(store: &SqliteStore, kind: &str, mut on_try: impl FnMut(&Pending)) -> usize {
    let (mut sender, mut calls) = (Sender::new(NOW, Timestamp::MAX), 0);
    while !sender.is_done() {
        let leased = block_on(store.lease(kind, &sender, 100)).unwrap();
        let mut judge = |row: &Pending| match (row.id().starts_with("bad"), row.number()) {
            (true, 2..) => Verdict::Released,
            (is_bad, _) => {
                on_try(row);
                let failed = Verdict::Failed { error: "down".into(), retry_at: Timestamp::MAX };
                if is_bad { failed } else { Verdict::Sent }
            }
        };
        let rows = sender.advance(leased);
        let settlements = rows.iter().map(|row| Settlement::new(row, judge(row))).collect();
        assert!(!block_on(store.settle(kind, &sender, settlements)).unwrap().contains(&false));
        calls += 1;
    }
    calls
}

#[test]
fn six_hosts_send_each_row_once_and_in_order_behind_failing_operations() {
    let db = Db::new();
    let hosts = [(); 6].map(|()| open(&db));
    add(&db, "export", "bad", 600, 2);
    add(&db, "export", "good", 250, 20);
    let tried = Mutex::new(BTreeMap::<String, Vec<u64>>::new());
    let note = |row: &Pending| {
        tried.lock().unwrap().entry(row.id().into()).or_default().push(row.number())
    };
    thread::scope(|scope| {
        for host in &hosts {
            scope.spawn(|| assert!(walk(host, "export", note) <= 63));
        }
    });

    let tried = tried.into_inner().unwrap();
    assert_eq!(tried.len(), 850);
    for (id, numbers) in tried {
        assert_eq!(numbers, Vec::from_iter(1..=if id.starts_with("bad") { 1 } else { 20 }), "{id}");
    }
    let backlog = block_on(hosts[0].backlog("export")).unwrap();
    assert_eq!((backlog.waiting, backlog.failing), (1200, 600));
    assert_eq!(backlog.oldest.unwrap().id(), "bad99999");
    assert_eq!(db.rows("lifecycle_leases WHERE id LIKE 'good%'"), 0);
}

#[test]
fn a_walk_steps_over_other_kinds_and_keeps_the_order_of_arrival() {
    let db = Db::new();
    let store = open(&db);
    add(&db, "few", "a", 1, 1);
    add(&db, "many", "b", 300, 1);
    add(&db, "other", "a", 10_000, 1);
    add(&db, "many", "a", 300, 1);
    add(&db, "few", "b", 1, 1);

    assert_eq!(walk(&store, "few", |_| {}), 1, "a small kind does not pay for a large one");
    let mut ids = Vec::new();
    walk(&store, "many", |row| ids.push(row.id().to_owned()));
    let arrived = ["b", "a"].map(|prefix| (0..300).map(move |n| format!("{prefix}{}", 99999 - n)));
    assert_eq!(ids, Vec::from_iter(arrived.into_iter().flatten()));
    assert_eq!((db.rows("lifecycle_outbox"), db.rows("lifecycle_leases")), (10_000, 0));
}

#[test]
fn a_walk_ends_though_rows_keep_coming() {
    let db = Db::new();
    let store = open(&db);
    add(&db, "export", "first", 300, 1);
    let mut sent = 0;
    walk(&store, "export", |_| {
        sent += 1;
        add(&db, "export", &format!("{sent}-"), 1, 1);
    });
    assert_eq!((sent, db.rows("lifecycle_outbox")), (300, 300));
}

#[test]
fn polling_an_empty_outbox_waits_for_no_lock() {
    let db = Db::new();
    let store = SqliteOptions::new().busy_timeout(Duration::ZERO).open(&db.path).unwrap();
    let _lock = db.lock();
    let mut sender = Sender::new(NOW, Timestamp::MAX);
    let leased = block_on(store.lease("export", &sender, 9)).unwrap();
    assert!(sender.advance(leased).is_empty() && sender.is_done());
}
