//! What a host does with its trackers: a script's steps, and all that needs a store.

use std::time::Duration;

use lifecycle_core::{
    Action, Claim, Effect, EffectOutcome, Error, Join, ManualClock, Parent, Registry, Snapshot,
    Stop, Tracker, Work, block_on,
};
use lifecycle_fuzz::{
    inspect::{Inspected, summary},
    jobs::{Export, Order, Payment, Tree, payment},
    script::{START, Scripted, pick, time},
};

use crate::{
    contents::entry_of_writer_times,
    dump::FILLER,
    store::{Member, OpenStore},
};

/// A byte that says which `Task` and on which `Member`, and then a script's step.
pub type Errand = [u8; 4];

#[derive(Clone, Copy)]
pub enum Task {
    Step,
    /// A step by a host that keeps nothing apart, and so must join what another has split.
    Create,
    CreateChild,
    Sweep,
    Reschedule,
    Dismiss,
    CheckHealth,
    Purge,
    /// Makes the job large enough to be a blob.
    Enlarge,
    /// Runs enough effects to fill a page of the values, and one of the head.
    RunManyEffects,
    /// Runs a function that has named steps, and gives up on an effect.
    TakeNamedSteps,
}

const TASKS: [Task; 12] = [
    Task::Step,
    Task::Step,
    Task::Create,
    Task::CreateChild,
    Task::Sweep,
    Task::Reschedule,
    Task::Dismiss,
    Task::CheckHealth,
    Task::Purge,
    Task::Enlarge,
    Task::RunManyEffects,
    Task::TakeNamedSteps,
];

impl Task {
    pub fn on(self, member: Member, [verb, argument, who]: [u8; 3]) -> Errand {
        [(self as u8) << 2 | member as u8, verb, argument, who]
    }

    /// Most bytes are steps, which have many verbs to share them among.
    fn from_byte(byte: u8) -> Self {
        TASKS.get(usize::from(byte >> 2)).copied().unwrap_or(Self::Step)
    }
}

/// A job type that can grow until its store keeps parts of it as blobs.
trait Growing: Scripted + Inspected {
    fn holding(tree: Tree) -> Self;
    fn effect(name: String) -> Effect<String, Self::State>;
}

impl Growing for Export {
    fn holding(tree: Tree) -> Self {
        Self(tree)
    }

    fn effect(name: String) -> Effect<String> {
        Effect::named(name)
    }
}

impl Growing for Order {
    fn holding(tree: Tree) -> Self {
        Self(tree)
    }

    fn effect(name: String) -> Effect<String, Payment> {
        Effect::named(name).during::<payment::Pending>().or_during::<payment::Captured>()
    }
}

pub struct Host {
    exports: Desk<Export>,
    orders: Desk<Order>,
}

/// What a host has for one job type.
struct Desk<J: Scripted> {
    tracker: Tracker<J, OpenStore>,
    clock: ManualClock,
    claim: Option<Claim<J>>,
}

impl Host {
    pub fn new(store: &OpenStore) -> Self {
        let (clock, mut registry) = (ManualClock::new(START), Registry::new());
        Self {
            exports: Desk::new(store, &clock, &mut registry),
            orders: Desk::new(store, &clock, &mut registry),
        }
    }

    pub fn run(&mut self, errand: Errand) -> Result<(), Error> {
        match pick(&Member::ALL, errand[0]) {
            Member::Order => self.orders.run(Member::Order.id(), errand),
            export if matches!(Task::from_byte(errand[0]), Task::TakeNamedSteps) => {
                let reply =
                    block_on(self.exports.tracker.run(export.id(), "worker-1", take_named_steps));
                reply.error().cloned().map_or(Ok(()), Err)
            }
            export => self.exports.run(export.id(), errand),
        }
    }
}

impl<J: Growing> Desk<J> {
    fn new(store: &OpenStore, clock: &ManualClock, registry: &mut Registry) -> Self {
        let tracker = Tracker::new(store.clone()).with_clock(clock.clone());
        registry.add(&tracker).unwrap();
        Self { tracker, clock: clock.clone(), claim: None }
    }

