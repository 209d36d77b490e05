//! A status column that the store keeps true.

use std::time::Duration;

use lifecycle_core::{Effect, Lifecycle, ManualClock, Report, States, Timestamp, Tracker};
use lifecycle_postgres::{PostgresStore, PostgresTransaction, StatusColumn};
use tokio::task::JoinSet;

use crate::support::{ISOLATION_LEVELS, Sandbox, eventually, pool, running};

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

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/with-postgres"]
async fn an_enum_column_is_written_from_another_search_path() {
    let ((sandbox, store), elsewhere) = (shop(1).await, Sandbox::new().await);
    let name = &elsewhere.name;
    sandbox.execute(&format!("ALTER TYPE payment SET SCHEMA {name}")).await;
    let mut options = sandbox.options.clone();
    options = options.options([("search_path", format!("{},{name}", sandbox.name))]);
    let owner = PostgresStore::open(pool(options, 1)).await.unwrap();
    let (column, orders) = (StatusColumn::of::<Order>("orders"), Tracker::<Order, _>::new(store));
    owner.mirror(&column).await.unwrap();

    orders.observe("1", Report::new(Payment::Authorized, "provider")).await.unwrap();
    assert_eq!(statuses(&sandbox).await, "AUTHORIZED");

    // An earlier release wrote another function under the same name.
    let function: String =
        sandbox.value("SELECT tgfoid::regproc::text FROM pg_trigger WHERE tgrelid = 'lifecycle_operations'::regclass AND tgname ~ 'mirror'").await;
    let earlier =
        "RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM NULL::payment; RETURN NULL; END'";
    sandbox.execute(&format!("CREATE OR REPLACE FUNCTION {function}() {earlier}")).await;
    owner.mirror(&column).await.unwrap();
    orders.observe("1", Report::new(Payment::Paid, "provider")).await.unwrap();
    assert_eq!(statuses(&sandbox).await, "PAID");
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/with-postgres"]
async fn row_security_is_refused_and_never_leaves_the_column_stale() {
    let ((sandbox, store), column) = (shop(1).await, StatusColumn::of::<Order>("orders"));
    sandbox.execute("ALTER TABLE orders ENABLE ROW LEVEL SECURITY").await;
    let refusal = store.mirror(&column).await.unwrap_err().to_string();
    assert!(refusal.contains("row security"), "{refusal}");

    sandbox.execute("ALTER TABLE orders DISABLE ROW LEVEL SECURITY").await;
    store.mirror(&column).await.unwrap();
    let name = &sandbox.name;
    let later = format!(
        "ALTER TABLE orders ENABLE ROW LEVEL SECURITY; CREATE ROLE {name};
        GRANT USAGE ON SCHEMA {name} TO {name}; GRANT ALL ON ALL TABLES IN SCHEMA {name} TO {name}"
    );
    sandbox.execute(&later).await;
    let orders = Tracker::<Order, _>::new(sandbox.store_with(&[("role", name)]).await);
    let refusal = orders.observe("1", Report::new(Payment::Paid, "provider")).await.unwrap_err();
    assert!(refusal.to_string().contains("row-level security"), "{refusal}");
    store.stop_mirroring(&column).await.unwrap();
}

/// The stand-in takes an autovacuum's lock, and gives it up a little after `deadlock_timeout`.
#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/with-postgres"]
async fn it_outwaits_an_autovacuum_and_holds_up_no_write_meanwhile() {
    let ((sandbox, store), column) = (shop(1).await, StatusColumn::of::<Order>("orders"));
    let mut vacuum = sandbox.admin.begin().await.unwrap();
    let lock = "LOCK lifecycle_operations IN SHARE UPDATE EXCLUSIVE MODE";
    sqlx::query(lock).execute(&mut *vacuum).await.unwrap();
    let orders = Tracker::<Order, _>::new(sandbox.store_with(&[("lock_timeout", "50ms")]).await);

    let meanwhile = async {
        let waiting = "pg_locks WHERE NOT granted AND relation = 'lifecycle_operations'::regclass";
        eventually(async || sandbox.count(waiting).await > 0).await;
        let gives_way = tokio::time::sleep(Duration::from_millis(1300));
        orders.observe("1", Report::new(Payment::Paid, "provider")).await.unwrap();
        gives_way.await;
        vacuum.rollback().await.unwrap();
    };
    tokio::join!(store.mirror(&column), meanwhile).0.unwrap();
    assert_eq!(statuses(&sandbox).await, "PAID");
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/with-postgres"]
async fn it_can_be_stopped_after_its_table_or_column_has_gone() {
    for change in ["DROP TABLE orders", "ALTER TABLE orders RENAME status TO stage"] {
        let ((sandbox, store), column) = (shop(1).await, StatusColumn::of::<Order>("orders"));
        let orders = Tracker::<Order, _>::new(store.clone());
        let pay = || orders.observe("1", Report::new(Payment::Authorized, "provider"));
        store.mirror(&column).await.unwrap();
        sandbox.execute(change).await;
        pay().await.unwrap_err();

        store.stop_mirroring(&StatusColumn::of::<Order>("ordres")).await.unwrap_err();
        store.stop_mirroring(&column).await.unwrap();
        assert!(pay().await.unwrap().value().is_applied(), "{change}");
    }
}
