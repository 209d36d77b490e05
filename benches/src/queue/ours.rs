//! A registry on each host.

use std::{
    ops::Range,
    sync::{
        OnceLock,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use lifecycle_core::{
    Action, BoxError, Command, Lifecycle, Registry, Search, Standard, State, Tracker,
};
use serde::{Deserialize, Serialize};

use super::contender::{Contender, Workers, note_start};
use crate::{
    database::AnyStore,
    measure::Result,
    workload::{WORKER, fill, id},
};

/// The same as graphile_worker's default.
const POLL: Duration = Duration::from_secs(1);

static CLAIMS: AtomicUsize = AtomicUsize::new(0);

/// Its guard is asked about each claim before that is written, whether it then wins or loses.
#[derive(Default, Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "chore", guard = count_claim)]
pub struct CountedChore;

fn count_claim(command: &Command<CountedChore>) -> std::result::Result<(), BoxError> {
    CLAIMS.fetch_add(usize::from(command.action() == Action::Start), Relaxed);
    Ok(())
}

impl CountedChore {
    pub fn take_claims() -> usize {
        CLAIMS.swap(0, Relaxed)
    }
}

pub struct Ours<J: Lifecycle> {
    hosts: Vec<Tracker<J, AnyStore>>,
    concurrency: usize,
}

impl<J: Standard + Default> Ours<J> {
    pub fn new(stores: Vec<AnyStore>, concurrency: usize) -> Self {
        Self { hosts: stores.into_iter().map(Tracker::new).collect(), concurrency }
    }

    pub async fn add_one(&self, index: usize) -> Result<()> {
        Ok(self.hosts[0].create(&id(index), &J::default(), "api").await.map(drop)?)
    }

    pub async fn add(&self, indexes: Range<usize>) -> Result<()> {
        self.add_all(indexes.map(id).collect()).await
    }

    /// Quicker, for jobs that will not be reached.
    pub async fn add_in_order_of_id(&self, indexes: Range<usize>) -> Result<()> {
        let mut ids: Vec<String> = indexes.map(id).collect();
        ids.sort_unstable();
        self.add_all(ids).await
    }

    async fn add_all(&self, ids: Vec<String>) -> Result<()> {
        // A tracker of its own, so that no host starts with the jobs in its cache.
        let api = Tracker::<J, _>::new(self.hosts[0].store().clone());
        fill(ids.len(), |part| {
            api.update_or_create_many(&ids[part], |_| J::default(), |_, _| Ok(()), "api")
        })
        .await
    }
}

impl<J: Standard<Output = ()> + Send + Sync + 'static> Contender for Ours<J> {
    fn start(&self, workers: &mut Workers) {
        for tracker in &self.hosts {
            let (tracker, concurrency) = (tracker.clone(), self.concurrency);
            let stopping = workers.stopping();
            workers.spawn(async move {
                let (mut registry, failure) = (Registry::new(), OnceLock::new());
                registry.add(&tracker)?.concurrency(concurrency).work(async |_| {
                    note_start();
                    Ok(())
                });
                registry.run(WORKER, POLL, stopping, |error| _ = failure.set(error)).await;
                failure.into_inner().map_or(Ok(()), |error| Err(error.into()))
            });
        }
    }

    async fn finished(&self) -> Result<usize> {
        let completed = Search::oldest().state(State::Completed);
        Ok(self.hosts[0].count_by_state(&completed).await?.total() as usize)
    }
}
