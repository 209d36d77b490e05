//! What waiting work costs a pass, and what watchers and a tolerant join cost an ending.

use futures_util::{StreamExt, TryStreamExt, stream};
use lifecycle_core::{
    Delivery, Join, Lifecycle, ManualClock, Parent, Registry, Report, State, Timestamp, Tracker,
};
use tokio::task::JoinSet;

use crate::{
    database::{AnyStore, Database, on_both},
    measure::{Result, Row, Target, Unit, medians, nanos_each},
    workload::{BATCH, Export, WORKER, export, fill},
};

const PARENT: &str = "parent";

type Exports = Tracker<Export, AnyStore>;

#[derive(Lifecycle, serde::Serialize, serde::Deserialize)]
#[lifecycle(kind = "announced", outbox)]
struct Announced;

fn ids(prefix: &str, count: usize) -> Vec<String> {
    (0..count).map(|number| format!("{prefix}{number:06}")).collect()
}

/// A registry with this many parents that wait for a child, and messages that are backing off. Its
/// clock stands still.
async fn waiting(store: AnyStore, parents: usize, messages: usize) -> Result<Registry> {
    let clock = ManualClock::new(Timestamp::now());
    let exports: Exports = Tracker::new(store.clone()).with_clock(clock.clone());
    let announced = Tracker::<Announced, _>::new(store).with_clock(clock);

    let parents = ids(PARENT, parents);
    let join = Join::all_succeed().of(1);
    fill(parents.len(), |part| {
        exports.update_or_create_many(
            &parents[part],
            |_| export(),
            |_, op| op.join(join, "api"),
            "api",
        )
    })
    .await?;
    let add_child = async |id: &String| {
        exports
            .create_child(&Parent::new::<Export>(id), &format!("{id}/a"), &export(), "api")
            .await
            .map(drop)
    };
    stream::iter(&parents).map(add_child).buffer_unordered(8).try_collect::<()>().await?;

    // Each has a message that fails, and another behind it.
    let senders = ids("announced", messages / 2);
    fill(senders.len(), |part| {
        announced.update_or_create_many(
            &senders[part],
            |_| Announced,
            |_, op| op.cancel("api"),
            "api",
        )
    })
    .await?;

    let mut registry = Registry::new();
    registry.add(&exports)?;
    registry.add(&announced)?.deliver(Delivery::new(), async |_, _| Err("down".into()));
    for _ in 0..2 {
        registry.run_once("upkeep", drop).await;
    }
    if announced.backlog().await?.waiting() != messages as u64 {
        return Err("the messages are not all waiting".into());
    }
    Ok(registry)
}

fn an_idle_pass(database: &Database<'_>) -> Result<Row> {
    const PASSES: usize = 100;
    let runtime = database.runtime;
    let full = runtime.block_on(waiting(database.empty()?, 20_000, 50_000))?;
    let empty = runtime.block_on(waiting(database.empty()?, 0, 0))?;
    database.settle()?;
    let time = |registry: &Registry| {
        nanos_each(PASSES, || {
            for _ in 0..PASSES {
                runtime.block_on(registry.run_once("upkeep", |error| panic!("{error}")));
            }
            Ok(())
        })
    };
    let [full, empty] = medians(11, [&mut || time(&full), &mut || time(&empty)])?;
    let work = "an idle pass, with much waiting";
    Ok(Row::new(work, Unit::Nanos, full, ("with none", empty), Target::AtMost(2.0)))
}

fn family(database: &Database<'_>, join: Join, children: &[String]) -> Result<Exports> {
    let exports = Tracker::new(database.empty()?);
    database.runtime.block_on(async {
        exports.create(PARENT, &export(), "api").await?;
        exports.update(PARENT, |op| op.join(join.of(children.len() as u64), "api")).await?;
        for ids in children.chunks(5 * BATCH) {
            let jobs = ids.iter().map(|id| (id, export()));
            exports.create_children(&Parent::new::<Export>(PARENT), jobs, "api").await?;
        }
        Result::Ok(())
    })?;
    Ok(exports)
}

/// Ends these one at a time, and gives the nanoseconds for each.
fn end(
    database: &Database<'_>,
    exports: &Exports,
    ids: Option<&[String]>,
    state: State,
) -> Result<f64> {
    let ids = ids.ok_or("no children are left")?;
    nanos_each(ids.len(), || {
        for id in ids {
            database.runtime.block_on(exports.observe(id, Report::new(state, WORKER)))?;
        }
        Ok(())
    })
}

fn under_watchers(database: &Database<'_>) -> Result<Row> {
    const EACH: usize = 400;
    let children = ids("child", 22_000);
    let exports = &family(database, Join::all_succeed(), &children)?;
    let (first, second) = children.split_at(children.len() / 2);
    let (mut first, mut second) = (first.chunks(EACH), second.chunks(EACH));
    let mut watched = || {
        let mut watchers = JoinSet::new();
        for _ in 0..10 {
            let mut watch = exports.watch(PARENT, None);
            database.runtime.block_on(watch.next_update())?;
            watchers.spawn_on(watch.count(), database.runtime.handle());
        }
        let nanos = end(database, exports, first.next(), State::Completed);
        database.runtime.block_on(watchers.shutdown());
        nanos
    };
    let mut alone = || end(database, exports, second.next(), State::Completed);
    let [watched, alone] = medians(5, [&mut watched, &mut alone])?;
    let work = "ending a child of 22,000, under 10 watchers";
    Ok(Row::new(work, Unit::Nanos, watched, ("under none", alone), Target::AtMost(2.0)))
}

fn under_a_tolerant_join(database: &Database<'_>) -> Result<Row> {
    // Enough for a sample to include the counts that are still made.
    const EACH: usize = 600;
    let children = ids("child", 42_000);
    let exports = &family(database, Join::at_most_failing(40_000), &children)?;
    let (failed, rest) = children.split_at(10_000);
    let fail = |_, op: &mut lifecycle_core::Snapshot<Export>| {
        op.observe(Report::new(State::Failed, WORKER))
    };
    database
        .runtime
        .block_on(fill(failed.len(), |part| exports.update_many(&failed[part], fail)))?;
    let (first, second) = rest.split_at(rest.len() / 2);
    let (mut first, mut second) = (first.chunks(EACH), second.chunks(EACH));
    let mut failing = || end(database, exports, first.next(), State::Failed);
    let mut succeeding = || end(database, exports, second.next(), State::Completed);
    let [failing, succeeding] = medians(3, [&mut failing, &mut succeeding])?;
    let work = "failing a child under at_most_failing(40000)";
    Ok(Row::new(work, Unit::Nanos, failing, ("one that succeeds", succeeding), Target::AtMost(2.0)))
}

pub fn run() -> Result<Vec<Row>> {
    on_both(|it| {
        Ok([an_idle_pass(it)?, under_watchers(it)?, under_a_tolerant_join(it)?]
            .map(Row::guard)
            .into())
    })
}
