//! Claiming, running side by side, and stopping.

use std::{
    future::pending,
    sync::{
        Arc, Barrier,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
    time::Duration,
};

use lifecycle_core::{
    Action, Command, Join, Lifecycle, MemoryStore, Parent, Pause, Registry, Search, State, Stop,
    Tracker, block_on,
    store::{Commit, Committed, FullStore, Store, StoreFuture},
};
use lifecycle_sqlite::{SqliteOptions, Synchronous};
use serde::{Deserialize, Serialize};
use tokio::sync::Notify;

use super::{Host, NEVER, Task, create_tasks, eventually, on_test_clock, quiet_pass, stores};
use crate::{
    rig::{Flaky, PAY, secs},
    wrapper::{Wrapper, impl_store},
};

async fn count<J: Lifecycle<State = State>>(
    jobs: &Tracker<J, impl FullStore>,
    state: State,
) -> usize {
    jobs.search(&Search::oldest().state(state), None, 1000).await.unwrap().operations().len()
}

#[tokio::test]
async fn ten_run_at_a_time_by_default_and_no_more_are_claimed() {
    for (store, _folder) in stores() {
        let (tasks, mut registry) = (Tracker::<Task, _>::new(store), Registry::new());
        create_tasks(&tasks, 30).await;
        // Only ten threads at once get past it.
        let (together, watcher) = (Arc::new(Barrier::new(10)), tasks.clone());
        registry.add(&tasks).unwrap().work(async move |work| {
            together.wait();
            assert_eq!(count(&watcher, State::Running).await, 10);
            together.wait();
            Ok(work.job().0 * 2)
        });
        let host = Host::start(registry, NEVER);
        eventually(async || count(&tasks, State::Completed).await == 30).await;
        assert_eq!(tasks.get("task-021").await.unwrap().output().unwrap(), Some(42));
        assert_eq!(host.stop().await, [""; 0]);
    }
}

#[test]
fn claims_and_results_share_writes() {
    let store = Flaky::default();
    let ((tasks, _), mut registry) = (on_test_clock(Arc::new(store.clone())), Registry::new());
    block_on(create_tasks(&tasks, 100));
    registry.add(&tasks).unwrap().work(async |_| Ok(0)).concurrency(50);
    store.plan().commits = 0;
    quiet_pass(&registry);
    assert_eq!(block_on(count(&tasks, State::Completed)), 100);
    assert!(store.plan().commits <= 8, "{} commits", store.plan().commits);
}

#[tokio::test]
async fn work_from_this_process_starts_and_is_canceled_with_no_poll() {
    for (store, _folder) in stores() {
        let ((tasks, _), mut registry) = (on_test_clock::<Task>(store), Registry::new());
        registry.add(&tasks).unwrap().work(async |work| Err(work.stopping().await.into()));
        let host = Host::start(registry, NEVER);
        for id in ["first", "second"] {
            tasks.create(id, &Task(1), "api").await.unwrap();
            eventually(async || count(&tasks, State::Running).await == 1).await;
            tasks.update(id, |op| op.request_cancel("user")).await.unwrap();
            eventually(async || tasks.get(id).await.unwrap().state() == State::Canceled).await;
        }
        assert_eq!(host.stop().await, [""; 0]);
    }
}

#[tokio::test]
async fn a_job_that_blocks_keeps_its_heartbeats_and_runs_once() {
    for (store, _folder) in stores() {
        let ((tasks, clock), mut registry) = (on_test_clock::<Task>(store), Registry::new());
        let (gate, runs) = (Arc::new(Barrier::new(2)), Arc::new(AtomicUsize::new(0)));
        let (blocked, counted) = (gate.clone(), runs.clone());
        registry.add(&tasks).unwrap().work(async move |_| {
            counted.fetch_add(1, SeqCst);
            blocked.wait();
            Ok(1)
        });
        create_tasks(&tasks, 1).await;
        let host = Host::start(registry, Duration::from_millis(1));
        eventually(async || runs.load(SeqCst) == 1).await;
        for _ in 0..8 {
            clock.advance(secs(60));
            eventually(async || tasks.get("task-000").await.unwrap().updated_at() == tasks.now())
                .await;
        }
        host.hears("may hang").await;
        gate.wait();
        eventually(async || count(&tasks, State::Completed).await == 1).await;
        assert_eq!((runs.load(SeqCst), host.stop().await.len()), (1, 1));
    }
}

#[tokio::test]
async fn a_shutdown_finishes_the_effect_that_is_out_and_releases_the_rest() {
    for (store, _folder) in stores() {
        let ((tasks, clock), mut registry) = (on_test_clock::<Task>(store), Registry::new());
        let answer = Arc::new(Notify::new());
        let answered = answer.clone();
        registry.add(&tasks).unwrap().concurrency(2).work(async move |work| {
            if work.job().0 == 1 {
                return pending().await;
            }
            let pay = async |_| {
                answered.notified().await;
                Ok(7)
            };
            Ok(work.effect(&PAY, &(), pay).await?)
        });
        create_tasks(&tasks, 3).await;
        let host = Host::start(registry, NEVER);
        eventually(async || !tasks.get("task-000").await.unwrap().effects().is_empty()).await;
        let stopped = tokio::spawn(host.stop());
        eventually(async || {
            clock.advance(secs(1));
            tasks.get("task-001").await.unwrap().state() == State::Queued
        })
        .await;
        assert!(!stopped.is_finished());
        answer.notify_one();
        assert_eq!(stopped.await.unwrap(), [""; 0]);
        assert_eq!(tasks.get("task-000").await.unwrap().effect_result(&PAY).unwrap(), Some(7));
        assert_eq!(tasks.get("task-002").await.unwrap().state(), State::Accepted);
        assert_eq!(count(&tasks, State::Running).await, 0);
    }
}

#[test]
fn a_pause_a_retry_and_a_family_each_come_back_to_the_function() {
    for (store, _folder) in stores() {
        let ((tasks, clock), mut registry) = (on_test_clock::<Task>(store), Registry::new());
        let parents = tasks.clone();
        registry.add(&tasks).unwrap().work(async move |work| {
            let (op, depth) = (work.operation(), work.job().0);
            match depth {
                0 if op.attempt() == 1 => Err("not yet".into()),
                0 if op.human_answer().is_none() => Err(Stop::pause(Pause::approval())),
                1.. if op.joins_met() == 0 => {
                    let (parent, id) =
                        (Parent::new::<Task>(op.id()), format!("depth-{}", depth - 1));
                    parents.create_child(&parent, &id, &Task(depth - 1), "host").await?;
                    Err(Stop::join(Join::all_succeed().then_queue().of(1)))
                }
                _ => Ok(depth),
            }
        });
        block_on(tasks.create("depth-2", &Task(2), "api")).unwrap();
        let passes = || {
            for _ in 0..4 {
                quiet_pass(&registry);
                clock.advance(secs(2));
            }
        };
        passes();
        let pause = block_on(tasks.get("depth-0")).unwrap().pending_pause().unwrap().id();
        let approval = lifecycle_core::Decision::approve(pause);
        block_on(tasks.update("depth-0", |op| op.decide(&approval, "reviewer"))).unwrap();
        passes();
        assert_eq!(block_on(count(&tasks, State::Completed)), 3);
    }
}

static CLAIMS: AtomicUsize = AtomicUsize::new(0);

#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "counted", guard = count_claims)]
struct Counted;

fn count_claims(command: &Command<'_, Counted>) -> Result<(), lifecycle_core::BoxError> {
    CLAIMS.fetch_add(usize::from(command.action() == Action::Start), SeqCst);
    Ok(())
}

/// How many claims four hosts make for each job.
async fn claims_for_each<S: FullStore + Clone + 'static>(
    count: usize,
    open: impl Fn() -> S,
) -> f64 {
    CLAIMS.store(0, SeqCst);
    let jobs = Tracker::new(open());
    let ids: Vec<_> = (0..count).map(|n| n.to_string()).collect();
    let _ = jobs.update_or_create_many(&ids, |_| Counted, |_, _| Ok(()), "api").await;
    let hosts = [(); 4].map(|()| {
        let mut registry = Registry::new();
        registry.add(&Tracker::<Counted, _>::new(open())).unwrap().work(async |_| Ok(()));
        Host::start(registry, Duration::from_secs(1))
    });
    let open = Search::oldest().open();
    eventually(async || jobs.search(&open, None, 1).await.unwrap().operations().is_empty()).await;
    for host in hosts {
        assert_eq!(host.stop().await, [""; 0]);
    }
    CLAIMS.load(SeqCst) as f64 / count as f64
}

