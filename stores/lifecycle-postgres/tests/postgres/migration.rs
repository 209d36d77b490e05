//! A database that the first release wrote is migrated whole or not at all, and only once.

use std::{
    env,
    process::{Child, Command, Stdio},
    thread,
};

use lifecycle_core::{
    Timestamp,
    store::{Outbox, Sender},
};
use lifecycle_postgres::{MIGRATIONS, PostgresStore};
use sqlx::{PgTransaction, postgres::PgConnectOptions};

use crate::{
    conformance::check,
    support::{Sandbox, eventually, pool, variable},
};

/// Where this is set, a test is the host that its parent started, and only opens that database.
const HOST_OF: &str = "LIFECYCLE_TEST_HOST_OF";

const DUMP: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/fixtures/0.1/postgres.sql");

/// Everything that the first release stored.
const CONTENTS: &str = "
    SELECT string_agg(line, ' ' ORDER BY line) FROM (
        SELECT (to_jsonb(o) - 'pause_reason' - 'ready_at' - 'flagged')::text AS line FROM lifecycle_operations o
        UNION ALL SELECT l::text FROM lifecycle_log l
        UNION ALL SELECT (kind, id, name, value)::text FROM lifecycle_references
        UNION ALL SELECT (kind, id, number, bytes)::text FROM lifecycle_outbox
        UNION ALL SELECT (library, version)::text FROM lifecycle_schema
    ) AS lines";

const COLUMNS: &str = "information_schema.columns WHERE table_name LIKE 'lifecycle%'";

/// Counts the changes to tables, and holds up the one at which the count reaches zero.
const PAUSES: &str = "
    CREATE SEQUENCE changes MINVALUE -1000 START 1;
    CREATE FUNCTION pause() RETURNS event_trigger LANGUAGE plpgsql AS $$ BEGIN
        IF nextval('changes') = 0 THEN PERFORM pg_advisory_xact_lock(7); END IF;
    END $$;
    CREATE EVENT TRIGGER pause ON ddl_command_end EXECUTE FUNCTION pause()";

const WAITING: &str =
    "pg_stat_activity WHERE datname = current_database() AND wait_event = 'advisory'";

fn options(database: &str) -> PgConnectOptions {
    variable("LIFECYCLE_POSTGRES_URL").parse::<PgConnectOptions>().unwrap().database(database)
}

async fn first_release() -> Sandbox {
    let server = Sandbox::new().await;
    let name = server.name.clone();
    server.execute(&format!("CREATE DATABASE {name}")).await;
    let url = variable("LIFECYCLE_POSTGRES_URL");
    let url = format!("{}/{name}", url.rsplit_once('/').unwrap().0);
    let arguments = [&*url, "--no-psqlrc", "--set=ON_ERROR_STOP=1", "--file", DUMP];
    let psql = Command::new("psql").args(arguments).output().unwrap();
    assert!(psql.status.success(), "{}", String::from_utf8_lossy(&psql.stderr));
    Sandbox { admin: pool(options(&name), 4), options: options(&name), name }
}

/// Starts this same test as another process.
fn start_host(database: &Sandbox) -> Child {
    let mut host = Command::new(env::current_exe().unwrap());
    host.args(["--ignored", "--exact", thread::current().name().unwrap()]);
    host.env(HOST_OF, &database.name).stdout(Stdio::null()).spawn().unwrap()
}

async fn be_host(database: &str) {
    PostgresStore::open(pool(options(database), 1)).await.unwrap();
}

