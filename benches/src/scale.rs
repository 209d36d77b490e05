//! What a call costs in a store ten times the size, and in a history a thousand times the length.

use std::{fs::File, io, time::Duration};

use lifecycle_core::{Pause, PauseReason, Search, State, Tracker, store::Query};
use lifecycle_sqlite::SqliteStore;
use tokio::runtime::Runtime;

use crate::{
    allocator,
    measure::{Result, Row, Target, Unit, medians, nanos_each},
    postgres,
    workload::{BATCH, Export, WORKER, export, id, runtime, seed, toggle},
};

const LARGE: usize = 1_000_000;
const SMALL: usize = 100_000;
const SIZES: Sizes =
    Sizes { large: LARGE, small: SMALL, large_name: "a million", small_name: "ours at 100,000" };
const WITHIN_TWICE: Target = Target::AtMost(2.0);

/// How many operations two stores hold, and what the rows call them.
pub struct Sizes {
    pub large: usize,
    pub small: usize,
    pub large_name: &'static str,
    pub small_name: &'static str,
}

/// A store of each size.
pub struct Pair<'a, S> {
    pub name: &'static str,
    pub runtime: &'a Runtime,
    pub sizes: Sizes,
    pub large: Tracker<Export, S>,
    pub small: Tracker<Export, S>,
}

