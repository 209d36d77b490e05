//! The server stops without warning. This is the only test that uses the spare server.

use std::{
    process::Command,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::SeqCst},
    },
    time::Duration,
};

use lifecycle_core::{ErrorKind, State, StoreFault::Disconnected, Tracker};
use lifecycle_postgres::PostgresStore;
use sqlx::postgres::PgPoolOptions;

use crate::support::{Exports, Sandbox, eventually, running, variable};

const WRITERS: usize = 6;

async fn control(arguments: &'static [&str]) {
    let mut command = Command::new(variable("LIFECYCLE_POSTGRES_SPARE_CTL"));
    let status = tokio::task::spawn_blocking(move || command.args(arguments).status());
    assert!(status.await.unwrap().unwrap().success(), "pg_ctl {arguments:?}");
}

/// One writer's operations: even writers have one, and odd ones a batch.
fn ids(writer: usize) -> Vec<String> {
    (0..1 + writer % 2 * 4).map(|n| format!("{writer}-{n}")).collect()
}

/// Retries and starts by turns until the store fails. Gives how many entries were acknowledged, and
/// whether one more may have committed.
async fn write(
    exports: Exports,
    writer: usize,
    mut acknowledged: u64,
    total: Arc<AtomicU64>,
) -> (u64, bool) {
    let ids = ids(writer);
    loop {
        let batch = exports.update_many(&ids, |_, op| match op.state() {
            State::Running => op.retry("api"),
            _ => op.start("worker-1"),
        });
        match batch.await.into_results().remove(0).map_err(|error| (error.kind(), error)) {
            Ok(_) => acknowledged += 1,
            Err((ErrorKind::Store(Disconnected), _)) => return (acknowledged, false),
            Err((ErrorKind::MaybeCommitted(Disconnected), _)) => return (acknowledged, true),
            Err((_, error)) => panic!("{error}"),
        }
        total.fetch_add(1, SeqCst);
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs PostgreSQL: run scripts/with-postgres"]
async fn an_immediate_stop_under_load_loses_nothing_and_halves_nothing() {
    let sandbox = Sandbox::on(variable("LIFECYCLE_POSTGRES_SPARE_URL").parse().unwrap()).await;
    let pool = PgPoolOptions::new().acquire_timeout(Duration::from_secs(5));
    let store = PostgresStore::open(pool.connect_lazy_with(sandbox.options.clone())).await.unwrap();
    let exports = Tracker::new(store);
    for id in (0..WRITERS).flat_map(ids) {
        running(&exports, &id).await;
    }

    for writes in [100, 250, 400] {
        let total = Arc::new(AtomicU64::new(0));
        let mut writers = Vec::new();
        for writer in 0..WRITERS {
            let entries = exports.get(&ids(writer)[0]).await.unwrap().entry_count();
            writers.push(tokio::spawn(write(exports.clone(), writer, entries, total.clone())));
        }
        eventually(async || total.load(SeqCst) >= writes).await;
        control(&["stop", "-m", "immediate"]).await;
        let outcomes = futures_util::future::join_all(writers).await;
        control(&["start"]).await;

        let mut entries = 0;
        for (writer, outcome) in outcomes.into_iter().enumerate() {
            let (acknowledged, is_in_doubt) = outcome.unwrap();
            for id in ids(writer) {
                // This also checks that the log leads to the head.
                let operation = exports.get_with_history(&id).await.unwrap();
                let possible = acknowledged..=acknowledged + u64::from(is_in_doubt);
                assert!(possible.contains(&operation.entry_count()), "{operation:?}: {possible:?}");
                entries += operation.entry_count() as i64;
            }
        }
        assert_eq!(sandbox.count("lifecycle_log").await, entries);
        assert_eq!(sandbox.count("lifecycle_outbox").await, entries);
    }
}
