//! A registry that works the jobs, and recovers them.

mod later;
mod recovery;
mod retain;
mod trouble;
mod working;

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use lifecycle_core::{
    Lifecycle, ManualClock, MemoryStore, Registry, Timestamp, Tracker, block_on, store::FullStore,
};
use lifecycle_sqlite::{SqliteOptions, Synchronous};
use serde::{Deserialize, Serialize};
use tempfile::TempDir;
use tokio::{sync::oneshot, task::JoinHandle};

use crate::sites::map::{Map, TIGHT};

/// A poll that no test waits for.
const NEVER: Duration = Duration::from_secs(60 * 60);
const SILENCE: Duration = Duration::from_secs(5 * 60);

/// It has no settings.
#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "task", output = u32)]
struct Task(u32);

type Any = Arc<dyn FullStore>;

/// A store in memory, one on an ordered database, and one on SQLite with the folder that holds it.
fn stores() -> [(Any, Option<TempDir>); 3] {
    let folder = tempfile::tempdir().unwrap();
    let sqlite =
        SqliteOptions::new().synchronous(Synchronous::Normal).open(folder.path().join("jobs.db"));
    let ordered = Map::new(TIGHT).store();
    [
        (Arc::new(MemoryStore::new()), None),
        (Arc::new(ordered), None),
        (Arc::new(sqlite.unwrap()), Some(folder)),
    ]
}

fn on_test_clock<J: Lifecycle>(store: Any) -> (Tracker<J, Any>, ManualClock) {
    let clock = ManualClock::new(Timestamp::from_unix_micros(1_800_000_000_000_000));
    (Tracker::new(store).with_clock(clock.clone()), clock)
}

/// Makes one pass, and gives what `on_error` was told.
fn pass(registry: &Registry) -> Vec<String> {
    let errors = Mutex::new(Vec::new());
    block_on(registry.run_once("host", |error| errors.lock().unwrap().push(error.to_string())));
    errors.into_inner().unwrap()
}

#[track_caller]
fn quiet_pass(registry: &Registry) {
    assert_eq!(pass(registry), [""; 0]);
}

async fn create_tasks(tasks: &Tracker<Task, impl FullStore>, count: u32) {
    let ids: Vec<_> = (0..count).map(|n| format!("task-{n:03}")).collect();
    let created = tasks.update_or_create_many(&ids, |n| Task(n as u32), |_, _| Ok(()), "api").await;
    assert!(created.results().iter().all(Result::is_ok));
}

async fn eventually(mut holds: impl AsyncFnMut() -> bool) {
    let polling = async {
        while !holds().await {
            tokio::time::sleep(Duration::from_millis(2)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(120), polling).await.expect("it never happened");
}

/// A registry that runs in a task.
struct Host {
    errors: Arc<Mutex<Vec<String>>>,
    stop: oneshot::Sender<()>,
    task: JoinHandle<()>,
}

impl Host {
    fn start(registry: Registry, every: Duration) -> Self {
        let (errors, (stop, stopped)) = (Arc::<Mutex<Vec<_>>>::default(), oneshot::channel());
        let told = errors.clone();
        let on_error =
            move |error: lifecycle_core::Error| told.lock().unwrap().push(error.to_string());
        let task =
            tokio::spawn(async move { registry.run("host", every, stopped, on_error).await });
        Self { errors, stop, task }
    }

    async fn hears(&self, words: &str) {
        eventually(async || self.errors.lock().unwrap().iter().any(|it| it.contains(words))).await;
    }

    /// Gives what `on_error` was told.
    async fn stop(self) -> Vec<String> {
        drop(self.stop);
        self.task.await.unwrap();
        self.errors.lock().unwrap().clone()
    }
}