impl<S: Query> Pair<'_, S> {
    fn time(&self, calls: usize, call: impl AsyncFn() -> Result<()>) -> Result<f64> {
        nanos_each(calls, || {
            self.runtime.block_on(async {
                for _ in 0..calls {
                    call().await?;
                }
                Ok(())
            })
        })
    }

    fn row(&self, work: &str, [large, small]: [f64; 2]) -> Row {
        Row::new(
            format!("{}, {}: {work}", self.name, self.sizes.large_name),
            Unit::Nanos,
            large,
            (self.sizes.small_name, small),
            WITHIN_TWICE,
        )
        .guard()
    }

    /// Times a call that is given a random id.
    fn compare(
        &self,
        work: &str,
        calls: usize,
        call: impl AsyncFn(&Tracker<Export, S>, &str) -> Result<()>,
    ) -> Result<Row> {
        let time = |tracker, size| {
            self.time(calls, async || call(tracker, &id(fastrand::usize(..size))).await)
        };
        Ok(self.row(
            work,
            medians(
                11,
                [&mut || time(&self.large, self.sizes.large), &mut || {
                    time(&self.small, self.sizes.small)
                }],
            )?,
        ))
    }

    pub fn sweep(&self) -> Result<Row> {
        let time = |tracker: &Tracker<Export, S>, size| {
            let ids: Vec<_> = (fastrand::usize(..size - 100)..).take(100).map(id).collect();
            let pause = Pause::new(PauseReason::ScheduledDelay).timeout(Duration::ZERO);
            let paused = self
                .runtime
                .block_on(tracker.update_many(&ids, |_, op| op.pause(pause.clone(), WORKER)));
            self.time(1, async || {
                let swept = tracker.sweep("sweeper").await?.written().len();
                if swept == paused.written().len() && swept == 100 {
                    Ok(())
                } else {
                    Err("the sweep missed some".into())
                }
            })
        };
        Ok(self.row(
            "sweep 100 due",
            medians(
                11,
                [&mut || time(&self.large, self.sizes.large), &mut || {
                    time(&self.small, self.sizes.small)
                }],
            )?,
        ))
    }

    pub fn long_history(&self) -> Result<Row> {
        let tracker = &self.small;
        let grown = |id: &str, entries: usize| -> Result<()> {
            self.runtime.block_on(tracker.create(id, &export(), "api"))?;
            for _ in 0..entries.div_ceil(BATCH) {
                let grow = tracker.update(id, |op| {
                    (0..entries.min(BATCH)).try_for_each(|_| toggle(op, WORKER).map(drop))
                });
                self.runtime.block_on(grow)?;
            }
            Ok(())
        };
        grown("long", 100_000)?;
        let time = |id: &str| {
            self.time(50, async || {
                Ok(tracker.update(id, |op| toggle(op, WORKER)).await.map(drop)?)
            })
        };
        let mut short = || {
            let id = format!("short-{}", fastrand::u64(..));
            grown(&id, 100)?;
            time(&id)
        };
        let [long, short] = medians(21, [&mut || time("long"), &mut short])?;
        let work = format!("{}: update at entry 100,000", self.name);
        Ok(Row::new(work, Unit::Nanos, long, ("ours at entry 100", short), Target::AtMost(1.2))
            .guard())
    }

    fn health(&self) -> Result<Row> {
        let peak = |tracker: &Tracker<Export, S>| {
            let (health, usage) = allocator::watch(|| self.runtime.block_on(tracker.health()));
            health.map(|_| usage.peak_bytes as f64)
        };
        Ok(Row {
            unit: Unit::Bytes,
            ..self.row("health report's peak heap", [peak(&self.large)?, peak(&self.small)?])
        })
    }

    /// Gives a tenth of the operations one of 100 tenants, and has half of those wait for a person
    /// and half for a worker.
    pub fn searches(&self) -> Result<Vec<Row>> {
        for (tracker, size) in [(&self.large, self.sizes.large), (&self.small, self.sizes.small)] {
            let mut ids: Vec<_> = (0..size / 10).map(id).collect();
            ids.sort_unstable();
            for ids in ids.chunks(5 * BATCH) {
                let batch = tracker.update_many(ids, |n, op| {
                    op.link("tenant", (n % 100).to_string(), "api")?;
                    match op.state() {
                        State::Running if n % 2 == 0 => {
                            op.pause(Pause::approval(), WORKER).map(drop)
                        }
                        State::Running => op.retry(WORKER).map(drop),
                        _ => Ok(()),
                    }
                });
                let results = self.runtime.block_on(batch).into_results();
                results.into_iter().try_for_each(|result| result.map(drop))?;
            }
        }
        let find = |work, search: fn() -> Search, limit| {
            self.compare(work, 50, async |tracker, _| {
                let found = tracker.search(&search(), None, limit).await?.operations().len();
                if found == limit { Ok(()) } else { Err("too few were found".into()) }
            })
        };
        let of_tenant = || Search::newest().reference("tenant", fastrand::u8(..100).to_string());
        let for_person = || Search::oldest().paused_for(PauseReason::HumanInput);
        Ok(vec![
            find("a tenant's 20 newest", of_tenant, 20)?,
            find("20 that wait for a person", for_person, 20)?,
            find("the next ready job", Search::ready, 1)?,
        ])
    }

    fn rows(&self) -> Result<Vec<Row>> {
        let running = Search::newest().state(State::Running);
        let update = self.compare("update", 200, async |tracker, id| {
            Ok(tracker.update(id, |op| toggle(op, WORKER)).await.map(drop)?)
        })?;
        let mut rows = vec![
            self.compare("get", 1000, async |tracker, id| Ok(tracker.get(id).await.map(drop)?))?,
            Row { is_headline: true, ..update },
            self.compare("a page of 100", 50, async |tracker, _| {
                Ok(tracker.search(&running, None, 100).await.map(drop)?)
            })?,
            self.sweep()?,
            self.long_history()?,
        ];
        rows.extend(self.searches()?);
        Ok(rows)
    }
}

pub fn run() -> Result<Vec<Row>> {
    let (runtime, folder) = (&runtime()?, tempfile::tempdir()?);
    let path = |size: usize| folder.path().join(format!("{size}.db"));
    for size in [LARGE, SMALL] {
        runtime.block_on(seed(&Tracker::new(SqliteStore::open(path(size))?), 0..size))?;
    }
    // Read through first, so that the system has both in its cache and the disk is not what is timed.
    let warmed = |size| -> Result<_> {
        io::copy(&mut File::open(path(size))?, &mut io::sink())?;
        Ok(Tracker::new(SqliteStore::open(path(size))?))
    };
    let sqlite = Pair {
        name: "SQLite",
        runtime,
        sizes: SIZES,
        large: warmed(LARGE)?,
        small: warmed(SMALL)?,
    };
    let mut rows = sqlite.rows()?;
    rows.push(sqlite.health()?);

    let seeded = |size| runtime.block_on(postgres::seeded(size));
    rows.extend(
        Pair {
            name: "PostgreSQL",
            runtime,
            sizes: SIZES,
            large: seeded(LARGE)?,
            small: seeded(SMALL)?,
        }
        .rows()?,
    );
    Ok(rows)
}
