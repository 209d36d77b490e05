//! The store behind a real PgBouncer in transaction mode. Run these with `scripts/with-pgbouncer`.
//!
//! Each name begins with `through_pgbouncer`, by which `scripts/with-postgres` leaves them out.
#![allow(clippy::disallowed_methods, reason = "tests ask the server for themselves")]

use std::env;

use lifecycle_core::{Lifecycle, Standard, Tracker, conformance, store::FullStore};
use lifecycle_postgres::{PostgresStore, PostgresTransaction};
use serde::{Deserialize, Serialize};
use sqlx::{
    AssertSqlSafe, Connection, PgConnection, PgPool,
    postgres::{PgConnectOptions, PgPoolOptions},
};
use tokio::task::JoinSet;

const DIRECT: &str = "LIFECYCLE_POSTGRES_URL";
const POOLED: &str = "LIFECYCLE_PGBOUNCER_URL";
const UNTRACKED: &str = "LIFECYCLE_PGBOUNCER_UNTRACKED_URL";

/// The set-ups that the manual allows: an address, and the capacity of sqlx's statement cache.
const SET_UPS: [(&str, usize); 3] = [(POOLED, 100), (POOLED, 0), (UNTRACKED, 0)];

#[derive(Lifecycle, Serialize, Deserialize, Default)]
#[lifecycle(kind = "export")]
struct Silent;

#[derive(Lifecycle, Serialize, Deserialize, Default)]
#[lifecycle(kind = "export", outbox)]
struct Notifying;

fn address(variable: &str) -> PgConnectOptions {
    let unset = |_| panic!("{variable} is not set: run scripts/with-pgbouncer");
    env::var(variable).unwrap_or_else(unset).parse().unwrap()
}

/// A test has a whole database, because PgBouncer passes no `search_path` on.
struct Database {
    name: String,
}

impl Database {
    async fn new() -> Self {
        let name = format!("test_{:016x}", fastrand::u64(..));
        let mut server = PgConnection::connect_with(&address(DIRECT)).await.unwrap();
        let create = sqlx::raw_sql(AssertSqlSafe(format!("CREATE DATABASE {name}")));
        create.execute(&mut server).await.unwrap();
        Self { name }
    }

    fn pool(&self, (variable, cache): (&str, usize), size: u32) -> PgPool {
        let options = address(variable).database(&self.name).statement_cache_capacity(cache);
        PgPoolOptions::new().max_connections(size).connect_lazy_with(options)
    }

    async fn count(&self, rows: &str) -> i64 {
        let count = sqlx::query_scalar(AssertSqlSafe(format!("SELECT count(*) FROM {rows}")));
        count.fetch_one(&self.pool((DIRECT, 100), 1)).await.unwrap()
    }
}

async fn exports<J: Lifecycle>(pool: PgPool) -> Tracker<J, PostgresStore> {
    Tracker::new(PostgresStore::open(pool).await.unwrap())
}

async fn complete_fifty<J: Standard<Output = ()> + Default>(pool: PgPool, prefix: String) {
    let exports = exports(pool).await;
    for number in 0..50 {
        let id = format!("{prefix}-{number}");
        exports.create(&id, &J::default(), "api").await.unwrap();
        exports.update(&id, |op| op.start("worker-1")).await.unwrap();
        exports.update(&id, |op| op.complete((), "worker-1")).await.unwrap();
    }
}

async fn host<J: Standard + Default>(database: &Database, id: &str) -> Tracker<J, PostgresStore> {
    let exports = exports(database.pool((UNTRACKED, 100), 1)).await;
    exports.create(id, &J::default(), "api").await.unwrap();
    exports.update(id, |op| op.start("worker-1")).await.unwrap();
    exports.store().pool().acquire().await.unwrap().ping().await.unwrap();
    exports
}

async fn check(store: &impl FullStore) {
    conformance::check_store(store).await.unwrap();
    conformance::check_query(store).await.unwrap();
    conformance::check_outbox(store).await.unwrap();
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs PgBouncer 1.21 or later: run scripts/with-pgbouncer"]
async fn through_pgbouncer_the_store_conforms() {
    for set_up in SET_UPS {
        println!("{set_up:?}");
        let store = PostgresStore::open(Database::new().await.pool(set_up, 8)).await.unwrap();
        let in_transaction = async {
            let mut transaction = store.pool().begin().await.unwrap();
            check(&PostgresTransaction::new(&store, &mut transaction)).await;
            transaction.commit().await.unwrap();
        };
        tokio::join!(check(&store), in_transaction);
        let spawn = |task| drop(tokio::spawn(task));
        conformance::check_races(store.clone(), spawn).await.unwrap();
        conformance::check_lease_races(store, spawn).await.unwrap();
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs PgBouncer 1.21 or later: run scripts/with-pgbouncer"]
async fn through_pgbouncer_only_writers_with_an_outbox_notify_and_they_always_do() {
    for set_up in SET_UPS {
        let database = Database::new().await;
        let mut hosts = JoinSet::new();
        for host in 0..8 {
            let (pool, notifies) = (database.pool(set_up, 1), host % 2 == 0);
            let prefix = format!("{notifies}-{host}");
            match notifies {
                true => hosts.spawn(complete_fifty::<Notifying>(pool, prefix)),
                false => hosts.spawn(complete_fifty::<Silent>(pool, prefix)),
            };
        }
        hosts.join_all().await;

        let counts = [
            database.count("lifecycle_log").await,
            database.count("lifecycle_outbox WHERE id LIKE 'true-%'").await,
            database.count("lifecycle_outbox WHERE id LIKE 'false-%'").await,
        ];
        assert_eq!(counts, [1200, 600, 0], "{set_up:?}");
    }
}

/// Two hosts give the same names to their statements, each on a server connection of its own.
#[tokio::test]
#[ignore = "needs PgBouncer 1.21 or later: run scripts/with-pgbouncer"]
async fn through_pgbouncer_untracked_statements_fail_and_lose_nothing() {
    let database = Database::new().await;
    // With the tables and the kind already there, the two prepare the same number of statements.
    let direct = exports(database.pool((DIRECT, 100), 1)).await;
    direct.create("first", &Silent, "api").await.unwrap();

    let notifying = host::<Notifying>(&database, "a").await;
    let holds_first_connection = database.pool((UNTRACKED, 0), 1).begin().await.unwrap();
    host::<Silent>(&database, "b").await;
    notifying.update("a", |op| op.complete((), "worker-1")).await.unwrap_err();
    assert_eq!(database.count("lifecycle_operations WHERE ended").await, 0);

    let refused = PostgresStore::open(database.pool((UNTRACKED, 100), 1)).await.unwrap_err();
    assert!(refused.to_string().contains("max_prepared_statements"), "{refused}");
    holds_first_connection.rollback().await.unwrap();
}
