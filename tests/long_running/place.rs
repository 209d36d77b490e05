//! Runs one scenario wherever an operation can live: as bytes in memory, or in any store.

use std::{cell::RefCell, fmt::Debug, marker::PhantomData, sync::Arc, time::Duration};

use lifecycle_core::{
    Action, By, Claim, Clock, Entry, Error, ErrorKind, ManualClock, MemoryStore, Operation,
    Outcome, Pause, PauseId, Report, Standard, State, Timestamp, Tracker, block_on,
    markers::{AnyState, WithHistory, WithoutHistory},
    store::FullStore,
};
use lifecycle_sqlite::{SqliteOptions, Synchronous};

use crate::jobs::START;

pub const ID: &str = "op-1";

pub type Handle<J, P> = Operation<J, AnyState, <P as Place>::History>;
pub type Scenario = (&'static str, fn(&Stored));

/// Makes a test of each scenario in each place, and lists them for the PostgreSQL test.
macro_rules! scenarios {
    (anywhere: [$($anywhere:ident),* $(,)?] $(, stored: [$($stored:ident),* $(,)?])? $(,)?) => {
        mod in_memory {
            $(#[test] fn $anywhere() { super::$anywhere(&$crate::place::Packed::new()) })*
        }
        scenarios!(stored: [$($anywhere,)* $($($stored,)*)?]);
    };
    (stored: [$($name:ident),* $(,)?]) => {
        mod memory_store {
            $(#[test] fn $name() { super::$name(&$crate::place::Stored::memory()) })*
        }
        mod sqlite {
            $(#[test] fn $name() { $crate::place::Stored::on_sqlite(super::$name) })*
        }
        pub const SCENARIOS: &[$crate::place::Scenario] = &[$((stringify!($name), $name)),*];
    };
}

/// Keeps one operation of each kind, on a virtual clock.
pub trait Place: Sized {
    type History;

    fn clock(&self) -> &ManualClock;
    fn keep<J: Standard>(&self, op: Operation<J>);
    fn read<J: Standard>(&self) -> Operation<J>;
    fn change<J: Standard, T>(
        &self,
        change: impl FnMut(&mut Handle<J, Self>) -> Result<T, Error>,
    ) -> Result<T, Error>;
    /// Says whether there was anything to do.
    fn sweep<J: Standard>(&self) -> bool;

    fn now(&self) -> Timestamp {
        self.clock().now()
    }

    fn advance(&self, time: Duration) {
        self.clock().advance(time);
    }

    fn accepted<J: Standard>(&self, job: J) -> Case<'_, J, Self> {
        self.keep(job.accept(ID, By::new("api").at(self.now())).unwrap().erase());
        Case { place: self, job: PhantomData }
    }

    fn claimed<J: Standard>(&self, job: J) -> (Case<'_, J, Self>, Claim<J>) {
        let case = self.accepted(job);
        let claim = case.claim("worker-1");
        (case, claim)
    }
}

/// An operation in memory, packed and unpacked around every step.
pub struct Packed {
    clock: ManualClock,
    bytes: RefCell<Vec<u8>>,
}

impl Packed {
    pub fn new() -> Self {
        Self { clock: ManualClock::new(START), bytes: RefCell::default() }
    }
}

impl Place for Packed {
    type History = WithHistory;

    fn clock(&self) -> &ManualClock {
        &self.clock
    }

    fn keep<J: Standard>(&self, op: Operation<J>) {
        self.bytes.replace(op.to_bytes().unwrap());
    }

    fn read<J: Standard>(&self) -> Operation<J> {
        Operation::from_bytes(&self.bytes.borrow()).unwrap()
    }

    fn change<J: Standard, T>(
        &self,
        mut change: impl FnMut(&mut Operation<J>) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let mut op = self.read();
        let result = change(&mut op);
        // Even after an error, so that anything it left behind shows.
        self.keep(op);
        result
    }

    fn sweep<J: Standard>(&self) -> bool {
        self.change::<J, _>(|op| op.sweep(By::new("sweeper").at(self.now()))).unwrap()
    }
}

pub struct Stored {
    clock: ManualClock,
    pub store: Arc<dyn FullStore>,
}

impl Stored {
    pub fn new(store: impl FullStore + 'static) -> Self {
        Self { clock: ManualClock::new(START), store: Arc::new(store) }
    }

    pub fn memory() -> Self {
        Self::new(MemoryStore::default())
    }

    pub fn on_sqlite(scenario: fn(&Self)) {
        let dir = tempfile::tempdir().unwrap();
        let options = SqliteOptions::new().synchronous(Synchronous::Normal);
        scenario(&Self::new(options.open(dir.path().join("operations.db")).unwrap()));
    }

    pub fn tracker<J: Standard>(&self) -> Tracker<J, Arc<dyn FullStore>> {
        Tracker::new(self.store.clone()).with_clock(self.clock.clone())
    }
}

impl Place for Stored {
    type History = WithoutHistory;

    fn clock(&self) -> &ManualClock {
        &self.clock
    }

    fn keep<J: Standard>(&self, op: Operation<J>) {
        block_on(self.tracker().insert(op)).unwrap();
    }

    fn read<J: Standard>(&self) -> Operation<J> {
        block_on(self.tracker().get_with_history(ID)).unwrap()
    }

    fn change<J: Standard, T>(
        &self,
        change: impl FnMut(&mut Handle<J, Self>) -> Result<T, Error>,
    ) -> Result<T, Error> {
        block_on(self.tracker().update(ID, change)).map(|written| written.into_value())
    }

    fn sweep<J: Standard>(&self) -> bool {
        let swept = block_on(self.tracker::<J>().sweep("sweeper")).unwrap();
        assert!(swept.failures().is_empty(), "{swept:?}");
        !swept.written().is_empty()
    }
}

/// The operation that a scenario is about. Its verbs are given by "operator", at the clock's time.
pub struct Case<'a, J, P> {
    place: &'a P,
    job: PhantomData<J>,
}

impl<J: Standard, P: Place> Case<'_, J, P> {
    pub fn by(&self, actor: &'static str) -> By<'static> {
        By::new(actor).at(self.place.now())
    }

    pub fn get(&self) -> Operation<J> {
        self.place.read()
    }

    /// The state and the attempt.
    pub fn stands(&self) -> (State, u32) {
        let op = self.get();
        (op.state(), op.attempt())
    }

    pub fn last_entry(&self) -> Entry {
        self.get().history().last().unwrap()
    }

    pub fn actions(&self) -> Vec<Action> {
        self.get().history().map(|entry| entry.action()).collect()
    }

    pub fn sweep(&self) -> bool {
        self.place.sweep::<J>()
    }

    pub fn attempt<T>(
        &self,
        mut verb: impl FnMut(&mut Handle<J, P>, &By) -> Result<T, Error>,
    ) -> Result<T, Error> {
        self.place.change(|op| verb(op, &self.by("operator")))
    }

    #[track_caller]
    pub fn run<T>(&self, verb: impl FnMut(&mut Handle<J, P>, &By) -> Result<T, Error>) -> T {
        self.attempt(verb).unwrap()
    }

    #[track_caller]
    pub fn through<T>(
        &self,
        claim: &Claim<J>,
        mut verb: impl FnMut(&mut Handle<J, P>, &By) -> Result<T, Error>,
    ) -> T {
        self.run(|op, by| op.with_claim(claim, |op| verb(op, by)))
    }

    /// Checks that `step` leaves every byte as it was.
    #[track_caller]
    pub fn unchanged_by<T>(&self, step: impl FnOnce() -> T) -> T {
        let before = self.get().to_bytes().unwrap();
        let result = step();
        assert_eq!(self.get().to_bytes().unwrap(), before, "the operation changed");
        result
    }

    /// Checks that a verb fails with `kind` and changes nothing. Returns the message.
    #[track_caller]
    pub fn refuses<T: Debug>(
        &self,
        kind: ErrorKind,
        verb: impl FnMut(&mut Handle<J, P>, &By) -> Result<T, Error>,
    ) -> String {
        let error = self.unchanged_by(|| self.attempt(verb)).unwrap_err();
        assert_eq!(error.kind(), kind, "{error}");
        error.to_string()
    }

    #[track_caller]
    pub fn claim(&self, worker: &'static str) -> Claim<J> {
        self.run(|op, _| op.claim(self.by(worker))).claimed().expect("the work is not free")
    }

    #[track_caller]
    pub fn pause(&self, pause: Pause) -> PauseId {
        self.run(|op, by| op.pause(pause.clone(), by));
        self.get().pending_pause().expect("it did not pause").id()
    }

    pub fn report(&self, state: State) -> Report<'static, J> {
        Report::new(state, self.by("provider"))
    }

    #[track_caller]
    pub fn observe(&self, report: Report<'_, J>) -> Outcome {
        self.run(|op, _| op.observe(&report))
    }

    /// Checks that a sweep does nothing until exactly `time` from now, and then acts once.
    #[track_caller]
    pub fn falls_due_in(&self, time: Duration) {
        let due = self.place.now() + time;
        assert_eq!(self.get().due_at(), Some(due));
        self.place.advance(time - crate::jobs::TICK);
        assert!(!self.unchanged_by(|| self.sweep()), "it was swept early");
        self.place.clock().set(due);
        assert!(self.sweep(), "it was not swept when due");
        assert!(!self.unchanged_by(|| self.sweep()), "it was swept twice");
    }
}
