//! No statement is taken for another behind a pooler. These tests need no real one.

use lifecycle_core::{Lifecycle, Tracker};
use lifecycle_postgres::PostgresStore;

use crate::{
    conformance::check,
    pooler::Pooler,
    support::{Exports, Sandbox, pool},
};

#[derive(Lifecycle, serde::Serialize, serde::Deserialize)]
#[lifecycle(kind = "export")]
struct Unannounced(Vec<u8>);

/// Two trackers on one connection. Their updates differ in SQL, and not in the values they bind.
async fn with_and_without_outbox(
    pooler: &Pooler,
) -> (Exports, Tracker<Unannounced, PostgresStore>) {
    let store = PostgresStore::open(pool(pooler.options.clone(), 1)).await.unwrap();
    (Tracker::new(store.clone()), Tracker::new(store))
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/with-postgres"]
async fn every_statement_runs_as_itself_with_or_without_the_cache() {
    for cache in [100, 1, 0] {
        let sandbox = Sandbox::new().await;
        let pooler = Pooler::to(&sandbox.options.clone().statement_cache_capacity(cache)).await;
        let open = async || PostgresStore::open(pool(pooler.options.clone(), 2)).await.unwrap();
        // The first creates the tables, and the second checks them.
        open().await;
        check(&open().await).await;
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/with-postgres"]
async fn a_write_whose_name_means_another_fails_and_loses_nothing() {
    let sandbox = Sandbox::new().await;
    let pooler = Pooler::to(&sandbox.options).await;
    let (notifying, silent) = with_and_without_outbox(&pooler).await;
    silent
        .insert(Unannounced(Vec::new()).accept("a", "api").unwrap().start("worker-1").unwrap())
        .await
        .unwrap();
    silent.update("a", |op| op.spend(1, "worker-1")).await.unwrap();

    pooler.stop_tracking();
    let cancel = || notifying.update("a", |op| op.cancel("api"));
    cancel().await.unwrap_err();
    assert_eq!(sandbox.count("lifecycle_operations WHERE ended").await, 0);

    cancel().await.unwrap();
    assert_eq!(sandbox.count("lifecycle_outbox").await, 1);
}

/// The server takes any bytes for `text` or `bytea`, and for these types only their own length.
#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/with-postgres"]
async fn no_statement_takes_the_arguments_of_another() {
    let sandbox = Sandbox::new().await;
    let store = PostgresStore::open(pool(sandbox.options.clone(), 1)).await.unwrap();
    check(&store).await;

    let lengths = "
        SELECT statement, ARRAY(
            SELECT typlen FROM unnest(parameter_types) WITH ORDINALITY AS given (type, place)
            JOIN pg_type ON oid = type ORDER BY place
        )
        FROM pg_prepared_statements WHERE statement !~ 'pg_prepared_statements'";
    let statements: Vec<(String, Vec<i16>)> =
        sqlx::query_as(lengths).fetch_all(store.pool()).await.unwrap();
    assert!(statements.len() >= 20, "{statements:#?}");

    let clash = |(a, b): (&i16, &i16)| *a > 0 && *b > 0 && a != b;
    for (place, (sql, lengths)) in statements.iter().enumerate() {
        for (other_sql, other) in &statements[..place] {
            let is_refused = lengths.len() != other.len() || lengths.iter().zip(other).any(clash);
            assert!(is_refused, "{sql}\ncan be taken for\n{other_sql}");
        }
    }
}
