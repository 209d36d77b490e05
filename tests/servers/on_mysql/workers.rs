//! A registry's workers, beside an application that uses up its pool or locks a row.

use std::{future::pending, sync::Arc, time::Duration};

use lifecycle_core::{Progress, Registry, Search, State, StoreFault, store::Ordered};
use lifecycle_mysql::{MySqlStore, MySqlTransaction};
use tokio::sync::Barrier;

use super::{pool_with, store_with};
use crate::{servers::Server, support::*};

/// Runs the registry until `story` has ended.
async fn while_working(registry: Registry, story: impl Future<Output = ()>) {
    tokio::select! {
        () = registry.run("host", Duration::from_millis(20), pending::<()>(), drop) => unreachable!(),
        () = story => {}
    }
}

async fn until(exports: &Exports, count: u64, state: State) {
    eventually(async || {
        exports.count_by_state(&Search::oldest()).await.unwrap().of(state) == count
    })
    .await;
}

#[tokio::test]
#[ignore = "needs MySQL: run scripts/with-mysql"]
async fn they_go_on_while_the_application_holds_the_whole_pool_and_stop_when_it_is_closed() {
    let url = Server::MySql.new_database().await;
    let (pool, other_host) =
        (pool_with(&url, 1, "DO 0"), Exports::new(Server::MySql.open(&url).await));
    let store = MySqlStore::open(pool.clone()).await.unwrap();
    other_host.create("a", &Export::default(), "api").await.unwrap();
    let mut registry = Registry::new();
    registry.add(&exports(store.clone())).unwrap().work(async |work| {
        work.set_progress(Progress::new(1)).await?;
        Ok(String::new())
    });
    let held = pool.acquire().await.unwrap();
    while_working(registry, until(&other_host, 1, State::Completed)).await;

    drop(held);
    pool.close().await;
    let for_workers = store.database().for_workers().unwrap();
    assert_fails(for_workers.write(&[put(&["a"], "1")]).await, StoreFault::Disconnected, "closed");
}

#[tokio::test]
#[ignore = "needs MySQL: run scripts/with-mysql"]
async fn a_row_that_the_application_has_locked_holds_up_no_other_result() {
    let store = store_with("SET innodb_lock_wait_timeout = 600")
        .await
        .with_time_limit(Duration::from_secs(600));
    let (exports, gate, mut registry) =
        (exports(store.clone()), Arc::new(Barrier::new(9)), Registry::new());
    for id in 0..8 {
        exports.create(&id.to_string(), &Export::default(), "api").await.unwrap();
    }
    let passed = gate.clone();
    registry.add(&exports).unwrap().work(async move |_| {
        passed.wait().await;
        Ok(String::new())
    });
    while_working(registry, async {
        until(&exports, 8, State::Running).await;
        let mut transaction = store.begin().await.unwrap();
        let inside = exports.within(MySqlTransaction::new(&store, &mut transaction));
        inside.update("3", |op| op.annotate("looked at", "api")).await.unwrap();
        drop(inside);
        gate.wait().await;
        until(&exports, 7, State::Completed).await;
        transaction.commit().await.unwrap();
        until(&exports, 8, State::Completed).await;
    })
    .await;
}

#[tokio::test]
#[ignore = "needs MySQL: run scripts/with-mysql"]
async fn a_ready_job_that_the_application_has_locked_holds_up_no_other_claim() {
    let store = store_with("SET innodb_lock_wait_timeout = 600")
        .await
        .with_time_limit(Duration::from_secs(600));
    let exports = exports(store.clone());
    exports.create("locked", &Export::default(), "api").await.unwrap();
    let mut transaction = store.begin().await.unwrap();
    let inside = exports.within(MySqlTransaction::new(&store, &mut transaction));
    inside.update("locked", |op| op.annotate("looked at", "api")).await.unwrap();
    drop(inside);

    // It is claimed first alone, and then in a batch.
    for (concurrency, done) in [(1, 3), (8, 6)] {
        for id in done - 3..done {
            exports.create(&id.to_string(), &Export::default(), "api").await.unwrap();
        }
        let mut registry = Registry::new();
        let jobs = registry.add(&exports).unwrap();
        jobs.work(async |_| Ok(String::new())).concurrency(concurrency);
        let every = Duration::from_millis(20);
        let others_done = until(&exports, done, State::Completed);
        registry.run("host", every, others_done, |error| panic!("{error}")).await;
    }
    transaction.commit().await.unwrap();
    let mut registry = Registry::new();
    registry.add(&exports).unwrap().work(async |_| Ok(String::new()));
    while_working(registry, until(&exports, 7, State::Completed)).await;
}
