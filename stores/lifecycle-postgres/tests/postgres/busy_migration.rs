//! Migrating a database that is in use.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use futures_util::future::join_all;
use lifecycle_core::{ErrorKind, StoreFault};
use lifecycle_postgres::{MIGRATIONS, PostgresStore};
use sqlx::PgPool;

use crate::support::{Sandbox, eventually, pool};

const WRITERS: usize = 32;

macro_rules! bump {
    () => {
        "WITH written AS (
            UPDATE lifecycle_operations SET version = version + 1
            WHERE kind = 'export' AND id = $1 RETURNING *
        )"
    };
}
macro_rules! append {
    () => {
        "INSERT INTO lifecycle_log (kind, id, number, at, action, state, attempt, actor, bytes)
        SELECT kind, id, version, now(), 'annotate', 'running', 1, 'worker', '' FROM written"
    };
}
macro_rules! notify {
    () => {
        ", notified AS (
            INSERT INTO lifecycle_outbox (kind, id, number, bytes) SELECT kind, id, version, '' FROM written
        )"
    };
}

/// The shapes of an earlier release's writes. The server locks the log first for this one,
const SINGLE: &str = concat!(bump!(), notify!(), append!());
/// and the operations first for this one.
const BATCH: &str =
    concat!(bump!(), ", logged AS (", append!(), ")", notify!(), "SELECT FROM written");
const LOAD: &str = "SELECT version FROM lifecycle_operations WHERE kind = 'export' AND id = $1";

async fn first_release() -> Sandbox {
    let sandbox = Sandbox::new().await;
    sandbox.execute(MIGRATIONS[0]).await;
    let rows = format!(
        "INSERT INTO lifecycle_operations (kind, id, version)
         SELECT 'export', n, 0 FROM generate_series(1, {WRITERS}) AS n"
    );
    sandbox.execute(&rows).await;
    sandbox
}

async fn assert_migrated(sandbox: &Sandbox) {
    let steps: i32 = sandbox.value("SELECT steps FROM lifecycle_schema").await;
    assert_eq!(steps as usize, MIGRATIONS.len());
}

/// Says how many writes were acknowledged. As a store does, it repeats one that deadlocked.
async fn write_until(stop: Arc<AtomicBool>, pool: PgPool, id: String, write: &'static str) -> i64 {
    let (mut connection, mut written) = (pool.acquire().await.unwrap(), 0);
    while !stop.load(Relaxed) {
        for sql in [LOAD, write] {
            match sqlx::query(sql).bind(&id).execute(&mut *connection).await {
                Ok(_) => written += i64::from(sql == write),
                Err(error) => assert!(error.to_string().contains("deadlock"), "{error}"),
            }
        }
    }
    written
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs PostgreSQL: run scripts/with-postgres"]
async fn it_migrates_under_32_writers_whichever_table_they_lock_first() {
    for shapes in [[SINGLE; 2], [BATCH; 2], [SINGLE, BATCH]] {
        let sandbox = first_release().await;
        let (stop, hosts) = (Arc::<AtomicBool>::default(), pool(sandbox.options.clone(), 32));
        let start = |n: usize| {
            tokio::spawn(write_until(stop.clone(), hosts.clone(), n.to_string(), shapes[n % 2]))
        };
        let writers: Vec<_> = (1..=WRITERS).map(start).collect();
        eventually(async || sandbox.count("lifecycle_operations WHERE version < 2").await == 0)
            .await;

        let opened = PostgresStore::open(sandbox.pool_with(&[("statement_timeout", "1s")])).await;
        stop.store(true, Relaxed);
        let written: i64 = join_all(writers).await.into_iter().map(Result::unwrap).sum();
        hosts.close().await;
        opened.unwrap();
        assert_migrated(&sandbox).await;
        assert_eq!(sandbox.count("lifecycle_log").await, written);
        assert_eq!(sandbox.count("lifecycle_outbox WHERE place > 0").await, written);
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/with-postgres"]
async fn a_slow_migration_and_a_host_that_waits_for_it_outlast_the_roles_timeouts() {
    let sandbox = first_release().await;
    let slow = "
        CREATE FUNCTION slow() RETURNS trigger LANGUAGE plpgsql
            AS $$ BEGIN PERFORM pg_sleep(1.5); RETURN NULL; END $$;
        CREATE TRIGGER slow AFTER UPDATE ON lifecycle_references EXECUTE FUNCTION slow()";
    sandbox.execute(slow).await;
    let limits = [("statement_timeout", "1s"), ("lock_timeout", "100ms")];
    let late = async {
        let locked = "pg_locks WHERE relation = 'lifecycle_schema'::regclass \
            AND mode = 'AccessExclusiveLock'";
        eventually(async || sandbox.count(locked).await > 0).await;
        sandbox.store_with(&limits).await
    };
    let (first, _) = tokio::join!(sandbox.store_with(&limits), late);
    assert_migrated(&sandbox).await;
    let limit = sqlx::query_scalar::<_, String>("SHOW statement_timeout");
    assert_eq!(limit.fetch_one(first.pool()).await.unwrap(), "1s");
}

/// The stand-in takes an autovacuum's lock, and gives way as one does: to whoever has waited for
/// `deadlock_timeout`.
#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/with-postgres"]
async fn it_outwaits_an_autovacuum_and_holds_up_no_write_meanwhile() {
    let sandbox = first_release().await;
    let mut vacuum = sandbox.admin.begin().await.unwrap();
    let lock = "LOCK lifecycle_operations IN SHARE UPDATE EXCLUSIVE MODE";
    sqlx::query(lock).execute(&mut *vacuum).await.unwrap();

    let meanwhile = async {
        sandbox.until_blocked().await;
        let impatient = sandbox.pool_with(&[("lock_timeout", "50ms")]);
        sqlx::query(SINGLE).bind("1").execute(&impatient).await.unwrap();
        let waited = "pg_locks WHERE relation = 'lifecycle_operations'::regclass \
            AND waitstart < now() - current_setting('deadlock_timeout')::interval";
        eventually(async || sandbox.count(waited).await > 0).await;
        vacuum.rollback().await.unwrap();
    };
    let both = async { tokio::join!(sandbox.store(), meanwhile) };
    tokio::time::timeout(Duration::from_secs(60), both).await.unwrap();
    assert_migrated(&sandbox).await;
}

/// A backup holds a lock like this one for as long as it runs.
#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/with-postgres"]
async fn tables_that_stay_locked_fail_the_open_and_name_the_holder() {
    let sandbox = first_release().await;
    let mut backup = sandbox.admin.begin().await.unwrap();
    let read = sqlx::query_scalar("SELECT pg_backend_pid(), count(*) FROM lifecycle_outbox");
    let holder: i32 = read.fetch_one(&mut *backup).await.unwrap();

    let hasty = sandbox.pool_with(&[("deadlock_timeout", "100ms")]);
    let error = PostgresStore::open(hasty).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Store(StoreFault::Locked));
    assert!(error.to_string().contains(&format!("processes {holder})")), "{error}");
    assert_eq!(sandbox.count("pg_tables WHERE schemaname = current_schema()").await, 5);

    backup.rollback().await.unwrap();
    sandbox.store().await;
    assert_migrated(&sandbox).await;
}
