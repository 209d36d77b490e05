//! The store on a pool.

mod logging;
mod opening;
mod transactions;
mod workers;

use std::{sync::Arc, time::Duration};

use lifecycle_core::{
    ErrorKind, State, StoreFault, conformance,
    store::{Batch, Committed, Ordered},
};
use lifecycle_mysql::MySqlStore;
use sqlx::{AssertSqlSafe, Executor, MySql, MySqlPool, mysql::MySqlPoolOptions};

use crate::{
    proxy::{Cut, Proxy},
    servers::Server,
    support::*,
};

/// A pool whose every connection has run `setup`.
fn pool_with(url: &str, size: u32, setup: &'static str) -> MySqlPool {
    let options =
        MySqlPoolOptions::new().max_connections(size).after_connect(move |connection, _| {
            Box::pin(async move { sqlx::raw_sql(setup).execute(connection).await.map(drop) })
        });
    options.connect_lazy(url).unwrap()
}

async fn store_with(setup: &'static str) -> MySqlStore {
    MySqlStore::open(pool_with(&Server::MySql.new_database().await, 8, setup)).await.unwrap()
}

async fn store() -> MySqlStore {
    store_with("DO 0").await
}

async fn execute(executor: impl Executor<'_, Database = MySql>, sql: &str) {
    sqlx::raw_sql(AssertSqlSafe(sql)).execute(executor).await.unwrap();
}

async fn count(pool: &MySqlPool, rows: &str) -> i64 {
    let count = sqlx::query_scalar(AssertSqlSafe(format!("SELECT COUNT(*) FROM {rows}")));
    count.fetch_one(pool).await.unwrap()
}

/// Returns once a statement in this test's database is waiting for a lock.
async fn until_blocked(pool: &MySqlPool) {
    let waiting = "information_schema.innodb_trx JOIN information_schema.processlist \
        ON id = trx_mysql_thread_id WHERE trx_state = 'LOCK WAIT' AND db = DATABASE()";
    // InnoDB renews that table only after a tenth of a second in which nobody read it.
    static READER: tokio::sync::Mutex<()> = tokio::sync::Mutex::const_new(());
    eventually(async || {
        let _turn = READER.lock().await;
        tokio::time::sleep(Duration::from_millis(120)).await;
        count(pool, waiting).await > 0
    })
    .await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs MySQL: run scripts/with-mysql"]
async fn the_table_keeps_the_ordered_contract() {
    let spawn = |task| drop(tokio::spawn(task));
    conformance::check_ordered(store().await.database(), spawn).await.unwrap();
}

#[tokio::test]
#[ignore = "needs MySQL: run scripts/with-mysql"]
async fn the_pool_conforms() {
    let store = store().await;
    conforms(&store).await;
    assert_eq!(count(store.pool(), "lifecycle_keys WHERE value_bytes IS NULL").await, 0);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs MySQL: run scripts/with-mysql"]
async fn races_end_alike_whatever_the_pools_settings() {
    let loose = "SET SESSION TRANSACTION ISOLATION LEVEL READ UNCOMMITTED; \
        SET autocommit = 0, completion_type = CHAIN, sql_mode = 'ANSI,NO_BACKSLASH_ESCAPES', NAMES latin1";
    for setup in ["DO 0", loose] {
        conforms_in_races(Arc::new(store_with(setup).await)).await;
    }
}

#[tokio::test]
#[ignore = "needs MySQL: run scripts/with-mysql"]
async fn a_value_may_be_larger_than_a_packet() {
    keeps_the_largest_value(Arc::new(store().await)).await;
}

#[tokio::test]
#[ignore = "needs MySQL: run scripts/with-mysql"]
async fn a_write_that_gives_way_in_a_deadlock_is_repeated() {
    let store = store().await;
    let database = store.database();
    database.write(&[put(&["a", "b"], "old")]).await.unwrap();
    // The transaction that has changed less gives way.
    let mut rival = store.begin().await.unwrap();
    let many: Vec<_> = (0..100).map(|number| format!("('{number}', '')")).collect();
    execute(
        &mut *rival,
        &format!("REPLACE lifecycle_keys VALUES ('b', 'rival'), {}", many.join(",")),
    )
    .await;

    let close_the_circle = async {
        until_blocked(store.pool()).await;
        execute(&mut *rival, "REPLACE lifecycle_keys VALUES ('a', 'rival')").await;
        rival.commit().await.unwrap();
    };
    let batches = [put(&["a", "b"], "ours")];
    let (answers, ()) = tokio::join!(database.write(&batches), close_the_circle);
    assert_eq!(answers.unwrap(), [Committed::Written]);
    assert_eq!(get(&database, "a").await.unwrap(), "ours");
}

#[tokio::test]
#[ignore = "needs MySQL: run scripts/with-mysql"]
async fn a_lock_that_is_held_too_long_fails_the_whole_write_and_no_other() {
    let store = store_with("SET innodb_lock_wait_timeout = 1").await;
    let database = store.database();
    database.write(&[put(&["a", "b", "c"], "old")]).await.unwrap();
    let mut holder = store.begin().await.unwrap();
    execute(&mut *holder, "DELETE FROM lifecycle_keys WHERE key_bytes = 'b'").await;

    let deleting = |key: &str| {
        let mut batch = put(&["a"], key);
        batch.changes.push((key.into(), None));
        [batch]
    };
    assert_eq!(kind(database.write(&deleting("b")).await), ErrorKind::Store(StoreFault::Locked));
    assert_eq!(get(&database, "a").await.unwrap(), "old");
    database.write(&deleting("c")).await.unwrap();
}

#[tokio::test]
#[ignore = "needs MySQL: run scripts/with-mysql"]
async fn a_connection_that_is_lost_before_the_commit_wrote_nothing() {
    let proxy = Proxy::to(&Server::MySql.new_database().await).await;
    let exports = Exports::new(Server::MySql.open(&proxy.url).await);
    running(&exports, "a").await;
    proxy.cut_at("FOR UPDATE", Cut::Request);
    let canceled = exports.update("a", |op| op.cancel("api")).await;
    assert_eq!(kind(canceled), ErrorKind::Store(StoreFault::Disconnected));
    assert_eq!(exports.get("a").await.unwrap().state(), State::Running);
}

#[tokio::test]
#[ignore = "needs MySQL: run scripts/with-mysql"]
async fn a_connection_goes_back_to_the_pool_as_it_came() {
    let pool = pool_with(&Server::MySql.new_database().await, 1, "SET wait_timeout = 777");
    let database = MySqlStore::open(pool.clone()).await.unwrap().database();
    let create = [Batch { expected: vec![("a".into(), None)], ..put(&["a"], "1") }];
    for answer in [Committed::Written, Committed::Conflict] {
        assert_eq!(database.write(&create).await.unwrap(), [answer]);
        assert_eq!(count(&pool, "(SELECT 1) AS one WHERE @@wait_timeout = 777").await, 1);
    }
}
