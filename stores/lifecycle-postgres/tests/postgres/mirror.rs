//! A status column that the store keeps true.

use std::time::Duration;

use lifecycle_core::{Effect, Lifecycle, ManualClock, Report, States, Timestamp, Tracker};
use lifecycle_postgres::{PostgresStore, PostgresTransaction, StatusColumn};
use tokio::task::JoinSet;

use crate::support::{ISOLATION_LEVELS, Sandbox, running};

#[derive(States, Clone, Copy, Debug, PartialEq)]
#[lifecycle(rename_all = "UPPERCASE")]
enum Payment {
    #[lifecycle(tag = 0, initial, to(Authorized, Expired), after(30m, to = Expired))]
    Pending,
    #[lifecycle(tag = 1, to(Paid))]
    Authorized,
    #[lifecycle(tag = 2, terminal)]
    Paid,
    #[lifecycle(tag = 3, terminal)]
    Expired,
}

#[derive(Lifecycle, serde::Serialize, serde::Deserialize)]
#[lifecycle(kind = "order", states = Payment)]
struct Order;

const CAPTURE: Effect<(), Payment> =
    Effect::new("capture").during::<payment::Authorized>().then::<payment::Paid>();

/// The orders 1 to `count` have a row, with an enum for a status, and an operation.
async fn shop(count: u32) -> (Sandbox, PostgresStore) {
    let sandbox = Sandbox::new().await;
    let store = sandbox.store().await;
    let tables = format!(
        "CREATE TYPE payment AS ENUM ('PENDING', 'AUTHORIZED', 'PAID', 'EXPIRED');
        CREATE TABLE orders (id bigint PRIMARY KEY, status payment);
        INSERT INTO orders SELECT generate_series(1, {count})"
    );
    sandbox.execute(&tables).await;
    for id in 1..=count {
        Tracker::new(store.clone()).create(&id.to_string(), &Order, "api").await.unwrap();
    }
    (sandbox, store)
}

async fn statuses(sandbox: &Sandbox) -> String {
    sandbox
        .value("SELECT string_agg(coalesce(status::text, '-'), ' ' ORDER BY id) FROM orders")
        .await
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/with-postgres"]
async fn every_kind_of_write_by_any_host_reaches_the_column() {
    let ((sandbox, store), column) = (shop(3).await, StatusColumn::of::<Order>("orders"));
    running(&sandbox.exports().await, "no number, and another kind").await;
    let (first, second) = tokio::join!(store.mirror(&column), store.mirror(&column));
    first.and(second).unwrap();
    assert_eq!(statuses(&sandbox).await, "PENDING PENDING PENDING");

    let (other_host, clock) = (sandbox.store().await, ManualClock::new(Timestamp::now()));
    let orders = Tracker::<Order, _>::new(other_host.clone()).with_clock(clock.clone());
    for id in ["1", "2"] {
        orders.observe(id, Report::new(Payment::Authorized, "provider")).await.unwrap();
    }
    orders.effect("1", &CAPTURE, &2500, async |_| Ok(()), "api").await.unwrap();
    clock.advance(Duration::from_hours(1));
    assert_eq!(orders.sweep("upkeep").await.unwrap().written().len(), 1);
    orders.purge("3").await.unwrap();
    running(&sandbox.exports().await, "2").await;
    assert_eq!(statuses(&sandbox).await, "PAID AUTHORIZED EXPIRED");

    let mut transaction = other_host.pool().begin().await.unwrap();
    let within = orders.within(PostgresTransaction::new(&other_host, &mut transaction));
    within.observe("2", Report::new(Payment::Paid, "provider")).await.unwrap();
    drop(within);
    transaction.rollback().await.unwrap();
    assert_eq!(statuses(&sandbox).await, "PAID AUTHORIZED EXPIRED");

    store.stop_mirroring(&column).await.unwrap();
    orders.observe("2", Report::new(Payment::Paid, "provider")).await.unwrap();
    assert_eq!(statuses(&sandbox).await, "PAID AUTHORIZED EXPIRED");
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs PostgreSQL: run scripts/with-postgres"]
async fn webhooks_that_race_leave_the_column_true() {
    let (sandbox, store) = shop(40).await;
    store.mirror(&StatusColumn::of::<Order>("orders")).await.unwrap();
    let mut webhooks = JoinSet::new();
    for level in ISOLATION_LEVELS {
        for state in [Payment::Authorized, Payment::Paid] {
            let orders = Tracker::<Order, _>::new(
                sandbox.store_with(&[("default_transaction_isolation", level)]).await,
            );
            webhooks.spawn(async move {
                for id in 1..=40 {
                    orders.observe(&id.to_string(), Report::new(state, "provider")).await.unwrap();
                }
            });
        }
    }
    webhooks.join_all().await;
    assert_eq!(statuses(&sandbox).await, ["PAID"; 40].join(" "));
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/with-postgres"]
async fn odd_names_stay_names_and_what_does_not_fit_is_refused_whole() {
    let (sandbox, store) = shop(1).await;
    let orders = Tracker::<Order, _>::new(store.clone());
    let table = r#"CREATE TABLE "o'; $$%s" ("the ""id""" text, "new" varchar(7)); INSERT INTO "o'; $$%s" VALUES ('1')"#;
    sandbox.execute(table).await;
    let column = StatusColumn::of::<Order>(r#""o'; $$%s""#).id(r#"the "id""#).status("new");
    let status = async || sandbox.value::<String>(r#"SELECT new FROM "o'; $$%s""#).await;

    for missing in [column.clone().status("status"), StatusColumn::of::<Order>("ordres")] {
        assert!(
            store.mirror(&missing).await.unwrap_err().to_string().contains("there is no table")
        );
    }
    store.mirror(&column).await.unwrap();
    let too_long = orders.observe("1", Report::new(Payment::Authorized, "provider")).await;
    assert!(too_long.unwrap_err().to_string().contains("too long"));
    assert_eq!(
        (orders.get("1").await.unwrap().state(), status().await.as_str()),
        (Payment::Pending, "PENDING")
    );

    orders.observe("1", Report::new(Payment::Paid, "provider")).await.unwrap();
    assert_eq!(status().await, "PAID");
}