    fn run(&mut self, id: &str, [label, verb, argument, who]: Errand) -> Result<(), Error> {
        let Self { tracker, clock, claim } = self;
        let last = block_on(tracker.get(id)).map_or(START, |op| op.updated_at());
        clock.set(time(last, who));
        let mut step = |op: &mut Snapshot<J>| J::run(op, [verb, argument, who], claim);
        let job = J::holding(Tree::Leaf);
        match Task::from_byte(label) {
            Task::Step => update(tracker, id, &mut step),
            Task::Create => block_on(tracker.create(id, &job, "api")).map(drop),
            Task::CreateChild => {
                let parent =
                    Parent::new::<Export>(pick(&[Member::First, Member::Second], argument).id());
                let parent = if argument >= 192 { parent.detached() } else { parent };
                block_on(tracker.create_child(&parent, id, &job, "planner")).map(drop)
            }
            Task::Sweep => block_on(tracker.sweep("sweeper")).map(drop),
            Task::Reschedule => block_on(tracker.reschedule()).map(drop),
            Task::Dismiss => {
                let entries = block_on(tracker.history(id, 0, 100))?;
                let conflict = entries.iter().rfind(|entry| entry.action() == Action::Conflict);
                let number = conflict.map_or(argument.into(), |entry| entry.number());
                block_on(tracker.dismiss_conflicts(id, number, "seen", "on-call")).map(drop)
            }
            Task::CheckHealth => block_on(tracker.health()).map(|health| drop(health.to_string())),
            Task::Purge => block_on(tracker.purge(id)),
            Task::Enlarge => update(tracker, id, &mut enlarge),
            Task::RunManyEffects => update(tracker, id, &mut run_many_effects),
            // An own machine has none.
            Task::TakeNamedSteps => Ok(()),
        }
    }
}

/// Makes a change, and checks that it reads back both with the tracker's cache and without.
fn update<J: Growing>(
    tracker: &Tracker<J, OpenStore>,
    id: &str,
    change: &mut dyn FnMut(&mut Snapshot<J>) -> Result<(), Error>,
) -> Result<(), Error> {
    let before = tracker.store().read(J::KIND, id, |row| row.values.clone());
    let written = block_on(tracker.update(id, change))?;
    // A damaged note may name an entry that was still to come, and count only from the next read.
    let noted = before.and_then(entry_of_writer_times);
    let has_early_note = written.changes().any(|entry| Some(entry.number()) == noted);
    let written = written.into_operation();
    let expected = summary(&written);
    for reader in [tracker, &Tracker::new(tracker.store().clone())] {
        let read = block_on(reader.get(id)).expect("what was written reads back");
        // Its family may have answered the write with another.
        let is_overtaken = read.version() != written.version();
        if !is_overtaken && !has_early_note {
            assert_eq!(summary(&read), expected);
        }
    }
    Ok(())
}

fn enlarge<J: Growing>(op: &mut Snapshot<J>) -> Result<(), Error> {
    let text = String::from_utf8(FILLER.repeat(4)).unwrap();
    op.revise(&J::holding(Tree::Text { initial: 'a', text, flag: true }), "api").map(drop)
}

fn run_many_effects<J: Growing>(op: &mut Snapshot<J>) -> Result<(), Error> {
    for number in 0..42 {
        let effect = J::effect(format!("part-{number}"));
        // One result is large, so that a page names a blob.
        let result = "y".repeat(if number == 1 { 513 } else { 0 });
        let _ = op.begin_effect(&effect, &0, "worker-1")?;
        op.finish_effect(&effect, &EffectOutcome::Succeeded(result), "worker-1")?;
    }
    Ok(())
}

async fn take_named_steps(work: Work<'_, Export, OpenStore>) -> Result<String, Stop<Export>> {
    let draft = work.step("draft", async || Ok("orders.csv".to_owned())).await?;
    work.children::<Export>("parts", [], Join::all_end()).await?.outputs().await?;
    let tool = Effect::<()>::new("tool");
    let _ = work.effect(&tool, &0, async |_| Err("timed out".into())).await;
    work.give_up(&tool).await?;
    work.sleep("nap", Duration::from_secs(60)).await?;
    Ok(draft)
}
