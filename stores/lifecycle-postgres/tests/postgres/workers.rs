//! Registries that work jobs: with many hosts, a pool that is used up, and a locked row.

use std::{
    future::pending,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
    time::Duration,
};

use lifecycle_core::{Action, BoxError, Command, Lifecycle, Progress, Registry, Tracker};
use lifecycle_postgres::{PostgresStore, PostgresTransaction};
use serde::{Deserialize, Serialize};
use tokio::{sync::Barrier, task::JoinHandle};

use crate::support::{Export, Sandbox, eventually, pool};

const COMPLETED: &str = "lifecycle_operations WHERE state = 'completed'";

fn start(registry: Registry) -> JoinHandle<()> {
    let every = Duration::from_millis(20);
    tokio::spawn(async move { registry.run("host", every, pending::<()>(), drop).await })
}

async fn create<J: Lifecycle>(jobs: &Tracker<J, PostgresStore>, count: usize, job: fn() -> J) {
    let ids: Vec<_> = (0..count).map(|n| n.to_string()).collect();
    let created = jobs.update_or_create_many(&ids, |_| job(), |_, _| Ok(()), "api").await;
    assert!(created.results().iter().all(Result::is_ok));
}

static CLAIMS: AtomicUsize = AtomicUsize::new(0);

#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "counted", guard = count_claims)]
struct Counted;

fn count_claims(command: &Command<'_, Counted>) -> Result<(), BoxError> {
    CLAIMS.fetch_add(usize::from(command.action() == Action::Start), SeqCst);
    Ok(())
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/with-postgres"]
async fn hosts_claim_each_job_once_and_pass_over_damaged_rows() {
    let sandbox = Sandbox::new().await;
    create(&Tracker::new(sandbox.store().await), 420, || Counted).await;
    sandbox.execute("UPDATE lifecycle_operations SET head = 'junk', ready_at = '2020-01-01' WHERE id::int < 20").await;
    let mut hosts = Vec::new();
    for _ in 0..4 {
        let (jobs, mut registry) =
            (Tracker::<Counted, _>::new(sandbox.store().await), Registry::new());
        registry.add(&jobs).unwrap().work(async |_| Ok(()));
        hosts.push(start(registry));
    }
    eventually(async || sandbox.count(COMPLETED).await == 400).await;
    hosts.iter().for_each(JoinHandle::abort);
    assert_eq!(CLAIMS.load(SeqCst), 400);
    let health = Tracker::<Counted, _>::new(sandbox.store().await).health().await.unwrap();
    assert_eq!(health.unreadable().total(), 20);
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/with-postgres"]
async fn jobs_that_hold_the_whole_pool_can_still_write() {
    let sandbox = Sandbox::new().await;
    let settings = pool(sandbox.options.clone(), 3).options().clone();
    let shared =
        settings.acquire_timeout(Duration::from_secs(2)).connect_lazy_with(sandbox.options.clone());
    let exports = Tracker::new(PostgresStore::open(shared.clone()).await.unwrap());
    create(&exports, 3, Export::default).await;
    let (mut registry, all_hold, theirs) =
        (Registry::new(), Arc::new(Barrier::new(3)), exports.clone());
    registry.add(&exports).unwrap().work(async move |work| {
        let _held = shared.acquire().await?;
        all_hold.wait().await;
        work.set_progress(Progress::new(1)).await?;
        let starved = theirs.get("0").await.unwrap_err().to_string();
        all_hold.wait().await;
        Ok(starved)
    });
    let host = start(registry);
    eventually(async || sandbox.count(COMPLETED).await == 3).await;
    host.abort();
    let cause = exports.get("0").await.unwrap().output().unwrap().unwrap();
    assert!(cause.contains("every connection is in use"), "{cause}");
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/with-postgres"]
async fn a_row_that_the_application_has_locked_holds_up_no_other_result() {
    let (sandbox, mut registry) = (Sandbox::new().await, Registry::new());
    let (exports, gate) = (sandbox.exports().await, Arc::new(Barrier::new(9)));
    create(&exports, 8, Export::default).await;
    let passed = gate.clone();
    registry.add(&exports).unwrap().work(async move |_| {
        passed.wait().await;
        Ok(String::new())
    });
    let host = start(registry);
    eventually(async || sandbox.count("lifecycle_operations WHERE state = 'running'").await == 8)
        .await;
    let mut transaction = sandbox.admin.begin().await.unwrap();
    let inside = exports.within(PostgresTransaction::new(exports.store(), &mut transaction));
    inside.update("3", |op| op.annotate("looked at", "api")).await.unwrap();
    drop(inside);
    gate.wait().await;
    eventually(async || sandbox.count(COMPLETED).await == 7).await;
    transaction.commit().await.unwrap();
    eventually(async || sandbox.count(COMPLETED).await == 8).await;
    host.abort();
}
