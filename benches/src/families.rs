//! What a large family costs its children, and itself.

use lifecycle_core::{Join, Parent, State, Tracker};

use crate::{
    database::{AnyStore, Database, on_both},
    measure::{Result, Row, Target, Unit, medians, nanos_each},
    workload::{BATCH, Export, WORKER, export, id},
};

const LARGE: usize = 100_000;
const PARENT: &str = "parent";

type Exports = Tracker<Export, AnyStore>;

async fn fan_out(exports: &Exports, children: &[String]) -> Result<()> {
    exports.create(PARENT, &export(), "api").await?;
    exports
        .update(PARENT, |op| op.join(Join::all_succeed().of(children.len() as u64), "api"))
        .await?;
    for ids in children.chunks(BATCH) {
        let jobs = ids.iter().map(|id| (id, export()));
        exports.create_children(&Parent::new::<Export>(PARENT), jobs, "api").await?;
    }
    Ok(())
}

/// Starts each, creating it if need be, and completes it too if `ends`.
async fn work(exports: &Exports, ids: &[String], ends: bool) -> Result<()> {
    for ids in ids.chunks(BATCH) {
        let batch = exports.update_or_create_many(
            ids,
            |_| export(),
            |_, op| {
                op.start(WORKER)?;
                if ends { op.complete(String::new(), WORKER).map(drop) } else { Ok(()) }
            },
            "api",
        );
        batch.await.into_results().into_iter().try_for_each(|result| result.map(drop))?;
    }
    Ok(())
}

fn ending_a_child(database: &Database<'_>) -> Result<Row> {
    const EACH: usize = 150;
    let (exports, runtime) = (&Tracker::new(database.empty()?), database.runtime);
    let ids: Vec<_> = (0..2 * LARGE).map(id).collect();
    let (children, strangers) = ids.split_at(LARGE);
    runtime.block_on(fan_out(exports, children))?;
    let mut mixed = ids.clone();
    mixed.sort_unstable();
    runtime.block_on(work(exports, &mixed, false))?;
    let time = |ids: Option<&[String]>| {
        nanos_each(EACH, || {
            for id in ids.ok_or("none are left")? {
                runtime.block_on(exports.update(id, |op| op.complete(String::new(), WORKER)))?;
            }
            Ok(())
        })
    };
    let (mut children, mut strangers) = (children.chunks(EACH), strangers.chunks(EACH));
    let [child, stranger] =
        medians(21, [&mut || time(children.next()), &mut || time(strangers.next())])?;
    let work = "ending a child in a family of 100,000";
    Ok(Row::new(work, Unit::Nanos, child, ("one with no parent", stranger), Target::AtMost(1.5)))
}

fn a_whole_family(database: &Database<'_>) -> Result<Row> {
    let time = |size| {
        let exports = Tracker::new(database.empty()?);
        let children: Vec<_> = (0..size).map(|number| format!("{PARENT}/{number:06}")).collect();
        nanos_each(1, || {
            database.runtime.block_on(async {
                fan_out(&exports, &children).await?;
                work(&exports, &children, true).await?;
                let is_met = exports.get(PARENT).await?.state() == State::Completed;
                if is_met { Ok(()) } else { Err("the join was not met".into()) }
            })
        })
    };
    let [small] = medians(5, [&mut || time(LARGE / 10)])?;
    let work = "a whole family of 100,000";
    Ok(Row::new(work, Unit::Nanos, time(LARGE)?, ("of 10,000", small), Target::AtMost(12.0)))
}

pub fn run() -> Result<Vec<Row>> {
    on_both(|database| Ok(vec![ending_a_child(database)?.guard(), a_whole_family(database)?]))
}
