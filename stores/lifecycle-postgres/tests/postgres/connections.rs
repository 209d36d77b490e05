//! Connections that are cut, closed, abandoned or scarce.

use lifecycle_core::{
    By,
    ErrorKind::{MaybeCommitted, Store},
    Search, State,
    StoreFault::{Disconnected, Other},
    Tracker,
};
use lifecycle_postgres::{PostgresStore, PostgresTransaction};
use sqlx::Connection;

use crate::{
    proxy::{Cut, DOOMED, Proxy},
    support::{Exports, Sandbox, kind, pool, running},
};

async fn through_proxy(sandbox: &Sandbox) -> (Proxy, Exports) {
    let proxy = Proxy::to(&sandbox.options).await;
    let store = PostgresStore::open(pool(proxy.options.clone(), 1)).await.unwrap();
    (proxy, Tracker::new(store))
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/with-postgres"]
async fn a_cut_commit_may_have_happened_and_its_repeat_applies_once() {
    let sandbox = Sandbox::new().await;
    let (proxy, exports) = through_proxy(&sandbox).await;
    for (id, cut, spent) in [("a", Cut::Request, 0), ("b", Cut::Answer, 5)] {
        running(&exports, id).await;
        let spend = || exports.update(id, |op| op.spend(5, By::new(DOOMED).event("call-1")));

        proxy.cut(cut);
        assert_eq!(kind(spend().await), MaybeCommitted(Disconnected), "{cut:?}");
        assert_eq!(exports.get(id).await.unwrap().spent(), spent, "{cut:?}");

        spend().await.unwrap();
        let operation = exports.get_with_history(id).await.unwrap();
        assert_eq!((operation.spent(), operation.entry_count()), (5, 3), "{cut:?}");
    }
}

/// With sqlx's cache a write commits by itself, and without it at a `COMMIT`.
#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/with-postgres"]
async fn an_error_that_can_follow_a_commit_does_not_deny_it() {
    for cache in [100, 0] {
        let sandbox = Sandbox::new().await;
        let proxy = Proxy::to(&sandbox.options.clone().statement_cache_capacity(cache)).await;
        let store = PostgresStore::open(pool(proxy.options.clone(), 1)).await.unwrap();
        let exports = Tracker::new(store);
        for code in ["57014", "53200", "58030", "XX000", "40003"] {
            running(&exports, code).await;
            let spend = || exports.update(code, |op| op.spend(5, By::new(DOOMED).event("call-1")));

            proxy.cut(Cut::ErrorAfterCommit(code));
            assert_eq!(kind(spend().await), MaybeCommitted(Other), "{code}, cache of {cache}");
            assert_eq!(spend().await.unwrap().value().name(), "duplicate");
            assert_eq!(exports.get(code).await.unwrap().spent(), 5);
        }
    }
}

/// sqlx 0.9.0 left that transaction open, so that the write joined it and was never committed.
#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/with-postgres"]
async fn a_write_is_kept_on_a_connection_whose_begin_was_dropped() {
    let sandbox = Sandbox::new().await;
    let store = PostgresStore::open(pool(sandbox.options.clone(), 1)).await.unwrap();
    let mut holder = sandbox.admin.begin().await.unwrap();
    sqlx::query("LOCK lifecycle_schema").execute(&mut *holder).await.unwrap();

    let mut connection = store.pool().acquire().await.unwrap();
    tokio::select! {
        _ = connection.begin_with("BEGIN; SELECT FROM lifecycle_schema") => panic!("it is locked"),
        () = sandbox.until_blocked() => {}
    }
    holder.rollback().await.unwrap();
    drop(connection);

    running(&Tracker::new(store.clone()), "a").await;
    assert_eq!(sandbox.count("lifecycle_operations").await, 1);
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/with-postgres"]
async fn a_cut_read_or_a_closed_pool_wrote_nothing() {
    let sandbox = Sandbox::new().await;
    let (proxy, exports) = through_proxy(&sandbox).await;
    proxy.cut(Cut::Answer);
    assert_eq!(kind(exports.update(DOOMED, |op| op.cancel("api")).await), Store(Disconnected));

    exports.store().pool().close().await;
    assert_eq!(kind(exports.create("a", &Default::default(), "api").await), Store(Disconnected));
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/with-postgres"]
async fn a_write_cut_inside_a_transaction_did_not_happen() {
    let sandbox = Sandbox::new().await;
    let (proxy, exports) = through_proxy(&sandbox).await;
    running(&exports, "a").await;

    let mut transaction = exports.store().pool().begin().await.unwrap();
    proxy.cut(Cut::Answer);
    let inside = exports.within(PostgresTransaction::new(exports.store(), &mut transaction));
    assert_eq!(kind(inside.update("a", |op| op.cancel(DOOMED)).await), Store(Disconnected));
    drop(inside);
    transaction.commit().await.unwrap_err();
    assert_eq!(exports.get("a").await.unwrap().state(), State::Running);
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/with-postgres"]
async fn a_commit_whose_backend_is_terminated_may_have_happened() {
    let sandbox = Sandbox::new().await;
    let exports = sandbox.exports().await;
    running(&exports, "a").await;
    let mut holder = sandbox.admin.begin().await.unwrap();
    sqlx::query("SELECT FROM lifecycle_operations FOR UPDATE").execute(&mut *holder).await.unwrap();

    let terminate = async {
        sandbox.until_blocked().await;
        let waiter = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity \
            WHERE wait_event_type = 'Lock' AND application_name = current_setting('application_name')";
        sandbox.execute(waiter).await;
    };
    let (written, ()) = tokio::join!(exports.update("a", |op| op.cancel("api")), terminate);
    assert_eq!(kind(written), MaybeCommitted(Disconnected));
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/with-postgres"]
async fn a_commit_that_is_dropped_is_whole_and_frees_its_connection() {
    let sandbox = Sandbox::new().await;
    let exports =
        Tracker::new(PostgresStore::open(pool(sandbox.options.clone(), 1)).await.unwrap());
    running(&exports, "a").await;
    let mut holder = sandbox.admin.begin().await.unwrap();
    sqlx::query("SELECT FROM lifecycle_operations FOR UPDATE").execute(&mut *holder).await.unwrap();

    let spend = || exports.update("a", |op| op.spend(5, By::new("worker-1").event("call-1")));
    tokio::select! {
        written = spend() => panic!("the row is locked, and yet: {written:?}"),
        () = sandbox.until_blocked() => {}
    }
    holder.rollback().await.unwrap();

    assert_eq!(spend().await.unwrap().value().name(), "duplicate");
    let operation = exports.get_with_history("a").await.unwrap();
    assert_eq!((operation.spent(), operation.entry_count()), (5, 3));
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/with-postgres"]
async fn a_pool_of_one_connection_is_enough() {
    let sandbox = Sandbox::new().await;
    let store = PostgresStore::open(pool(sandbox.options.clone(), 1)).await.unwrap();
    let exports = Tracker::new(store);
    running(&exports, "a").await;
    running(&exports, "a").await;
    exports.update("a", |op| op.cancel("api")).await.unwrap();
    assert_eq!(
        exports.search(&Search::oldest().ended(), None, 10).await.unwrap().operations().len(),
        1
    );

    let exports = &exports;
    let reads_back = |id: String, _| async move { Ok(exports.get(&id).await.map(drop)?) };
    assert_eq!(exports.deliver(reads_back).await.unwrap().done(), 3);
    exports.purge("a").await.unwrap();
}
