//! The feature `testing`, used as an application's tests would use it.

mod failures;
mod faults;
mod handled;
mod restarts;
mod stores;
mod time;

use std::{
    fmt::Debug,
    sync::{
        Arc, Mutex,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use lifecycle_core::{
    BoxError, Clock, EffectOutcome, Lifecycle, MemoryStore, Registry, Timestamp, Tracker,
    store::{FullStore, StoreFuture},
    testing::{Failure, Host, START, World},
    types::Duties,
};
use serde::{Deserialize, Serialize};

use crate::wrapper::{Access, Wrapper, impl_store};

const ID: &str = "task-1";
const HOUR: Duration = Duration::from_hours(1);
const DAY: Duration = Duration::from_hours(24);

/// It has no settings.
#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "task")]
struct Task;

/// The outside world: the calls that it has had, each with the time since the start.
#[derive(Clone, Default)]
struct Calls(Arc<Mutex<Vec<(&'static str, Duration)>>>);

impl Calls {
    /// Says how many of this name it has now had.
    fn make(&self, name: &'static str) -> usize {
        self.0.lock().unwrap().push((name, Timestamp::now().since(START)));
        self.seconds(name).len()
    }

    fn names(&self) -> Vec<&'static str> {
        self.0.lock().unwrap().iter().map(|(name, _)| *name).collect()
    }

    fn seconds(&self, name: &str) -> Vec<u64> {
        let calls = self.0.lock().unwrap();
        calls.iter().filter(|call| call.0 == name).map(|(_, time)| time.as_secs()).collect()
    }

    fn look_up(&self, name: &str) -> EffectOutcome<()> {
        match self.names().contains(&name) {
            true => EffectOutcome::Succeeded(()),
            false => EffectOutcome::Failed,
        }
    }
}

/// A store that counts its calls.
#[derive(Clone)]
struct Counted(MemoryStore, Arc<AtomicUsize>);
impl_store!(Counted);

impl Wrapper for Counted {
    fn inner(&self) -> &dyn FullStore {
        &self.0
    }

    fn around<'a, T: Send + 'a>(
        &'a self,
        _: Access,
        call: impl FnOnce() -> StoreFuture<'a, T> + Send + 'a,
    ) -> StoreFuture<'a, T> {
        self.1.fetch_add(1, Relaxed);
        call()
    }
}

/// Starts an application of one job type, and has it create `job`.
async fn start<'a, J: Lifecycle + 'a>(
    world: &World,
    job: J,
    calls: &'a Calls,
    choose: impl Fn(Duties<'_, J, MemoryStore>, Calls) + 'a,
) -> Result<Host<'a, Tracker<J, MemoryStore>>, BoxError> {
    let store = MemoryStore::new();
    let application = async move || {
        let (jobs, mut registry) = (Tracker::new(store.clone()), Registry::new());
        choose(registry.add(&jobs)?, calls.clone());
        Ok((jobs, registry))
    };
    let mut host = world.start(application).await?;
    assert_eq!(host.app().now(), world.clock().now());
    host.request(async |jobs| Ok(jobs.create(ID, &job, "api").await?)).await?;
    Ok(host)
}

#[track_caller]
fn assert_fails(tested: Result<impl Debug, Failure>, phrases: &[&str]) -> Failure {
    let failure = tested.unwrap_err();
    let (story, seed) = (failure.to_string(), format!("LIFECYCLE_SEED={} ", failure.seed()));
    for phrase in phrases.iter().chain([&&*seed]) {
        assert!(story.contains(phrase), "no {phrase:?} in: {story}");
    }
    assert!(story.contains("\nTimeline\n") || story.contains("Nothing was written"), "{story}");
    failure
}
