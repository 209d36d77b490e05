//! The suite that every store passes.

use lifecycle_core::{conformance, store::FullStore};
use lifecycle_postgres::PostgresTransaction;

use crate::support::{ISOLATION_LEVELS, NO_DEADLOCKS, Sandbox};

pub async fn check(store: &impl FullStore) {
    conformance::check_store(store).await.unwrap();
    conformance::check_query(store).await.unwrap();
    conformance::check_outbox(store).await.unwrap();
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/with-postgres"]
async fn the_pool_conforms() {
    check(&Sandbox::new().await.store().await).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/with-postgres"]
async fn a_transaction_conforms_and_rolls_back_whole() {
    let sandbox = Sandbox::new().await;
    let store = sandbox.store().await;
    let mut transaction = store.pool().begin().await.unwrap();
    check(&PostgresTransaction::new(&store, &mut transaction)).await;
    transaction.rollback().await.unwrap();

    for table in ["operations", "log", "references", "outbox", "blobs", "kinds", "set_aside"] {
        assert_eq!(sandbox.count(&format!("lifecycle_{table}")).await, 0, "{table}");
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs PostgreSQL: run scripts/with-postgres"]
async fn races_end_alike_at_every_isolation_level() {
    let sandbox = Sandbox::new().await;
    for level in ISOLATION_LEVELS {
        let settings = [&NO_DEADLOCKS[..], &[("default_transaction_isolation", level)]].concat();
        let store = sandbox.store_with(&settings).await;
        println!("{level}");
        let spawn = |task| drop(tokio::spawn(task));
        conformance::check_races(store.clone(), spawn).await.unwrap();
        conformance::check_lease_races(store, spawn).await.unwrap();
    }
}
