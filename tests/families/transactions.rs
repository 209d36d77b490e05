//! A family inside the application's own transaction.

use lifecycle_core::{
    ErrorKind, Join, Report, State, Written,
    store::{Outbox, Query},
};
use lifecycle_postgres::{PostgresStore, PostgresTransaction};
use lifecycle_sqlite::SqliteTransaction;

use crate::{
    kin::{File, Kin, PARENT, parent},
    sites::{Site, assert_refused},
};

/// Creates the parent's last child, and ends it.
async fn end_the_family(
    kin: &Kin,
    transaction: impl Query + Outbox,
) -> Written<File, lifecycle_core::Outcome> {
    let files = kin.files.within(transaction);
    files.create_child(&parent(), "b", &File, "planner").await.unwrap();
    files.observe("b", Report::new(State::Completed, "provider")).await.unwrap()
}

async fn one_child_short(site: &Site) -> Kin {
    let kin = Kin::joined(site, Join::all_succeed().of(2), &["a"]).await;
    kin.report("a", State::Completed).await;
    kin
}

async fn assert_untouched(kin: &Kin) {
    assert_refused(kin.files.get("b").await, ErrorKind::NotFound, "b");
    assert_eq!(kin.exports.get(PARENT).await.unwrap().children().unwrap().created(), 1);
    assert_eq!(kin.state().await, State::Running);
}

#[tokio::test]
async fn on_sqlite_a_join_commits_or_rolls_back_with_the_caller() {
    let site = Site::sqlite().await;
    let kin = one_child_short(&site).await;
    let mut connection = rusqlite::Connection::open(&site.address).unwrap();
    for commits in [false, true] {
        let transaction = connection.transaction().unwrap();
        end_the_family(&kin, SqliteTransaction::new(&transaction).unwrap()).await;
        assert_untouched(&kin).await;
        if commits {
            transaction.commit().unwrap();
        }
    }
    assert_eq!(kin.state().await, State::Completed);
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/with-postgres"]
async fn on_postgres_a_join_commits_or_rolls_back_with_the_caller() {
    let site = Site::postgres().await;
    let kin = one_child_short(&site).await;
    let pool = sqlx::PgPool::connect(&site.address).await.unwrap();
    let store = PostgresStore::open(pool.clone()).await.unwrap();
    for commits in [false, true] {
        let mut transaction = pool.begin().await.unwrap();
        end_the_family(&kin, PostgresTransaction::new(&store, &mut transaction)).await;
        assert_untouched(&kin).await;
        if commits { transaction.commit().await } else { transaction.rollback().await }.unwrap();
    }
    assert_eq!(kin.state().await, State::Completed);
}

/// Neither transaction can see the other's child end, so neither can decide the join.
#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/with-postgres"]
async fn the_sweep_decides_a_join_whose_last_children_ended_in_overlapping_transactions() {
    let site = Site::postgres().await;
    let kin = Kin::joined(&site, Join::all_succeed().of(2), &["a", "b"]).await;
    let pool = sqlx::PgPool::connect(&site.address).await.unwrap();
    let (store, mut open) = (PostgresStore::open(pool.clone()).await.unwrap(), Vec::new());
    for id in ["a", "b"] {
        let mut transaction = pool.begin().await.unwrap();
        let files = kin.files.within(PostgresTransaction::new(&store, &mut transaction));
        files.observe(id, Report::new(State::Completed, "provider")).await.unwrap();
        drop(files);
        open.push(transaction);
    }
    for transaction in open {
        transaction.commit().await.unwrap();
    }
    kin.sweep().await;
    assert_eq!(kin.state().await, State::Completed);
}
