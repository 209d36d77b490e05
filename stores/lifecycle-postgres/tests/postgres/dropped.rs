//! A call that is dropped midway, inside the caller's transaction.

use std::{future::poll_fn, pin::pin, task::Poll};

use lifecycle_core::{ErrorKind, Parent, StoreFault};
use lifecycle_postgres::PostgresTransaction;
use sqlx::{Acquire, PgTransaction};

use crate::support::{Export, Exports, Sandbox, kind, running};

async fn with_orders() -> (Sandbox, Exports) {
    let sandbox = Sandbox::new().await;
    sandbox.execute("CREATE TABLE orders (batch int)").await;
    let exports = sandbox.exports().await;
    (sandbox, exports)
}

async fn add_order(transaction: &mut PgTransaction<'_>, batch: i32) -> sqlx::Result<()> {
    let insert = sqlx::query("INSERT INTO orders VALUES ($1)").bind(batch);
    insert.execute(&mut **transaction).await.map(drop)
}

/// Drops `future` when it has to wait for the `waits`th time, unless it is done before.
async fn dropped_at<T>(mut waits: i32, future: impl Future<Output = T>) -> Option<T> {
    let mut future = pin!(future);
    poll_fn(|context| {
        let polled = future.as_mut().poll(context);
        waits -= 1;
        if polled.is_pending() && waits == 0 { Poll::Ready(None) } else { polled.map(Some) }
    })
    .await
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/with-postgres"]
async fn a_dropped_creation_of_children_leaves_the_transaction_whole_or_fails_it() {
    let (sandbox, exports) = with_orders().await;
    for batch in 1.. {
        let id = format!("parent-{batch}");
        running(&exports, &id).await;
        let mut transaction = exports.store().pool().begin().await.unwrap();
        // This leaves a savepoint behind, which a stray rollback would find.
        transaction.begin().await.unwrap().rollback().await.unwrap();
        add_order(&mut transaction, batch).await.unwrap();

        let inside = exports.within(PostgresTransaction::new(exports.store(), &mut transaction));
        let children = ["a", "b"].map(|child| (format!("{id}/{child}"), Export::default()));
        let parent = Parent::new::<Export>(&id);
        let created = dropped_at(batch, inside.create_children(&parent, children, "api")).await;
        drop(inside);

        add_order(&mut transaction, batch).await.unwrap();
        let is_committed = transaction.commit().await.is_ok();
        let orders = sandbox.count(&format!("orders WHERE batch = {batch}")).await;
        assert_eq!(orders, if is_committed { 2 } else { 0 }, "dropped at wait {batch}");
        if let Some(created) = created {
            assert_eq!((created.unwrap().len(), is_committed), (2, true));
            return;
        }
    }
}

/// The parent changes while the write waits for it, so the children are written and it is not.
#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/with-postgres"]
async fn half_a_creation_cannot_be_committed() {
    let (sandbox, exports) = with_orders().await;
    running(&exports, "parent").await;
    let mut rival = sandbox.admin.begin().await.unwrap();
    let inside = exports.within(PostgresTransaction::new(exports.store(), &mut rival));
    inside.update("parent", |op| op.cancel("api")).await.unwrap();
    drop(inside);

    let mut transaction = exports.store().pool().begin().await.unwrap();
    let inside = exports.within(PostgresTransaction::new(exports.store(), &mut transaction));
    let (parent, job) = (Parent::new::<Export>("parent"), Export::default());
    tokio::select! {
        created = inside.create_child(&parent, "child", &job, "api") => panic!("{created:?}"),
        () = sandbox.until_blocked() => {}
    }
    drop(inside);
    rival.commit().await.unwrap();

    let refusal = transaction.commit().await.unwrap_err().to_string();
    assert!(refusal.contains("dropped midway"), "{refusal}");
    assert_eq!(kind(exports.get("child").await), ErrorKind::NotFound);
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/with-postgres"]
async fn a_creation_that_the_server_refuses_is_undone_alone() {
    let (sandbox, exports) = with_orders().await;
    running(&exports, "parent").await;
    sandbox.execute("ALTER TABLE lifecycle_children ADD CHECK (id <> 'bad')").await;
    let (parent, job) = (Parent::new::<Export>("parent"), Export::default());

    let mut transaction = exports.store().pool().begin().await.unwrap();
    add_order(&mut transaction, 1).await.unwrap();
    let inside = exports.within(PostgresTransaction::new(exports.store(), &mut transaction));
    let refused = inside.create_child(&parent, "bad", &job, "api").await;
    assert_eq!(kind(refused), ErrorKind::Store(StoreFault::Other));
    inside.create_child(&parent, "good", &job, "api").await.unwrap();
    drop(inside);
    transaction.commit().await.unwrap();
    assert_eq!((sandbox.count("orders").await, sandbox.count("lifecycle_children").await), (1, 1));
}
