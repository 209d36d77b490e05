//! Jobs that cannot be read, functions that panic or hang, bad settings, and a store that fails.

use std::{
    future::pending,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
    time::Duration,
};

use lifecycle_core::{
    BoxError, Command, Lifecycle, MemoryStore, Parent, Registry, State, Tracker, block_on,
};
use serde::{Deserialize, Serialize};

use super::{Host, NEVER, Task, create_tasks, eventually, on_test_clock, pass, quiet_pass, stores};
use crate::rig::{Flaky, Job, secs};

#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "task", output = u32, version = 2)]
struct NewerTask(String);

#[tokio::test]
async fn jobs_of_a_newer_version_hold_up_nothing_and_are_told_of_once() {
    for (store, _folder) in stores() {
        let (newer, tasks) = (Tracker::new(store.clone()), Tracker::<Task, _>::new(store));
        for n in 0..20 {
            newer.create(&format!("newer-{n}"), &NewerTask("x".into()), "api").await.unwrap();
        }
        create_tasks(&tasks, 100).await;
        let mut registry = Registry::new();
        registry.add(&tasks).unwrap().work(async |_| Ok(0));
        let host = Host::start(registry, Duration::from_millis(1));
        eventually(async || tasks.health().await.unwrap().count(State::Completed) == 100).await;
        assert_eq!(tasks.health().await.unwrap().unreadable().total(), 20);

        let mut registry = Registry::new();
        registry.add(&newer).unwrap().work(async |_| Ok(0));
        registry.run_once("newer", |error| panic!("{error}")).await;
        assert_eq!(newer.get("newer-7").await.unwrap().state(), State::Completed);
        let errors = host.stop().await;
        assert_eq!(errors.len(), 20, "{errors:?}");
        assert!(errors[0].starts_with("cannot work task \"newer-"), "{errors:?}");
    }
}

#[tokio::test]
async fn a_panic_and_a_hang_are_told_of_and_stop_nothing_else() {
    let (jobs, clock) = on_test_clock::<Job>(Arc::new(MemoryStore::new()));
    let mut registry = Registry::new();
    registry.add(&jobs).unwrap().work(async |work| match work.operation().id() {
        "panics" => panic!("no such\nrow"),
        "hangs" => pending().await,
        _ => Ok("done".into()),
    });
    let host = Host::start(registry, NEVER);
    for id in ["panics", "hangs", "works"] {
        jobs.create(id, &Job, "api").await.unwrap();
    }
    host.hears(r#"job "panics": its function panicked: "no such\nrow""#).await;
    eventually(async || jobs.get("works").await.unwrap().state() == State::Completed).await;
    eventually(async || {
        clock.advance(secs(60));
        jobs.get("hangs").await.unwrap().attempt() > 1
    })
    .await;
    host.hears(r#"job "hangs": its function outlasted"#).await;
    host.task.abort();
}

#[test]
fn a_hook_that_panics_loses_no_claim() {
    let (tasks, _) = on_test_clock::<Task>(Arc::new(MemoryStore::new()));
    let tasks = tasks.with_hook(|op, _| assert_ne!(op.state(), State::Running));
    block_on(create_tasks(&tasks, 3));
    let mut registry = Registry::new();
    registry.add(&tasks).unwrap().work(async |_| Ok(0));
    assert!(pass(&registry)[0].contains("panicked"));
    assert_eq!(block_on(tasks.health()).unwrap().count(State::Completed), 3);
}

#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "touchy", guard = panic_at_the_first)]
struct Touchy(u32);

fn panic_at_the_first(command: &Command<'_, Touchy>) -> Result<(), BoxError> {
    assert_ne!(command.job()?.0, 0);
    Ok(())
}

#[test]
fn a_guard_that_panics_holds_up_no_other_job() {
    let ((jobs, _), mut registry) = (on_test_clock(Arc::new(MemoryStore::new())), Registry::new());
    (0..5).for_each(|n| drop(block_on(jobs.create(&n.to_string(), &Touchy(n), "api")).unwrap()));
    registry.add(&jobs).unwrap().work(async |_| Ok(()));
    assert!(
        pass(&registry).concat().starts_with(r#"cannot work touchy "0": the application panicked"#)
    );
    assert_eq!(block_on(jobs.health()).unwrap().count(State::Completed), 4);
}

#[test]
fn the_children_of_a_damaged_parent_hold_up_nothing() {
    let [.., (store, folder)] = stores();
    let ((tasks, _), mut registry) = (on_test_clock(store), Registry::new());
    registry.add(&tasks).unwrap().work(async |_| Ok(0));
    block_on(tasks.create("parent", &Task(0), "api")).unwrap();
    let children: Vec<_> = (0..30).map(|n| (format!("child-{n}"), Task(n))).collect();
    block_on(tasks.create_children(&Parent::new::<Task>("parent"), children, "api")).unwrap();
    block_on(create_tasks(&tasks, 5));
    let file = rusqlite::Connection::open(folder.as_ref().unwrap().path().join("jobs.db")).unwrap();
    file.execute("UPDATE lifecycle_operations SET head = x'00' WHERE id = 'parent'", []).unwrap();
    assert_eq!(pass(&registry).len(), 31);
    assert_eq!(block_on(tasks.health()).unwrap().count(State::Completed), 5);
}

#[test]
fn bad_settings_are_refused_with_their_cause() {
    let (tasks, _) = on_test_clock::<Task>(Arc::new(MemoryStore::new()));
    block_on(create_tasks(&tasks, 1));
    let (mut none, mut twice) = (Registry::new(), Registry::new());
    none.add(&tasks).unwrap().work(async |_| Ok(0)).concurrency(0);
    twice.add(&tasks).unwrap().work(async |_| Ok(0)).work(async |_| Ok(1)).concurrency(2);
    assert!(pass(&none).concat().contains("its concurrency is 0"));
    assert!(pass(&twice).concat().contains("`work` was given twice"));
    assert_eq!(block_on(tasks.get("task-000")).unwrap().state(), State::Accepted);

    let mut boundless = Registry::new();
    boundless.add(&tasks).unwrap().work(async |_| Ok(0)).concurrency(usize::MAX);
    quiet_pass(&boundless);
    assert_eq!(block_on(tasks.get("task-000")).unwrap().state(), State::Completed);
}

#[tokio::test]
async fn each_job_runs_once_through_an_outage_and_a_lost_answer() {
    for (refusals, loses_answer) in [(25, false), (0, true)] {
        let (store, runs) = (Flaky::default(), Arc::new(AtomicUsize::new(0)));
        let (tasks, mut registry) = (Tracker::<Task, _>::new(store.clone()), Registry::new());
        create_tasks(&tasks, 20).await;
        let counted = runs.clone();
        registry.add(&tasks).unwrap().work(async move |_| Ok(counted.fetch_add(1, SeqCst) as u32));
        store.plan().refusals = refusals;
        store.plan().loses_answer = loses_answer;
        let host = Host::start(registry, Duration::from_millis(5));
        eventually(async || tasks.health().await.unwrap().count(State::Completed) == 20).await;
        assert_eq!(runs.load(SeqCst), 20);
        assert_ne!(host.stop().await, [""; 0]);
    }
}
