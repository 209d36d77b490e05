//! How soon a watcher hears of another host's commit, and what idle watchers ask of the store.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU32, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use lifecycle_core::{
    Tracker,
    store::{FullStore, StoreFuture},
};
use tokio::time::sleep;

use crate::wrapper::{Access, Wrapper, impl_store};
use crate::{
    database::{AnyStore, Database, on_both},
    measure::{Result, Row, Target, Unit},
    workload::{Export, WORKER, id, seed, toggle},
};

const SECOND: Duration = Duration::from_secs(1);

/// The mean delays of a watcher and of a poller, over commits that are spread across the second.
async fn delays(writer: AnyStore, reader: AnyStore) -> Result<[f64; 2]> {
    const COMMITS: u32 = 13;
    let (writer, reader) = (Tracker::new(writer), Tracker::<Export, _>::new(reader));
    seed(&writer, 0..1).await?;
    let (mut watch, mut totals) = (reader.watch(&id(0), None), [0.0; 2]);
    watch.next_update().await?;
    for commit in 0..COMMITS {
        let (reader, before) = (reader.clone(), reader.get(&id(0)).await?.entry_count());
        let watcher =
            tokio::spawn(async move { watch.next_update().await.map(|_| (Instant::now(), watch)) });
        let poller = tokio::spawn(async move {
            while reader.get(&id(0)).await?.entry_count() == before {
                sleep(SECOND).await;
            }
            Result::Ok(Instant::now())
        });
        sleep(SECOND * (2 * commit + 1) / (2 * COMMITS)).await;
        writer.update(&id(0), |op| toggle(op, WORKER)).await?;
        let (committed, watched) = (Instant::now(), watcher.await??);
        watch = watched.1;
        for (total, heard) in totals.iter_mut().zip([watched.0, poller.await??]) {
            *total += (heard - committed).as_nanos() as f64 / f64::from(COMMITS);
        }
    }
    Ok(totals)
}

/// Counts the reads of another store.
struct Counted {
    inner: AnyStore,
    reads: AtomicU32,
}

impl_store!(Counted);

impl Wrapper for Counted {
    fn inner(&self) -> &dyn FullStore {
        &self.inner
    }

    fn around<'a, T: Send + 'a>(
        &'a self,
        access: Access,
        call: impl FnOnce() -> StoreFuture<'a, T> + Send + 'a,
    ) -> StoreFuture<'a, T> {
        self.reads.fetch_add(u32::from(access == Access::Read), Relaxed);
        call()
    }
}

/// How many queries this many watchers, each of its own operation, make in three idle seconds.
async fn idle_queries(inner: AnyStore, watchers: usize) -> Result<f64> {
    let store = Arc::new(Counted { inner, reads: 0.into() });
    let (exports, mut watches) = (Tracker::new(store.clone()), Vec::new());
    seed(&exports, 0..watchers).await?;
    for index in 0..watchers {
        watches.push(exports.watch(&id(index), None));
        watches[index].next_update().await?;
    }
    store.reads.store(0, Relaxed);
    let mut waiting = tokio::task::JoinSet::new();
    for mut watch in watches {
        waiting.spawn(async move { watch.next_update().await.map(drop) });
    }
    sleep(3 * SECOND).await;
    if waiting.try_join_next().is_some() {
        return Err("an idle watcher was woken".into());
    }
    Ok(store.reads.load(Relaxed).into())
}

fn rows(database: &Database<'_>) -> Result<Vec<Row>> {
    let (runtime, hosts) = (database.runtime, database.hosts(2)?);
    let [watcher, poller] = runtime.block_on(delays(hosts[0].clone(), hosts[1].clone()))?;
    let idle = |watchers| runtime.block_on(idle_queries(database.empty()?, watchers));
    let (heard, polled) = ("from a commit to another host's watcher", "polling once a second");
    let queries = "queries by 1,000 idle watchers";
    Ok(vec![
        Row::new(heard, Unit::Nanos, watcher, (polled, poller), Target::AtMost(0.2)),
        Row::new(queries, Unit::Count, idle(1000)?, ("by one", idle(1)?), Target::AtMost(4.0))
            .guard(),
    ])
}

pub fn run() -> Result<Vec<Row>> {
    on_both(rows)
}
