//! What a store learns of its server and remembers.

use std::time::Duration;

use lifecycle_core::{ManualClock, Registry, Timestamp, Tracker, store::Store};
use lifecycle_postgres::{PostgresStore, PostgresTransaction};

use crate::support::{Export, Sandbox, eventually, pool, running};

/// A test cannot set the server's clock, so a function earlier on the search path stands in for it.
#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/with-postgres"]
async fn the_time_is_the_servers_and_follows_it() {
    let sandbox = Sandbox::new().await;
    let set_clock = async |time: &str| {
        let function = "FUNCTION clock_timestamp() RETURNS timestamptz LANGUAGE sql";
        let body = format!("SELECT '{time}'::timestamptz");
        sandbox.execute(&format!("CREATE OR REPLACE {function} AS $$ {body} $$")).await;
    };
    set_clock("2001-01-01T00:00:00Z").await;
    let path = format!("{},pg_catalog", sandbox.name);
    let options = sandbox.options.clone().options([("search_path", path)]);
    // The first host makes the tables, which need the real catalog.
    sandbox.store().await;
    let store = PostgresStore::open(pool(options, 1)).await.unwrap();

    for year in ["2001", "2002"] {
        let start = format!("{year}-01-01T00:00:00Z");
        set_clock(&start).await;
        let day =
            start.parse::<Timestamp>().unwrap()..format!("{year}-01-02T00:00:00Z").parse().unwrap();
        eventually(async || {
            store.load("export", &["a"]).await.unwrap();
            store.server_time().is_some_and(|time| day.contains(&time))
        })
        .await;
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/with-postgres"]
async fn a_transaction_that_records_a_kind_holds_nobody_up_and_may_roll_back() {
    let sandbox = Sandbox::new().await;
    let exports = Tracker::new(sandbox.store_with(&[("lock_timeout", "30s")]).await);
    let mut transaction = sandbox.admin.begin().await.unwrap();
    let inside = exports.within(PostgresTransaction::new(exports.store(), &mut transaction));
    for id in ["a", "b"] {
        inside.create(id, &Export::default(), "api").await.unwrap();
    }
    drop(inside);

    running(&exports, "c").await;
    running(&exports, "d").await;
    transaction.rollback().await.unwrap();
    assert_eq!(sandbox.count("lifecycle_kinds").await, 1);
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/with-postgres"]
async fn a_registry_that_the_server_agrees_with_redates_a_fast_heartbeat_at_once() {
    let sandbox = Sandbox::new().await;
    let (exports, mut registry) = (sandbox.exports().await, Registry::new());
    let ahead = ManualClock::new(exports.now() + Duration::from_secs(40 * 24 * 60 * 60));
    running(&exports, "a").await;
    exports.clone().with_clock(ahead).update("a", |op| op.heartbeat("worker-1")).await.unwrap();
    assert_eq!(exports.health().await.unwrap().future_dated().total(), 1);

    registry.add(&exports).unwrap();
    registry.run_once("upkeep", |error| panic!("{error}")).await;
    assert_eq!(exports.health().await.unwrap().future_dated().total(), 0);
    let due_soon = "lifecycle_operations WHERE due_at <= now() + interval '30 seconds'";
    assert_eq!(sandbox.count(due_soon).await, 1);
}
