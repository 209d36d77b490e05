//! Inside the caller's transaction.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::SeqCst},
};

use lifecycle_core::{Created, ErrorKind, Outcome, Report, State, StoreFault};
use lifecycle_postgres::PostgresTransaction;
use sqlx::{AssertSqlSafe, PgTransaction};

use crate::support::{Export, Exports, Sandbox, kind, running};

async fn with_orders() -> (Sandbox, Exports) {
    let sandbox = Sandbox::new().await;
    sandbox.execute("CREATE TABLE orders ()").await;
    let exports = sandbox.exports().await;
    running(&exports, "a").await;
    running(&exports, "b").await;
    delivered(&exports).await;
    (sandbox, exports)
}

async fn add_order(transaction: &mut PgTransaction<'_>) {
    sqlx::query("INSERT INTO orders DEFAULT VALUES").execute(&mut **transaction).await.unwrap();
}

async fn complete(exports: &Exports, transaction: &mut PgTransaction<'_>, id: &str) -> Outcome {
    let inside = exports.within(PostgresTransaction::new(exports.store(), transaction));
    let report = Report::new(State::Completed, "webhook").event("done");
    inside.observe(id, report).await.unwrap().into_value()
}

async fn delivered(exports: &Exports) -> Vec<String> {
    let mut ids = Vec::new();
    let send = |id, _| {
        ids.push(id);
        async { Ok(()) }
    };
    assert!(exports.deliver(send).await.unwrap().failures().is_empty());
    ids
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/with-postgres"]
async fn a_rollback_takes_the_move_and_its_notification_along() {
    let (sandbox, exports) = with_orders().await;
    let hooks = Arc::new(AtomicUsize::new(0));
    let counted = hooks.clone();
    let exports = exports.with_hook(move |_, _| _ = counted.fetch_add(1, SeqCst));

    let mut transaction = sandbox.admin.begin().await.unwrap();
    add_order(&mut transaction).await;
    assert!(complete(&exports, &mut transaction, "a").await.is_applied());
    transaction.rollback().await.unwrap();
    assert_eq!(exports.get("a").await.unwrap().state(), State::Running);

    let mut transaction = sandbox.admin.begin().await.unwrap();
    add_order(&mut transaction).await;
    assert!(complete(&exports, &mut transaction, "a").await.is_applied());
    transaction.commit().await.unwrap();

    assert_eq!(exports.get("a").await.unwrap().state(), State::Completed);
    assert_eq!(sandbox.count("orders").await, 1);
    assert_eq!(delivered(&exports).await, ["a"]);
    assert_eq!(hooks.load(SeqCst), 0);
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/with-postgres"]
async fn refusals_leave_the_transaction_usable() {
    let (sandbox, exports) = with_orders().await;
    let mut transaction = sandbox.admin.begin().await.unwrap();
    let inside = exports.within(PostgresTransaction::new(exports.store(), &mut transaction));

    assert_eq!(kind(inside.update("a", |op| op.start("worker-2")).await), ErrorKind::IllegalMove);
    assert_eq!(kind(inside.get("never").await), ErrorKind::NotFound);
    assert_eq!(kind(inside.get("a\0").await), ErrorKind::InvalidInput);
    let again = inside.create("a", &Export::default(), "api").await.unwrap();
    assert_eq!(again.into_value(), Created::Existing);
    drop(inside);

    add_order(&mut transaction).await;
    transaction.commit().await.unwrap();
    assert_eq!(sandbox.count("orders").await, 1);
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/with-postgres"]
async fn lost_races_leave_the_transaction_usable() {
    let (sandbox, exports) = with_orders().await;
    let job = Export::default();
    let mut loser = exports.store().pool().begin().await.unwrap();
    let commit_when_blocked = async |winner: PgTransaction<'_>| {
        sandbox.until_blocked().await;
        winner.commit().await.unwrap();
    };

    let mut winner = sandbox.admin.begin().await.unwrap();
    complete(&exports, &mut winner, "a").await;
    let (outcome, ()) =
        tokio::join!(complete(&exports, &mut loser, "a"), commit_when_blocked(winner));
    assert!(matches!(outcome, Outcome::Duplicate(_)), "{outcome:?}");

    let mut winner = sandbox.admin.begin().await.unwrap();
    exports
        .within(PostgresTransaction::new(exports.store(), &mut winner))
        .create("c", &job, "api")
        .await
        .unwrap();
    let inside = exports.within(PostgresTransaction::new(exports.store(), &mut loser));
    let (created, ()) = tokio::join!(inside.create("c", &job, "api"), commit_when_blocked(winner));
    assert_eq!(created.unwrap().into_value(), Created::Existing);
    drop(inside);

    add_order(&mut loser).await;
    loser.commit().await.unwrap();
    assert_eq!(sandbox.count("orders").await, 1);
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/with-postgres"]
async fn a_lost_race_aborts_a_stricter_transaction() {
    for level in ["REPEATABLE READ", "SERIALIZABLE"] {
        let (sandbox, exports) = with_orders().await;
        let begin = AssertSqlSafe(format!("BEGIN ISOLATION LEVEL {level}"));
        let mut transaction = sandbox.admin.begin_with(begin).await.unwrap();
        let inside = exports.within(PostgresTransaction::new(exports.store(), &mut transaction));
        inside.update("b", |op| op.cancel("api")).await.unwrap();

        exports.update("a", |op| op.complete("a.csv".into(), "worker-1")).await.unwrap();
        let aborted = ErrorKind::Store(StoreFault::Aborted);
        assert_eq!(kind(inside.update("a", |op| op.cancel("api")).await), aborted);
        assert_eq!(kind(inside.get("b").await), aborted);
        drop(inside);

        transaction.rollback().await.unwrap();
        assert_eq!(exports.get("a").await.unwrap().state(), State::Completed);
        assert_eq!(exports.get("b").await.unwrap().state(), State::Running);
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/with-postgres"]
async fn a_notification_that_commits_late_is_still_delivered() {
    let (sandbox, exports) = with_orders().await;
    let mut slow = sandbox.admin.begin().await.unwrap();
    complete(&exports, &mut slow, "a").await;
    exports.update("b", |op| op.cancel("api")).await.unwrap();

    assert_eq!(delivered(&exports).await, ["b"]);
    slow.commit().await.unwrap();
    assert_eq!(delivered(&exports).await, ["a"]);
    assert!(delivered(&exports).await.is_empty());
}
