//! What a host does with its trackers and its registry: a script's steps, and all that needs a store.

mod desk;
mod large;
mod operator;
pub mod program;

use std::{
    hint::black_box,
    sync::{Arc, Mutex},
    time::Duration,
};

use lifecycle_core::{
    __console::job_types, Error, Finding, ManualClock, Registry, Report, Search, Setup, State,
    Tracker, block_on, store::FullStore,
};

pub use self::desk::page_through;
use self::{desk::Desk, program::Program};
use crate::{
    jobs::{Export, Order, Tree},
    script::{EFFECTS, PAYMENT_EFFECTS, START, pick, time},
};

pub type AnyStore = Arc<dyn FullStore>;

/// The operations that an errand can name. The first three are exports.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Member {
    First,
    Second,
    Third,
    Order,
}

impl Member {
    pub const ALL: [Self; 4] = [Self::First, Self::Second, Self::Third, Self::Order];

    pub fn id(self) -> &'static str {
        ["a", "b", "c", "d"][self as usize]
    }
}

/// A byte that says which `Task` and on which `Member`, and then a script's step.
pub type Errand = [u8; 4];

#[derive(Clone, Copy)]
pub enum Task {
    Step,
    /// The same step for every member of a kind, in one call.
    StepForAll,
    Create,
    CreateChild,
    /// Creates an export with a reference and a start.
    CreateScheduled,
    /// Creates a job too large for the smallest batch of an ordered database.
    CreateLarge,
    Sweep,
    Reschedule,
    Dismiss,
    CheckHealth,
    Search,
    Watch,
    Purge,
    PurgeUnreadable,
    PurgeEnded,
    DropTombstones,
    /// Makes the job large enough to be a blob.
    Enlarge,
    /// Runs enough effects to fill a page of the values, and one of the head. Or else begins more
    /// than there is room for the declarations of.
    RunManyEffects,
    Reconcile,
    /// Runs a `Program` on one export.
    Run,
    /// One pass of the registry, whose work, probes and undos follow a `Program`.
    Pass,
    /// A change in a console that has been told of no effect.
    Operate,
}

const TASKS: [Task; 22] = {
    use Task::*;
    [
        Step,
        StepForAll,
        Create,
        CreateChild,
        CreateScheduled,
        CreateLarge,
        Sweep,
        Reschedule,
        Dismiss,
        CheckHealth,
        Search,
        Watch,
        Purge,
        PurgeUnreadable,
        PurgeEnded,
        DropTombstones,
        Enlarge,
        RunManyEffects,
        Reconcile,
        Run,
        Pass,
        Operate,
    ]
};

impl Task {
    pub const fn on(self, member: Member, [verb, argument, who]: [u8; 3]) -> Errand {
        [(self as u8) << 2 | member as u8, verb, argument, who]
    }

    /// Most bytes are steps or programs, which have many choices to share them among.
    fn from_byte(byte: u8) -> Self {
        let common = pick(&[Self::Step, Self::Step, Self::Run, Self::Pass], byte >> 2);
        TASKS.get(usize::from(byte >> 2)).copied().unwrap_or(common)
    }
}

pub struct Host {
    exports: Desk<Export>,
    orders: Desk<Order>,
    clock: ManualClock,
    registry: Registry,
    /// What the registry's functions do in this pass.
    program: Arc<Mutex<Program>>,
}

impl Host {
    pub fn new(store: AnyStore) -> Self {
        let clock = ManualClock::new(START);
        let (exports, orders) = (Desk::new(&store, &clock), Desk::new(&store, &clock));
        let (registry, program) = Default::default();
        let mut host = Self { exports, orders, clock, registry, program };
        host.give_duties();
        host
    }

    /// Has it check that each step it writes reads back.
    pub fn checking_writes(mut self) -> Self {
        (self.exports.checks_writes, self.orders.checks_writes) = (true, true);
        self
    }

    pub fn exports(&self) -> &Tracker<Export, AnyStore> {
        &self.exports.tracker
    }

    pub fn clock(&self) -> &ManualClock {
        &self.clock
    }

    fn give_duties(&mut self) {
        const RETENTION: Duration = Duration::from_secs(24 * 60 * 60);
        let shared = self.program.clone();
        let program = move || *shared.lock().unwrap();

        let mut duties = self.registry.add(&self.exports.tracker).unwrap().retain(RETENTION);
        for effect in &EFFECTS {
            let program = program.clone();
            duties = duties.probe(effect, move |_| async move { Ok(program().finding()) });
        }
        for effect in program::UNDOABLE {
            let program = program.clone();
            duties = duties.undo(effect, move |_, _, _| async move { program().act().map(drop) });
        }
        let current = program.clone();
        duties
            .work(move |work| current().run(work))
            .refresh(|_| async { Ok(Report::new(State::Running, "provider")) })
            .on_swept(|written| {
                black_box(written.operation().to_string());
                async { Ok(()) }
            });

        let mut duties = self.registry.add(&self.orders.tracker).unwrap().retain(RETENTION);
        for effect in &PAYMENT_EFFECTS {
            let program = program.clone();
            duties = duties.probe(effect, move |_| async move { Ok(program().finding()) });
        }
        duties
            .refresh(move |op| async move { Ok(program().news(op.state()).ok_or("it is down")?) });
    }

    pub fn pass(&self, program: Program) {
        *self.program.lock().unwrap() = program;
        block_on(self.registry.run_once("upkeep", |error| drop(black_box(error.to_string()))));
    }

    pub fn run(&mut self, [label, verb, argument, who]: Errand) -> Result<(), Error> {
        let (task, member) = (Task::from_byte(label), pick(&Member::ALL, label));
        let (id, step, program) = (member.id(), [verb, argument, who], Program([verb, argument]));
        let last = match member {
            Member::Order => self.orders.updated_at(id),
            _ => self.exports.updated_at(id),
        };
        self.clock.set(time(last, who));
        let exports = self.exports();
        match (task, member) {
            (Task::Pass, _) => {
                self.pass(program);
                Ok(())
            }
            (Task::Operate, _) => {
                let mut bare = Registry::new();
                match member {
                    Member::Order => _ = bare.add(&self.orders.tracker)?,
                    _ => _ = bare.add(exports)?,
                }
                operator::operate(&job_types(&bare)[0], id, step)
            }
            (_, Member::Order) => self.orders.run(task, id, step),
            (Task::Run, _) => {
                let reply = block_on(exports.run(id, "worker-1", |work| program.run(work)));
                reply.error().cloned().map_or(Ok(()), Err)
            }
            (Task::CreateScheduled, _) => {
                let setup = Setup::new().reference("ticket", "7").start_at(time(last, argument));
                block_on(exports.create_with(id, &Export(Tree::Leaf), setup, "api")).map(drop)
            }
            (Task::Reconcile, _) if verb >= 128 => {
                block_on(exports.reconcile(id, async |_| Ok(Finding::NeverRan), "api")).map(drop)
            }
            (Task::Search, _) if verb >= 192 => {
                let search = match verb % 3 {
                    0 => Search::ready(),
                    1 => Search::oldest().cause(lifecycle_core::Cause::Requested),
                    _ => Search::newest().paused_for(lifecycle_core::PauseReason::HumanInput),
                };
                page_through(exports, &search, 1).map(drop)
            }
            _ => self.exports.run(task, id, step),
        }
    }
}
