//! Inside the caller's transaction.

use std::sync::Arc;

use lifecycle_core::{
    Error, ErrorKind, Outcome, Parent, Report, Search, State, StoreFault, Tracker, store::FullStore,
};
use lifecycle_mysql::{MySqlStore, MySqlTransaction};

use super::{count, execute, pool_with, store, until_blocked};
use crate::{proxy::Proxy, servers::Server, support::*};

type Transaction = sqlx::MySqlTransaction<'static>;

const ADD_ORDER: &str = "INSERT INTO orders VALUES (1)";
const ABORTED: ErrorKind = ErrorKind::Store(StoreFault::Aborted);

async fn with_orders() -> (MySqlStore, Exports) {
    with_orders_in(store().await).await
}

async fn with_orders_in(store: MySqlStore) -> (MySqlStore, Exports) {
    execute(store.pool(), "CREATE TABLE orders (item INT)").await;
    let exports = exports(store.clone());
    running(&exports, "a").await;
    running(&exports, "b").await;
    (store, exports)
}

fn inside<'t>(
    store: &MySqlStore,
    transaction: &'t mut Transaction,
) -> Tracker<Export, Arc<dyn FullStore + 't>> {
    Tracker::new(Arc::new(MySqlTransaction::new(store, transaction)))
}

async fn complete(
    store: &MySqlStore,
    transaction: &mut Transaction,
    id: &str,
) -> Result<Outcome, Error> {
    let report = Report::new(State::Completed, "webhook").event("done");
    Ok(inside(store, transaction).observe(id, report).await?.into_value())
}

#[tokio::test]
#[ignore = "needs MySQL: run scripts/with-mysql"]
async fn a_transaction_conforms_and_rolls_back_whole() {
    let store = store().await;
    let mut transaction = store.pool().begin().await.unwrap();
    conforms(&MySqlTransaction::new(&store, &mut transaction)).await;
    transaction.rollback().await.unwrap();
    assert_eq!(count(store.pool(), "lifecycle_keys").await, 0);
}

#[tokio::test]
#[ignore = "needs MySQL: run scripts/with-mysql"]
async fn refusals_leave_it_usable_and_a_commit_keeps_the_move() {
    let (store, exports) = with_orders().await;
    let mut transaction = store.pool().begin().await.unwrap();
    let within = exports.within(MySqlTransaction::new(&store, &mut transaction));
    assert_eq!(kind(within.update("a", |op| op.start("worker-2")).await), ErrorKind::IllegalMove);
    within.create("a", &Export::default(), "api").await.unwrap();
    drop(within);

    assert!(complete(&store, &mut transaction, "a").await.unwrap().is_applied());
    execute(&mut *transaction, ADD_ORDER).await;
    assert_eq!(exports.get("a").await.unwrap().state(), State::Running);
    transaction.commit().await.unwrap();
    assert_eq!(exports.get("a").await.unwrap().state(), State::Completed);
    assert_eq!(count(store.pool(), "orders").await, 1);
}

#[tokio::test]
#[ignore = "needs MySQL: run scripts/with-mysql"]
async fn open_transactions_hold_up_no_other_operation() {
    let (store, exports) = with_orders().await;
    let mut open = Vec::new();
    for id in ["a", "b"] {
        let mut transaction = store.begin().await.unwrap();
        complete(&store, &mut transaction, id).await.unwrap();
        let new = format!("new-{id}");
        inside(&store, &mut transaction).create(&new, &Export::default(), "api").await.unwrap();
        open.push(transaction);
    }
    running(&exports, "c").await;
    exports.update("c", |op| op.cancel("api")).await.unwrap();
    for transaction in open {
        transaction.commit().await.unwrap();
    }
}

#[tokio::test]
#[ignore = "needs MySQL: run scripts/with-mysql"]
async fn a_lost_race_is_decided_again_at_read_committed_and_aborts_a_snapshot() {
    let (store, _) = with_orders().await;
    for (id, mut loser) in
        [("a", store.begin().await.unwrap()), ("b", store.pool().begin().await.unwrap())]
    {
        let mut winner = store.begin().await.unwrap();
        complete(&store, &mut winner, id).await.unwrap();
        let win = async {
            until_blocked(store.pool()).await;
            winner.commit().await.unwrap();
        };
        let (outcome, ()) = tokio::join!(complete(&store, &mut loser, id), win);
        match id {
            "a" => assert!(matches!(outcome, Ok(Outcome::Duplicate(_))), "{outcome:?}"),
            _ => assert_eq!(kind(outcome), ABORTED),
        }
    }
}

