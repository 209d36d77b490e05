//! Creating the tables, and telling ours from others.

use futures_util::future::join_all;
use lifecycle_core::{ErrorKind::Store, State, StoreFault, Tracker};
use lifecycle_postgres::{MIGRATIONS, PostgresStore};

use crate::support::{Export, ISOLATION_LEVELS, Sandbox, kind, pool, running};

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs PostgreSQL: run scripts/with-postgres"]
async fn hosts_that_create_the_tables_at_once_all_succeed() {
    for level in ISOLATION_LEVELS {
        let sandbox = Sandbox::new().await;
        let pools =
            [(); 6].map(|()| sandbox.pool_with(&[("default_transaction_isolation", level)]));
        // Connect first, so that the hosts do start together.
        drop(join_all(pools.iter().map(|pool| pool.acquire())).await);
        for opened in join_all(pools.map(|pool| tokio::spawn(PostgresStore::open(pool)))).await {
            opened.unwrap().unwrap();
        }
        assert_eq!(sandbox.count("lifecycle_schema").await, 1);
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/with-postgres"]
async fn a_role_that_cannot_create_tables_uses_migrated_ones() {
    let sandbox = Sandbox::new().await;
    let name = &sandbox.name;
    sandbox.execute(&format!("CREATE ROLE {name}; GRANT USAGE ON SCHEMA {name} TO {name}")).await;
    let pool = sandbox.pool_with(&[("role", name)]);

    let error = PostgresStore::open(pool.clone()).await.unwrap_err();
    assert_eq!(error.kind(), Store(StoreFault::ReadOnly));
    assert!(error.to_string().contains("MIGRATIONS"), "{error}");

    for step in MIGRATIONS {
        sandbox.execute(step).await;
    }
    let page = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/reference/databases.md");
    let page = std::fs::read_to_string(page).unwrap();
    for grant in page.lines().filter(|line| line.starts_with("GRANT ")) {
        sandbox.execute(&grant.replace(" TO app;", &format!(" TO {name};"))).await;
    }
    // The page says that only dropping tombstones needs this.
    sandbox.execute(&format!("REVOKE DELETE ON lifecycle_operations FROM {name}")).await;
    let exports = Tracker::new(PostgresStore::open(pool).await.unwrap());
    running(&exports, "a").await;
    exports.update("a", |op| op.cancel("api")).await.unwrap();
    exports.purge("a").await.unwrap();
    assert_eq!(exports.deliver(|_, _| async { Ok(()) }).await.unwrap().done(), 3);
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/with-postgres"]
async fn a_newer_schema_is_refused_whatever_its_tables() {
    let sandbox = Sandbox::new().await;
    sandbox.store().await;
    sandbox.execute("UPDATE lifecycle_schema SET version = 2; DROP TABLE lifecycle_outbox").await;
    let opened = PostgresStore::open(sandbox.admin.clone()).await;
    assert_eq!(kind(opened), Store(StoreFault::NewerSchema));
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/with-postgres"]
async fn foreign_tables_are_refused_and_left_alone() {
    for table in [
        "lifecycle_log (line text)",
        "lifecycle_operations ()",
        "lifecycle_schema AS SELECT 7 AS version",
        "lifecycle_schema AS SELECT 'other'::text AS library, 7 AS version",
    ] {
        let sandbox = Sandbox::new().await;
        sandbox.execute(&format!("CREATE TABLE {table}")).await;
        let opened = PostgresStore::open(sandbox.admin.clone()).await;
        assert_eq!(kind(opened), Store(StoreFault::Foreign), "{table}");
        assert_eq!(sandbox.count("pg_tables WHERE schemaname = current_schema()").await, 1);
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/with-postgres"]
async fn altered_tables_are_refused_by_name() {
    for (change, named) in [
        ("DROP TABLE lifecycle_outbox", "lifecycle_outbox"),
        ("ALTER TABLE lifecycle_log DROP actor", "actor"),
        ("ALTER TABLE lifecycle_operations ALTER id TYPE text COLLATE \"default\"", "COLLATE"),
        ("TRUNCATE lifecycle_schema", "lacks the row"),
    ] {
        let sandbox = Sandbox::new().await;
        sandbox.store().await;
        sandbox.execute(change).await;
        let error = PostgresStore::open(sandbox.admin.clone()).await.unwrap_err();
        assert_eq!(error.kind(), Store(StoreFault::Foreign));
        assert!(error.to_string().contains(named), "{error}");
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/with-postgres"]
async fn opening_again_keeps_operations_and_added_columns() {
    let sandbox = Sandbox::new().await;
    running(&sandbox.exports().await, "a").await;
    sandbox.execute("ALTER TABLE lifecycle_operations ADD team text").await;
    assert_eq!(sandbox.exports().await.get("a").await.unwrap().state(), State::Running);
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/with-postgres"]
async fn an_encoding_is_refused_unless_it_holds_all_text() {
    let sandbox = Sandbox::new().await;
    let open_in = async |encoding: &str| {
        let name = format!("{}_{encoding}", sandbox.name);
        let settings = format!("TEMPLATE template0 ENCODING '{encoding}' LOCALE 'C'");
        sandbox.execute(&format!("CREATE DATABASE {name} {settings}")).await;
        let options = sandbox.options.clone().database(&name).options([("search_path", "public")]);
        PostgresStore::open(pool(options, 1)).await
    };

    let error = open_in("latin1").await.unwrap_err();
    assert!(error.to_string().contains("LATIN1"), "{error}");

    let exports = Tracker::<Export, _>::new(open_in("sql_ascii").await.unwrap());
    lifecycle_core::conformance::check_query(exports.store()).await.unwrap();
    running(&exports, "注文🦀").await;
    assert_eq!(exports.get("注文🦀").await.unwrap().state(), State::Running);
}
