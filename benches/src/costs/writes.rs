//! Writes beside large values and beside other writers, and a sweep of many.

use std::{
    cell::Cell,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use lifecycle_core::{Claim, Lifecycle, Pause, PauseReason, Tracker};
use serde::{Deserialize, Serialize};

use super::{AnyStore, Database};
use crate::{
    allocator,
    measure::{Result, Row, Target, Unit, medians, nanos_each},
    workload::{BATCH, Export, WORKER, export, id, in_parallel, toggle},
};

#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "agent", checkpoint = u32)]
struct Agent(String);

type Agents = Tracker<Agent, AnyStore>;

/// Random, so that no database can compress it.
fn text(bytes: usize) -> String {
    std::iter::repeat_with(fastrand::alphanumeric).take(bytes).collect()
}

impl Database<'_> {
    fn claimed(&self, agents: &Agents, bytes: usize) -> Result<Claim<Agent>> {
        let id = id(fastrand::usize(..));
        self.runtime.block_on(async {
            agents.create(&id, &Agent(text(bytes)), "api").await?;
            Ok(agents.claim(&id, WORKER).await?.into_value().claimed().ok_or("it is not free")?)
        })
    }

    pub(super) fn large_job(&self) -> Result<Row> {
        let agents = Tracker::new(self.empty()?);
        let (large, small) = (self.claimed(&agents, 2_000_000)?, self.claimed(&agents, 100)?);
        let time = |claim: &Claim<Agent>| {
            nanos_each(50, || {
                self.runtime.block_on(async {
                    for page in 0..50 {
                        claim.checkpoint(&agents, &page).await?;
                        claim.heartbeat(&agents).await?;
                    }
                    Ok(())
                })
            })
        };
        let [large, small] = medians(11, [&mut || time(&large), &mut || time(&small)])?;
        let (work, small) = ("checkpoint and heartbeat, 2 MB job", ("a job of 100 bytes", small));
        Ok(Row::new(work, Unit::Nanos, large, small, Target::AtMost(1.5)))
    }

    pub(super) fn many_tasks(&self) -> Result<Row> {
        const TASKS: usize = 64;
        const EACH: usize = 10;
        let (exports, tries) = (Tracker::new(self.empty()?), Arc::new(AtomicUsize::new(0)));
        self.runtime.block_on(exports.create("shared", &export(), "api"))?;
        self.runtime.block_on(in_parallel(TASKS, |_| {
            let (exports, tries) = (exports.clone(), tries.clone());
            async move {
                for _ in 0..EACH {
                    let write = exports.update("shared", |op| {
                        tries.fetch_add(1, Relaxed);
                        toggle(op, WORKER)
                    });
                    write.await?;
                }
                Ok(())
            }
        }))?;
        let (tries, writes) = (tries.load(Relaxed) as f64, ("writes", (TASKS * EACH) as f64));
        Ok(Row::new(
            "tries of 64 tasks at one job",
            Unit::Count,
            tries,
            writes,
            Target::AtMost(2.0),
        ))
    }

    pub(super) fn sweep(&self) -> Result<Row> {
        let peak = |due: usize| -> Result<f64> {
            let (exports, swept) = (Tracker::<Export, _>::new(self.empty()?), Cell::new(0));
            let wait = Pause::new(PauseReason::ScheduledDelay).timeout(Duration::ZERO);
            for ids in (0..due).map(id).collect::<Vec<_>>().chunks(5 * BATCH) {
                let pause =
                    |_, op: &mut lifecycle_core::Snapshot<Export>| op.pause(wait.clone(), WORKER);
                let batch = exports.update_or_create_many(ids, |_| export(), pause, "api");
                self.runtime
                    .block_on(batch)
                    .into_results()
                    .into_iter()
                    .try_for_each(|it| it.map(drop))?;
            }
            let (done, usage) = allocator::watch(|| {
                self.runtime.block_on(async {
                    let mut pass = exports.sweep_pass("sweeper");
                    while let Some(page) = pass.next_page().await? {
                        swept.set(swept.get() + page.written().len());
                    }
                    Result::Ok(())
                })
            });
            done?;
            if swept.get() == due {
                Ok(usage.peak_bytes as f64)
            } else {
                Err("the sweep missed some".into())
            }
        };
        let (work, fewer) = ("a sweep's peak heap, 100,000 due", ("10,000 due", peak(10_000)?));
        Ok(Row::new(work, Unit::Bytes, peak(100_000)?, fewer, Target::AtMost(1.2)))
    }
}