async fn pause_at(database: &Sandbox, change: i64) -> PgTransaction<'static> {
    database.execute(&format!("SELECT setval('changes', -{change})")).await;
    let mut holder = database.admin.begin().await.unwrap();
    sqlx::query("SELECT pg_advisory_xact_lock(7)").execute(&mut *holder).await.unwrap();
    holder
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/with-postgres"]
async fn a_host_killed_at_any_change_leaves_the_tables_as_they_were() {
    if let Ok(database) = env::var(HOST_OF) {
        return be_host(&database).await;
    }
    let database = first_release().await;
    database.execute(PAUSES).await;
    let (contents, columns) =
        (database.value::<String>(CONTENTS).await, database.count(COLUMNS).await);

    let mut random = fastrand::Rng::with_seed(10);
    for change in 1.. {
        let holder = pause_at(&database, change).await;
        let mut host = start_host(&database);
        let mut ended = None;
        eventually(async || {
            ended = host.try_wait().unwrap();
            ended.is_some() || database.count(WAITING).await > 0
        })
        .await;
        if let Some(status) = ended {
            assert!(status.success() && change > 10, "{status} after {change} changes");
            break;
        }

        host.kill().unwrap();
        host.wait().unwrap();
        // Otherwise the server finishes the step before it finds that the host has gone.
        if random.bool() {
            database.execute(&format!("SELECT pg_terminate_backend(pid) FROM {WAITING}")).await;
        }
        holder.rollback().await.unwrap();
        // This read waits for the migration's locks.
        assert_eq!(database.value::<String>(CONTENTS).await, contents, "change {change}");
        assert_eq!(database.count(COLUMNS).await, columns, "change {change}");
    }
    assert_eq!(database.value::<String>(CONTENTS).await, contents);
    assert!(database.count(COLUMNS).await > columns);
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/with-postgres"]
async fn four_processes_migrate_once_and_the_database_carries_on() {
    if let Ok(database) = env::var(HOST_OF) {
        return be_host(&database).await;
    }
    let database = first_release().await;
    database.execute(PAUSES).await;
    let contents: String = database.value(CONTENTS).await;

    // All are held up until each has found the tables unmigrated.
    let mut gate = database.admin.begin().await.unwrap();
    let lock = sqlx::query("SELECT pg_advisory_xact_lock($1)");
    lock.bind(i64::from_be_bytes(*b"lifecycl")).execute(&mut *gate).await.unwrap();
    let hosts = [(); 4].map(|()| start_host(&database));
    eventually(async || database.count(WAITING).await == 4).await;
    gate.rollback().await.unwrap();
    for mut host in hosts {
        assert!(host.wait().unwrap().success());
    }

    let changes = "SELECT last_value FROM changes";
    let once: i64 = database.value(changes).await;
    for step in &MIGRATIONS[1..] {
        database.execute(step).await;
    }
    assert_eq!(database.value::<i64>(changes).await, once);
    assert_eq!(database.value::<String>(CONTENTS).await, contents);

    // The rows that were waiting can be leased, which needs each operation's to be in order.
    let store = database.store().await;
    let waiting = "SELECT id, number FROM lifecycle_outbox WHERE kind = 'refund' ORDER BY 1, 2";
    let waiting: Vec<(String, i64)> =
        sqlx::query_as(waiting).fetch_all(store.pool()).await.unwrap();
    let mut sender = Sender::new(Timestamp::MIN, Timestamp::MAX);
    let mut leased = sender.advance(store.lease("refund", &sender, 1000).await.unwrap());
    leased.sort_by(|a, b| a.id().cmp(b.id()));
    assert!(!waiting.is_empty());
    let leased = leased.iter().map(|row| (row.id().to_owned(), row.number() as i64));
    assert_eq!(Vec::from_iter(leased), waiting);
    check(&store).await;
    let places = "SELECT count(*) - count(DISTINCT place) FROM lifecycle_outbox";
    assert_eq!(database.value::<i64>(places).await, 0);
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/with-postgres"]
async fn a_store_that_is_only_looked_into_is_never_created_or_migrated() {
    let sandbox = Sandbox::new().await;
    let look = async || PostgresStore::open_existing(sandbox.admin.clone()).await;
    let tables = async || sandbox.count("pg_tables WHERE schemaname = current_schema()").await;
    let error = look().await.unwrap_err();
    assert!(error.to_string().contains("none of the store's tables"), "{error}");
    assert_eq!(tables().await, 0);

    sandbox.execute(MIGRATIONS[0]).await;
    let read_only = sandbox.pool_with(&[("default_transaction_read_only", "on")]);
    for error in [look().await.unwrap_err(), PostgresStore::open(read_only).await.unwrap_err()] {
        assert!(error.to_string().contains("MIGRATIONS[1..]"), "{error}");
    }
    assert_eq!(tables().await, 5);

    sandbox.store().await;
    sandbox.execute("UPDATE lifecycle_schema SET steps = 99").await;
    look().await.unwrap();
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/with-postgres"]
async fn new_tables_join_the_old_ones_wherever_the_search_path_begins() {
    let (sandbox, front) = (Sandbox::new().await, Sandbox::new().await);
    sandbox.execute(MIGRATIONS[0]).await;
    let path = format!("{},{}", front.name, sandbox.name);
    let options = sandbox.options.clone().options([("search_path", path)]);
    PostgresStore::open(pool(options, 1)).await.unwrap();
    assert_eq!(front.count("pg_tables WHERE schemaname = current_schema()").await, 0);
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/with-postgres"]
async fn a_foreign_table_with_a_new_name_undoes_the_step() {
    let sandbox = Sandbox::new().await;
    sandbox.execute(MIGRATIONS[0]).await;
    sandbox.execute("CREATE TABLE lifecycle_blobs (picture bytea)").await;
    let error = PostgresStore::open(sandbox.admin.clone()).await.unwrap_err();
    assert!(error.to_string().contains("lifecycle_blobs has no column"), "{error}");
    assert_eq!(sandbox.count("pg_tables WHERE schemaname = current_schema()").await, 6);
}
