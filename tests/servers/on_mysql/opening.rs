//! Finding the table, and refusing what is not it.

use futures_util::future::try_join_all;
use lifecycle_core::StoreFault;
use lifecycle_mysql::{MySqlStore, SCHEMA};
use sqlx::MySqlPool;

use super::{execute, pool_with};
use crate::{servers::Server, support::*};

async fn empty() -> MySqlPool {
    pool_with(&Server::MySql.new_database().await, 4, "DO 0")
}

#[tokio::test]
#[ignore = "needs MySQL: run scripts/with-mysql"]
async fn hosts_create_the_table_at_once_and_a_tool_never_does() {
    let pool = empty().await;
    assert_fails(MySqlStore::open_existing(pool.clone()).await, StoreFault::Foreign, "no table");
    try_join_all((0..4).map(|_| MySqlStore::open(pool.clone()))).await.unwrap();
    MySqlStore::open_existing(pool).await.unwrap();
}

#[tokio::test]
#[ignore = "needs MySQL: run scripts/with-mysql"]
async fn a_table_that_would_lose_keys_or_transactions_is_refused() {
    let pool = empty().await;
    let text_keys = SCHEMA.replace("VARBINARY(3072)", "VARCHAR(700)");
    let no_transactions = SCHEMA.replace("InnoDB", "MyISAM").replace("3072", "900");
    for (table, complaint) in [(text_keys, "varchar"), (no_transactions, "MyISAM")] {
        execute(&pool, &format!("DROP TABLE IF EXISTS lifecycle_keys; {table}")).await;
        assert_fails(MySqlStore::open(pool.clone()).await, StoreFault::Foreign, complaint);
    }
}

#[tokio::test]
#[ignore = "needs MySQL: run scripts/with-mysql"]
async fn the_documented_rights_are_enough() {
    let url = Server::MySql.new_database().await;
    let (admin, user) = (pool_with(&url, 1, "DO 0"), format!("app_{:016x}", fastrand::u64(..)));
    let account = format!("{user}@'127.0.0.1'");
    let grant = |rights| format!("GRANT {rights} ON lifecycle_keys TO {account}");
    execute(&admin, &format!("{SCHEMA}; CREATE USER {account}; {}", grant("SELECT"))).await;
    let as_user = format!("mysql://{user}@{}", url.split_once('@').unwrap().1);
    let exports = Exports::new(Server::MySql.open(&as_user).await);
    assert_fails(
        exports.create("a", &Export::default(), "api").await,
        StoreFault::ReadOnly,
        "denied",
    );

    execute(&admin, &grant("SELECT, INSERT, UPDATE, DELETE")).await;
    running(&exports, "a").await;
    exports.update("a", |op| op.cancel("api")).await.unwrap();
}
