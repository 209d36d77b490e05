//! A family three deep whose jobs have no settings, and the people and the workers who deal with it.
//!
//! An id is a path, so "move/0/1" is a child of "move/0".

use lifecycle_core::{
    Error, Failure, Finding, Join, Lifecycle, Parent, Report, Snapshot, State, Stop, block_on,
    health::Obstacle,
};
use serde::{Deserialize, Serialize};

use crate::{
    host::Host,
    world::{Sabotage, World},
};

#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "project")]
pub struct Project;

#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "chore")]
pub struct Chore;

pub const ROOT: &str = "move";
pub const PROJECTS: [&str; 3] = [ROOT, "move/0", "move/0/0"];
pub const CHORES: [&str; 5] = ["move/1", "move/0/1", "move/0/0/0", OUTSOURCED, HOPELESS];
/// A provider does it, and sends reports.
const OUTSOURCED: &str = "move/0/0/1";
/// It has no parent, and fails every time.
pub const HOPELESS: &str = "hopeless";

pub fn all() -> Vec<&'static str> {
    [&PROJECTS[..], &CHORES].concat()
}

pub fn children(id: &str) -> Vec<&'static str> {
    let is_child = |it: &&str| it.rsplit_once('/').is_some_and(|(parent, _)| parent == id);
    all().into_iter().filter(is_child).collect()
}

pub async fn work(world: &World, host: &Host, id: &'static str) -> Result<(), Error> {
    if id == OUTSOURCED {
        return hear_from_provider(world, host).await;
    }
    if id == HOPELESS && world.sabotage == Some(Sabotage::WorkerForgetsToRetry) {
        return host.chores.update(id, |op| op.fail("it went wrong", "worker")).await.map(drop);
    }
    let reply = if PROJECTS.contains(&id) {
        host.projects.run(id, "planner", async |_| Err(plan(world, host, id).await?)).await
    } else {
        host.chores.run(id, "worker", async |_| chore(world, id).await).await
    };
    reply.error().cloned().map_or(Ok(()), Err)
}

/// Now and then it has a bug, and leaves out a child or their number.
async fn plan(world: &World, host: &Host, id: &'static str) -> Result<Stop<Project>, Error> {
    let children = children(id);
    create(host, id, &children[..children.len() - usize::from(world.strays(10))]).await?;
    let join = Join::all_succeed();
    let join = if id == ROOT { join } else { join.only_final_failures() };
    Ok(Stop::join(if world.strays(10) { join } else { join.of(children.len() as u64) }))
}

async fn create(host: &Host, parent: &str, children: &[&str]) -> Result<(), Error> {
    let parent = Parent::new::<Project>(parent);
    for id in children {
        match PROJECTS.contains(id) {
            true => _ = host.projects.create_child(&parent, id, &Project, "planner").await?,
            false => _ = host.chores.create_child(&parent, id, &Chore, "planner").await?,
        }
    }
    Ok(())
}

async fn chore(world: &World, id: &'static str) -> Result<(), Stop<Chore>> {
    if id == HOPELESS || world.strays(3) {
        return Err("it went wrong".into());
    }
    if world.strays(4) {
        return Err(Stop::fail(Failure::new("it cannot be done").permanent()));
    }
    if world.strays(4) {
        world.sleep(world.choose(&[20, 400])).await;
    }
    world.oracle.borrow_mut().note_chore_done(id);
    Ok(())
}

/// The provider may fail, and never say whether it will try again.
async fn hear_from_provider(world: &World, host: &Host) -> Result<(), Error> {
    let report = match world.is_stormy.get().then(|| world.number(0..6)) {
        Some(0..3) => Report::new(State::Running, "provider"),
        Some(3) => Report::new(State::Failed, "provider").permanent(),
        Some(4) => {
            world.oracle.borrow_mut().note_failure_left_open(OUTSOURCED);
            Report::new(State::Failed, "provider")
        }
        _ => {
            world.oracle.borrow_mut().note_chore_done(OUTSOURCED);
            Report::new(State::Completed, "provider")
        }
    };
    host.chores.observe(OUTSOURCED, report).await.map(drop)
}

pub async fn meddle(world: &World, host: &Host, id: &'static str) -> Result<(), Error> {
    fn act<J: lifecycle_core::Standard>(op: &mut Snapshot<J>, choice: u64) -> Result<(), Error> {
        match choice {
            0 => op.fail("it looks stuck", "operator").map(drop),
            1 => op.request_cancel("operator").map(drop),
            2 => op.retry("operator").map(drop),
            _ => op.rerun("operator").map(drop),
        }
    }
    let choice = world.number(0..12);
    if choice == 0 {
        world.oracle.borrow_mut().note_failure_left_open(id);
    }
    match PROJECTS.contains(&id) {
        true => host.projects.update(id, |op| act(op, choice)).await.map(drop),
        false => host.chores.update(id, |op| act(op, choice)).await.map(drop),
    }
}

pub async fn rerun_root(host: &Host) -> Result<(), Error> {
    host.projects.update(ROOT, |op| op.rerun("operator")).await.map(drop)
}

/// Takes the way out that health gives for it, if there is one.
pub async fn rescue(world: &World, host: &Host, id: &'static str) -> Result<(), Error> {
    if !PROJECTS.contains(&id) {
        let find = async |_| Ok(Finding::Interrupted);
        return host.chores.reconcile(id, find, "recovery").await.map(drop);
    }
    let health = block_on(world.observer::<Project>().health())?;
    let children = children(id);
    match health.stranded().items().iter().find(|it| it.id() == id).map(|it| it.obstacle()) {
        Some(Obstacle::ChildrenMissing) => create(host, id, &children).await,
        Some(Obstacle::ChildrenUncounted) => {
            let total = children.len() as u64;
            host.projects.update(id, |op| op.expect_children(total, "operator")).await.map(drop)
        }
        Some(Obstacle::ChildNotRetried) => {
            for id in children {
                // Those that have not failed refuse it.
                _ = host.projects.update(id, |op| op.rerun("operator")).await;
                _ = host.chores.update(id, |op| op.rerun("operator")).await;
            }
            Ok(())
        }
        _ => {
            let find = async |_| Ok(Finding::Interrupted);
            host.projects.reconcile(id, find, "recovery").await.map(drop)
        }
    }
}
