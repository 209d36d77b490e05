//! All that the hosts share: the time, the dice, the store, the bank and the oracle.

use std::{
    cell::{Cell, RefCell},
    ops::Range,
    sync::Arc,
    time::Duration,
};

use lifecycle_core::{
    Clock, ErrorKind, Lifecycle, ManualClock, Operation, Snapshot, Timestamp, Tracker, block_on,
    store::FullStore,
};

use crate::{
    bank::Bank,
    chores::{CHORES, Chore, PROJECTS, Project},
    flaky::Flaky,
    host::SkewedClock,
    jobs::{BATCH, Batch, ORDERS, Order, REFUNDS, Refund},
    oracle::Oracle,
};

const HOUR: i64 = 60 * 60;
const YEAR: i64 = 365 * 24 * HOUR;

/// A fault that the oracle must notice, or its checks could not fail.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sabotage {
    NobodyReadsWhatIsStranded,
    SweepsFindNothing,
    WorkerForgetsToRetry,
    ReviewerHasTwoAccounts,
}

pub struct World {
    pub sabotage: Option<Sabotage>,
    seed: u64,
    rng: RefCell<fastrand::Rng>,
    store: Arc<dyn FullStore>,
    /// In most seeds every clock is nearly right, since one wrong clock soon dominates a history.
    has_wrong_clocks: bool,
    pub is_stormy: Cell<bool>,
    pub has_worker_panicked: Cell<bool>,
    pub time: ManualClock,
    pub bank: RefCell<Bank>,
    pub oracle: RefCell<Oracle>,
}

impl World {
    pub fn new(seed: u64, store: Arc<dyn FullStore>, sabotage: Option<Sabotage>) -> Self {
        Self {
            sabotage,
            seed,
            rng: fastrand::Rng::with_seed(seed).into(),
            store,
            has_wrong_clocks: seed.is_multiple_of(3),
            is_stormy: true.into(),
            has_worker_panicked: false.into(),
            time: ManualClock::new("2026-03-01T10:00:00Z".parse::<Timestamp>().unwrap()),
            bank: RefCell::default(),
            oracle: RefCell::default(),
        }
    }

    pub fn now(&self) -> Timestamp {
        self.time.now()
    }

    pub fn number(&self, range: Range<u64>) -> u64 {
        self.rng.borrow_mut().u64(range)
    }

    pub fn choose<T: Copy>(&self, choices: &[T]) -> T {
        choices[self.rng.borrow_mut().usize(..choices.len())]
    }

    /// Whether something goes otherwise than usual: one time in `odds`, until the faults stop.
    pub fn strays(&self, odds: u64) -> bool {
        self.is_stormy.get() && self.number(0..odds) == 0
    }

    pub async fn sleep(&self, seconds: u64) {
        self.time.alarm(self.now() + Duration::from_secs(seconds)).await;
    }

    pub fn new_clock(&self) -> SkewedClock {
        let seconds_ahead = match self.has_wrong_clocks && self.strays(12) {
            true => self.choose(&[YEAR, YEAR, -HOUR]),
            false if self.strays(2) => self.choose(&[-2, 2]),
            false => 0,
        };
        SkewedClock { true_time: self.time.clone(), seconds_ahead }
    }

    pub fn connect(&self) -> Flaky {
        Flaky::new(self.store.clone(), self.is_stormy.get().then(|| self.rng.borrow_mut().fork()))
    }

    /// A tracker that has the true time, never fails, and lets nobody in meanwhile.
    pub fn observer<J: Lifecycle>(&self) -> Tracker<J, &dyn FullStore> {
        Tracker::new(&*self.store).with_clock(self.time.clone())
    }

    pub fn look<J: Lifecycle>(&self, id: &str) -> Option<Snapshot<J>> {
        match block_on(self.observer().get(id)) {
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            found => Some(found.unwrap()),
        }
    }

    pub fn history<J: Lifecycle>(&self, id: &str) -> Option<Operation<J>> {
        self.look::<J>(id).map(|_| block_on(self.observer().get_with_history(id)).unwrap())
    }
}

impl Drop for World {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.history::<Batch>(BATCH).inspect(|op| println!("{op}"));
            REFUNDS
                .iter()
                .flat_map(|id| self.history::<Refund>(id))
                .for_each(|op| println!("{op}"));
            ORDERS.iter().flat_map(|id| self.history::<Order>(id)).for_each(|op| println!("{op}"));
            PROJECTS
                .iter()
                .flat_map(|id| self.history::<Project>(id))
                .for_each(|op| println!("{op}"));
            CHORES.iter().flat_map(|id| self.history::<Chore>(id)).for_each(|op| println!("{op}"));
            println!("seed {} failed at {}", self.seed, self.now());
        }
    }
}