/// A store that cannot reserve, and whose commits take long enough for hosts to meet.
#[derive(Clone, Default)]
struct Distant(MemoryStore);

impl_store!(Distant);

impl Wrapper for Distant {
    fn inner(&self) -> &dyn FullStore {
        &self.0
    }

    fn commit(&self, commits: Vec<Commit>) -> StoreFuture<'_, Vec<Committed>> {
        Box::pin(async {
            tokio::time::sleep(Duration::from_millis(5)).await;
            self.0.commit(commits).await
        })
    }
}

#[tokio::test]
async fn hosts_seldom_race_for_the_same_jobs() {
    let (folder, distant) = (tempfile::tempdir().unwrap(), Distant::default());
    let options = SqliteOptions::new().synchronous(Synchronous::Normal);
    let on_sqlite =
        claims_for_each(400, || options.clone().open(folder.path().join("jobs.db")).unwrap());
    let claims = [on_sqlite.await, claims_for_each(2000, || distant.clone()).await];
    // Some races are left: a host on a busy machine may not wait for its turn, or may land beside another.
    assert!(claims.iter().all(|it| *it < 1.5), "{claims:?}");
}

#[test]
fn it_needs_no_runtime() {
    let (tasks, mut registry) = (Tracker::<Task, _>::new(MemoryStore::new()), Registry::new());
    registry
        .add(&tasks)
        .unwrap()
        .work(async |work| Ok(work.effect(&PAY, &(), async |_| Ok(3)).await?));
    block_on(create_tasks(&tasks, 25));
    quiet_pass(&registry);
    assert_eq!(block_on(count(&tasks, State::Completed)), 25);
}
