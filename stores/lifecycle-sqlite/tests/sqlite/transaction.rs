//! The store inside the caller's transaction.

use std::{
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicU32, Ordering::Relaxed},
    },
    task::{Context, Poll, Waker},
    thread,
    time::Duration,
};

use lifecycle_core::{ErrorKind, Parent, Report, State, StoreFault, Tracker, block_on};
use lifecycle_sqlite::{SqliteTransaction, migrate, rusqlite::Transaction};

use crate::common::*;

/// A file with the application's table and the accepted operation "a".
fn shop() -> Db {
    let db = Db::new();
    create(&db.tracker(), "a");
    db.execute("CREATE TABLE orders (id)");
    db
}

fn within<'a>(transaction: &'a Transaction<'_>) -> Tracker<Export, SqliteTransaction<'a>> {
    Tracker::new(SqliteTransaction::new(transaction).unwrap())
}

fn add_order(transaction: &Transaction<'_>) {
    transaction.execute("INSERT INTO orders VALUES (1)", []).unwrap();
}

fn state(db: &Db) -> State {
    block_on(db.tracker().get_with_history("a")).unwrap().state()
}

#[test]
fn a_completion_that_was_rolled_back_is_announced_only_when_it_is_repeated() {
    let (db, calls) = (shop(), Arc::new(AtomicU32::new(0)));
    assert_eq!(block_on(db.tracker().deliver(async |_, _| Ok(()))).unwrap().done(), 1);
    let counter = calls.clone();
    let exports = db.tracker().with_hook(move |_, _| {
        counter.fetch_add(1, Relaxed);
    });
    let complete = |transaction: &Transaction<'_>| {
        add_order(transaction);
        let inside = exports.within(SqliteTransaction::new(transaction).unwrap());
        block_on(inside.observe("a", Report::new(State::Completed, "webhook").event("e1"))).unwrap()
    };
    let mut connection = db.connect();

    complete(&connection.transaction().unwrap());
    assert_eq!((state(&db), db.rows("orders")), (State::Accepted, 0));

    let transaction = connection.transaction().unwrap();
    let written = complete(&transaction);
    transaction.commit().unwrap();
    assert_eq!((state(&db), db.rows("orders"), calls.load(Relaxed)), (State::Completed, 1, 0));

    exports.publish(&written);
    assert_eq!(calls.load(Relaxed), 1);
    assert_eq!(block_on(exports.deliver(async |_, _| Ok(()))).unwrap().done(), 1);
    assert_eq!(db.rows("lifecycle_outbox"), 0);
}

#[test]
fn a_refusal_or_a_failure_leaves_the_transaction_usable() {
    let db = shop();
    db.poison("FAIL");
    let mut connection = db.connect();
    let transaction = connection.transaction().unwrap();
    add_order(&transaction);
    let exports = within(&transaction);

    let illegal = exports.update("a", |op| op.complete("early".into(), "api"));
    assert_fails(block_on(illegal), ErrorKind::IllegalMove);
    assert_fault(block_on(exports.claim("a", "poison")), StoreFault::Other);
    block_on(exports.update("a", |op| op.enqueue("api"))).unwrap();
    transaction.commit().unwrap();
    assert_eq!((state(&db), db.rows("orders"), db.rows("lifecycle_log")), (State::Queued, 1, 2));
}

#[test]
fn once_sqlite_has_rolled_back_nothing_commits_on_its_own() {
    let db = shop();
    let mut connection = db.connect();
    connection.pragma_update(None, "max_page_count", 64).unwrap();
    let transaction = connection.transaction().unwrap();
    add_order(&transaction);
    let exports = within(&transaction);

    let too_large = block_on(exports.create("b", &job_of(1 << 20), "api"));
    assert!(assert_fault(too_large, StoreFault::Aborted).contains("full"));
    assert_fault(block_on(exports.create("c", &job(), "api")), StoreFault::Aborted);
    assert!(transaction.commit().is_err());
    assert_eq!((db.rows("orders"), db.rows("lifecycle_operations")), (0, 1));
}

#[test]
fn a_deferred_transaction_waits_for_the_lock() {
    let db = shop();
    let lock = db.lock();
    thread::scope(|scope| {
        scope.spawn(|| {
            let mut connection = db.connect();
            let transaction = connection.transaction().unwrap();
            block_on(within(&transaction).claim("a", "worker-1")).unwrap();
            transaction.commit().unwrap();
        });
        thread::sleep(Duration::from_millis(100));
        lock.execute_batch("INSERT INTO orders VALUES (1); COMMIT").unwrap();
    });
    assert_eq!(state(&db), State::Running);
}

#[test]
fn a_transaction_that_read_before_another_commit_must_start_again() {
    let db = shop();
    let mut connection = db.connect();
    let transaction = connection.transaction().unwrap();
    transaction.query_row("SELECT count(*) FROM orders", [], |_| Ok(())).unwrap();
    create(&db.tracker(), "b");
    assert_fault(SqliteTransaction::new(&transaction), StoreFault::Aborted);
}

#[test]
fn a_read_only_transaction_reads() {
    let db = shop();
    let mut connection = db.connect();
    connection.pragma_update(None, "query_only", true).unwrap();
    let transaction = connection.transaction().unwrap();
    let exports = within(&transaction);
    assert_fault(block_on(exports.claim("a", "worker-1")), StoreFault::ReadOnly);
    assert_eq!(block_on(exports.get("a")).unwrap().state(), State::Accepted);
}

#[test]
fn the_tables_can_be_made_in_the_transaction_and_go_with_it() {
    let db = Db::new();
    let mut connection = db.connect();
    let transaction = connection.transaction().unwrap();
    let message = assert_fault(SqliteTransaction::new(&transaction), StoreFault::Foreign);
    assert!(message.contains("migrate"), "{message}");

    migrate(&transaction).unwrap();
    block_on(within(&transaction).create("a", &job(), "api")).unwrap();
    transaction.rollback().unwrap();
    assert_eq!(db.rows("sqlite_schema"), 0);
}

/// So no timeout can drop it between its statements, and leave a savepoint open.
#[test]
fn creating_children_never_waits() {
    let db = shop();
    let mut connection = db.connect();
    let transaction = connection.transaction().unwrap();
    add_order(&transaction);
    {
        let (exports, parent) = (within(&transaction), Parent::new::<Export>("a"));
        let create = pin!(exports.create_children(&parent, [("b", job()), ("c", job())], "api"));
        let polled = create.poll(&mut Context::from_waker(Waker::noop()));
        assert!(matches!(polled, Poll::Ready(Ok(_))));
    }
    transaction.commit().unwrap();
    assert_eq!((db.rows("orders"), db.rows("lifecycle_children")), (1, 2));
}
