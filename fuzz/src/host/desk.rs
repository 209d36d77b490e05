//! The tasks that every job type has.

use std::{hint::black_box, time::Duration};

use lifecycle_core::{
    Action, Claim, Error, ErrorKind, Lifecycle, ManualClock, Parent, Search, Snapshot, Timestamp,
    Tracker, block_on,
    store::{Loaded, Store},
};

use super::{AnyStore, Member, Task, large::Growing};
use crate::{
    inspect::{show, summary},
    jobs::{Export, Tree},
    script::{START, Step, outcome, pick},
    stories::contents::entry_of_writer_times,
};

/// What a host has for one job type.
pub struct Desk<J: Lifecycle> {
    pub tracker: Tracker<J, AnyStore>,
    pub checks_writes: bool,
    claim: Option<Claim<J>>,
}

impl<J: Growing> Desk<J> {
    pub fn new(store: &AnyStore, clock: &ManualClock) -> Self {
        let tracker = Tracker::new(store.clone()).with_clock(clock.clone());
        Self { tracker, checks_writes: false, claim: None }
    }

    pub fn updated_at(&self, id: &str) -> Timestamp {
        block_on(self.tracker.get(id)).map_or(START, |op| op.updated_at())
    }

    pub fn run(&mut self, task: Task, id: &str, step: Step) -> Result<(), Error> {
        let (Self { tracker, checks_writes, claim }, [verb, argument, _]) = (self, step);
        let update = |change: &mut dyn FnMut(&mut Snapshot<J>) -> Result<(), Error>| {
            if *checks_writes {
                return update_and_read_back(tracker, id, change);
            }
            block_on(tracker.update(id, change)).map(drop)
        };
        let job = J::holding(Tree::Leaf);
        match task {
            Task::Step => update(&mut |op| J::run(op, step, claim)),
            Task::StepForAll => {
                let ids = Member::ALL.map(Member::id);
                let batch = block_on(tracker.update_many(&ids, |_, op| J::run(op, step, claim)));
                batch.into_results().into_iter().collect()
            }
            Task::Create | Task::CreateScheduled => {
                block_on(tracker.create(id, &job, "api")).map(drop)
            }
            Task::CreateLarge => block_on(tracker.create(id, &J::large(66), "api")).map(drop),
            Task::CreateChild => {
                let parent =
                    Parent::new::<Export>(pick(&[Member::First, Member::Second], argument).id());
                let parent = if argument >= 192 { parent.detached() } else { parent };
                block_on(tracker.create_child(&parent, id, &job, "planner")).map(drop)
            }
            // Only an export has a function to run, and the last two are the whole host's.
            Task::Sweep | Task::Run | Task::Pass | Task::Operate => {
                block_on(tracker.sweep("sweeper")).map(drop)
            }
            Task::Reschedule => block_on(tracker.reschedule()).map(drop),
            Task::Dismiss => {
                let entries = block_on(tracker.history(id, 0, 100))?;
                let conflict = entries.iter().rfind(|entry| entry.action() == Action::Conflict);
                let number = conflict.map_or(argument.into(), |entry| entry.number());
                block_on(tracker.dismiss_conflicts(id, number, "seen", "on-call")).map(drop)
            }
            Task::CheckHealth => block_on(tracker.health()).map(|health| drop(health.to_string())),
            Task::Search => {
                let search = pick(&[Search::oldest, Search::newest], argument)();
                let search = narrow(narrow(search, verb), argument >> 4);
                show(block_on(tracker.count_by_state(&search)).map(|counts| counts.total()));
                show(block_on(tracker.find("ticket", "7")).map(drop));
                show(block_on(tracker.due(tracker.now(), 2)).map(drop));
                page_through(tracker, &search, pick(&[1, 2, 100], argument >> 1)).map(drop)
            }
            Task::Watch => {
                show(block_on(tracker.wait(id, Duration::ZERO)).map(drop));
                show(block_on(tracker.history(id, argument.into(), verb.into())).map(drop));
                show(block_on(tracker.get_with_history(id)).map(|op| op.to_string()));
                block_on(tracker.watch(id, None).next_update()).map(drop)
            }
            Task::Purge => block_on(tracker.purge(id)),
            Task::PurgeUnreadable => {
                let fails_as = pick(&[ErrorKind::Corrupt, ErrorKind::Newer], argument >> 7);
                block_on(tracker.purge_unreadable(id, fails_as))
            }
            Task::PurgeEnded => block_on(tracker.purge_ended(Timestamp::MAX)).map(drop),
            Task::DropTombstones => block_on(tracker.drop_tombstones(Timestamp::MAX)).map(drop),
            Task::Enlarge => update(&mut |op| op.revise(&J::large(32), "api").map(drop)),
            Task::RunManyEffects if verb >= 192 => update(&mut |op| J::begin_effects(op, 65)),
            Task::RunManyEffects => update(&mut |op| J::run_effects(op, 42, "part")),
            Task::Reconcile => {
                let (effect, found) = (J::known_effect(argument), outcome(argument >> 3));
                block_on(tracker.reconcile_effect(id, effect, async |_| Ok(found), "api")).map(drop)
            }
        }
    }
}

fn narrow<S: lifecycle_core::States>(search: Search<S>, byte: u8) -> Search<S> {
    match byte % 12 {
        1 => search.open(),
        2 => search.ended(),
        3 => search.reference("ticket", "7"),
        4 => search.children_of::<Export>(Member::First.id()),
        5 => search.created(START..),
        6 => search.changed(START..),
        7 => search.overdue(),
        8 => search.conflicted(),
        9 => search.unsettled_effects(),
        10 => search.ended_badly_after_effect(),
        _ => search,
    }
}

/// The ids that a search finds, `limit` at a time.
pub fn page_through<J: Lifecycle>(
    tracker: &Tracker<J, AnyStore>,
    search: &Search<J::State>,
    limit: usize,
) -> Result<Vec<String>, Error> {
    let (mut ids, mut after) = (Vec::new(), None::<String>);
    loop {
        let (found, unreadable, next) =
            block_on(tracker.search(search, after.as_deref(), limit))?.into_parts();
        ids.extend(found.iter().map(|op| op.id().to_owned()));
        black_box(format!("{unreadable:?}"));
        if next.is_none() {
            return Ok(ids);
        }
        after = next;
    }
}

/// Makes a change, and checks that it reads back both with the tracker's cache and without.
fn update_and_read_back<J: Growing>(
    tracker: &Tracker<J, AnyStore>,
    id: &str,
    change: &mut dyn FnMut(&mut Snapshot<J>) -> Result<(), Error>,
) -> Result<(), Error> {
    let before = block_on(tracker.store().load(J::KIND, &[id]))?.pop();
    let written = block_on(tracker.update(id, change))?;
    // A damaged note may name an entry that was still to come, and count only from the next read.
    let noted = match before {
        Some(Loaded::Found { values, .. }) => entry_of_writer_times(values),
        _ => None,
    };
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