#[tokio::test]
#[ignore = "needs MySQL: run scripts/with-mysql"]
async fn after_a_deadlock_nothing_commits_by_itself() {
    let (store, exports) = with_orders().await;
    let (mut victim, mut survivor) = (store.begin().await.unwrap(), store.begin().await.unwrap());
    complete(&store, &mut victim, "a").await.unwrap();
    complete(&store, &mut survivor, "b").await.unwrap();
    // The transaction that has changed less gives way.
    execute(&mut *survivor, &format!("{ADD_ORDER}{}", ",(1)".repeat(99))).await;
    let close_the_circle = async {
        until_blocked(store.pool()).await;
        inside(&store, &mut survivor).update("a", |op| op.cancel("api")).await.unwrap();
    };
    let (outcome, ()) = tokio::join!(complete(&store, &mut victim, "b"), close_the_circle);
    assert_eq!(kind(outcome), ABORTED);
    survivor.rollback().await.unwrap();

    sqlx::raw_sql(ADD_ORDER).execute(&mut *victim).await.unwrap_err();
    complete(&store, &mut victim, "a").await.unwrap_err();
    drop(victim);
    assert_eq!(exports.get("a").await.unwrap().state(), State::Running);
    assert_eq!(count(store.pool(), "orders").await, 0);
}

#[tokio::test]
#[ignore = "needs MySQL: run scripts/with-mysql"]
async fn a_transaction_that_the_server_has_left_takes_no_write() {
    let (store, exports) = with_orders().await;
    let mut transaction = store.begin().await.unwrap();
    execute(&mut *transaction, "ROLLBACK").await;
    assert_eq!(kind(complete(&store, &mut transaction, "a").await), ABORTED);
    assert_eq!(exports.get("a").await.unwrap().state(), State::Running);
}

#[tokio::test]
#[ignore = "needs MySQL: run scripts/with-mysql"]
async fn a_dropped_write_is_in_it_whole_or_not_at_all() {
    let proxy = Proxy::to(&Server::MySql.new_database().await).await;
    let store = MySqlStore::open(pool_with(&proxy.url, 8, "DO 0")).await.unwrap();
    let (store, exports) = with_orders_in(store).await;
    for waits in 1.. {
        let id = waits.to_string();
        running(&exports, &id).await;
        let mut transaction = store.begin().await.unwrap();
        let answer = dropped_at(waits, complete(&store, &mut transaction, &id)).await;
        execute(&mut *transaction, ADD_ORDER).await;
        transaction.commit().await.unwrap();

        assert_eq!(count(store.pool(), "orders").await, i64::from(waits));
        let op = exports.get_with_history(&id).await.unwrap();
        let seen = (op.state(), op.history().count());
        assert!(matches!(seen, (State::Running, 2) | (State::Completed, 3)), "{seen:?}");
        let listed =
            exports.search(&Search::oldest().state(State::Running), None, 100).await.unwrap();
        assert_eq!(
            listed.operations().iter().any(|op| op.id() == id),
            op.state() == State::Running
        );
        if let Some(answer) = answer {
            assert!(answer.unwrap().is_applied() && waits > 2);
            return;
        }
    }
}

#[tokio::test]
#[ignore = "needs MySQL: run scripts/with-mysql"]
async fn the_smallest_packet_takes_large_values_and_refuses_what_must_be_one_statement() {
    let spare = Server::MySql.spare(&["--max-allowed-packet=1M"]).await;
    let pool = pool_with(&spare.new_database().await, 2, "DO 0");
    let store = MySqlStore::open(pool).await.unwrap();
    let job = |bytes| Export { rows: "x".repeat(bytes) };
    exports(store.clone()).create("a", &job(3 << 20), "api").await.unwrap();

    let mut transaction = store.begin().await.unwrap();
    let within = inside(&store, &mut transaction);
    within.create("b", &job(3 << 20), "api").await.unwrap();
    for id in ["a", "b"] {
        assert!(within.get(id).await.unwrap().job().unwrap() == job(3 << 20));
    }

    let children = || (0..60).map(|number| (format!("child-{number}"), job(20_000)));
    let (parent, exports) = (Parent::new::<Export>("parent"), exports(store.clone()));
    running(&exports, "parent").await;
    assert_eq!(kind(within.create_children(&parent, children(), "api").await), ErrorKind::Limit);
    exports.create_children(&parent, children(), "api").await.unwrap();
}
