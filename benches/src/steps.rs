//! Whether a step or an effect costs the same however many came before it.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use lifecycle_core::{
    Effect, Lifecycle, State, Stop, Tracker, Work,
    store::{Commit, Committed, FullStore, Store, StoreFuture, Write},
};
use serde::{Deserialize, Serialize};

use crate::{
    database::{AnyStore, Database, on_both},
    measure::{Result, Row, Target, Unit, nanos_each},
    workload::WORKER,
    wrapper::{Wrapper, impl_store},
};

const ID: &str = "agent-1";
const ROUNDS: usize = 3;

#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "agent")]
struct Agent;

/// A store that counts the bytes that are committed.
struct Weighed(AnyStore, AtomicUsize);

impl_store!(Weighed);

impl Wrapper for Weighed {
    fn inner(&self) -> &dyn FullStore {
        &self.0
    }

    fn commit(&self, commits: Vec<Commit>) -> StoreFuture<'_, Vec<Committed>> {
        self.1.fetch_add(commits.iter().filter_map(Commit::write).map(size).sum(), Relaxed);
        self.0.commit(commits)
    }
}

fn size(write: &Write) -> usize {
    let blobs = write.added_blobs().iter().map(|(_, bytes)| bytes.len());
    let log = write.log().iter().map(|row| row.bytes().len());
    write.head().len() + write.values().map_or(0, <[u8]>::len) + blobs.chain(log).sum::<usize>()
}

#[derive(Clone, Copy)]
enum Sort {
    Steps,
    Effects,
}

struct Cost {
    nanos: f64,
    bytes: f64,
}

async fn take(work: Work<'_, Agent, Weighed>, sort: Sort, results: &[String]) -> Stop<Agent> {
    for (number, result) in results.iter().enumerate() {
        let name = format!("call-{number}");
        let taken = match sort {
            Sort::Steps => work.step(&name, async || Ok(result.clone())).await,
            Sort::Effects => {
                work.effect(&Effect::named(name), &number, async |_| Ok(result.clone())).await
            }
        };
        if let Err(error) = taken {
            return error.into();
        }
    }
    Stop::release()
}

impl Database<'_> {
    fn cost_of(&self, sort: Sort, count: usize, bytes: usize) -> Result<Cost> {
        let agents = Tracker::new(Weighed(self.empty()?, AtomicUsize::new(0)));
        // Random, so that no database can compress them.
        let text = |_| std::iter::repeat_with(fastrand::alphanumeric).take(bytes).collect();
        let results: Vec<String> = (0..count).map(text).collect();
        self.runtime.block_on(agents.create(ID, &Agent, "api"))?;
        let run = || {
            let run = agents.run(ID, WORKER, async |work| Err(take(work, sort, &results).await));
            let reply = self.runtime.block_on(run);
            // A failure would be queued too, but for later.
            let is_released = reply.state() == Some(State::Queued)
                && reply.redeliver_after().is_some_and(|wait| wait.is_zero());
            if is_released { Ok(()) } else { Err(format!("the run failed: {reply:?}").into()) }
        };
        let nanos = nanos_each(1, run)?;
        let bytes = agents.store().1.load(Relaxed) as f64;
        Ok(Cost { nanos, bytes })
    }

    /// The medians for `count` and for ten times as many, which take turns.
    fn tenfold(&self, sort: Sort, count: usize, bytes: usize) -> Result<[Cost; 2]> {
        let mut samples = [Vec::new(), Vec::new()];
        for _ in 0..ROUNDS {
            samples[0].push(self.cost_of(sort, count, bytes)?);
            samples[1].push(self.cost_of(sort, 10 * count, bytes)?);
        }
        Ok(samples.map(|mut costs| {
            costs.sort_by(|a, b| a.nanos.total_cmp(&b.nanos));
            costs.swap_remove(ROUNDS / 2)
        }))
    }
}

pub fn run() -> Result<Vec<Row>> {
    on_both(|database| {
        let [steps, more_steps] = database.tenfold(Sort::Steps, 300, 4096)?;
        let [effects, more_effects] = database.tenfold(Sort::Effects, 400, 10_000)?;
        let time =
            |work, ours, baseline, target| Row::new(work, Unit::Nanos, ours, baseline, target);
        let in_proportion = Target::AtMost(12.0);
        Ok(vec![
            Row::new(
                "bytes written by 300 steps of 4 KB",
                Unit::Bytes,
                steps.bytes,
                ("5 MB", 5e6),
                Target::AtMost(1.0),
            )
            .guard(),
            time("3,000 steps of 4 KB", more_steps.nanos, ("300", steps.nanos), in_proportion),
            time(
                "4,000 effects of 10 KB",
                more_effects.nanos,
                ("400", effects.nanos),
                in_proportion,
            )
            .guard(),
        ])
    })
}
