//! Bookings that reserve, charge and ship, worked and undone by the registries of hosts that die.
//!
//! Nobody may end up charged without goods, or with goods for free.

mod host;
mod shop;

use std::{
    pin::Pin,
    sync::{Arc, atomic::Ordering::Relaxed},
    task::{Context, Waker},
    time::{Duration, Instant},
};

use lifecycle_core::{MemoryStore, State, Tracker, block_on, health::Obstacle, store::FullStore};
use lifecycle_sqlite::{SqliteOptions, Synchronous};

use self::{
    host::Booking,
    shop::{Call, Shop},
};
use crate::{flaky::Flaky, host::SkewedClock, seeds_or};

const IDS: [&str; 3] = ["booking-0", "booking-1", "booking-2"];
const STEPS: usize = 2_500;
const HOSTS: usize = 3;

/// A fault of the application's that the oracle must notice.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Mistake {
    ShippingIsNoPointOfNoReturn,
    NoHostCanUndo,
}

struct Town {
    shop: Arc<Shop>,
    store: Arc<dyn FullStore>,
    mistake: Option<Mistake>,
}

struct Task<'t> {
    store: Flaky,
    work: Pin<Box<dyn Future<Output = ()> + 't>>,
}

impl Task<'_> {
    /// Says whether it has finished.
    fn step(&mut self) -> bool {
        // The back-off after a lost race takes real time, which must not decide the order.
        let patience = Instant::now() + Duration::from_millis(50);
        while self.work.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending() {
            if !self.store.has_lost_race() || Instant::now() > patience {
                return false;
            }
        }
        true
    }
}

impl Town {
    fn observer(&self) -> Tracker<Booking, &dyn FullStore> {
        Tracker::new(&*self.store).with_clock(self.shop.time.clone())
    }

    fn new_task(&self) -> Task<'_> {
        let shop = &self.shop;
        let faults = shop.strays(2).then(|| fastrand::Rng::with_seed(shop.number(0..u64::MAX)));
        let store = Flaky::new(self.store.clone(), faults);
        let seconds_ahead = shop.number(0..5) as i64 - 2;
        let clock = SkewedClock { true_time: shop.time.clone(), seconds_ahead };
        let bookings = Tracker::new(store.clone()).with_clock(clock);
        let work = Box::pin(async move {
            if shop.strays(3) {
                let id = IDS[shop.number(0..IDS.len() as u64) as usize];
                host::meddle(&bookings, id, shop.number(0..64)).await;
            } else {
                host::run_registry(&bookings, shop, self.mistake).await;
            }
        });
        Task { store, work }
    }

    fn storm(&self) {
        let (shop, mut tasks) = (&self.shop, Vec::new());
        for _ in 0..STEPS {
            tasks.resize_with(HOSTS, || self.new_task());
            let mut task = tasks.swap_remove(shop.number(0..HOSTS as u64) as usize);
            let is_killed = shop.strays(120);
            if !is_killed && !task.step() {
                tasks.push(task);
            }
            let is_stall = shop.strays(200);
            let millis = if is_stall { shop.number(20_000..120_000) } else { shop.number(0..300) };
            shop.time.advance(Duration::from_millis(millis));
        }
    }

    /// The registry runs with no faults, and an operator does only what health says.
    fn calm(&self) {
        self.shop.is_stormy.store(false, Relaxed);
        for _ in 0..12 {
            self.shop.time.advance(Duration::from_hours(6));
            let mut task = self.new_task();
            while !task.step() {
                self.shop.time.advance(Duration::from_millis(50));
            }
            let health = block_on(self.observer().health()).unwrap();
            for line in health.stranded().items() {
                if line.obstacle() == Obstacle::UndoAwaitsFinalFailure {
                    block_on(self.observer().update(line.id(), |op| op.cancel("operator")))
                        .unwrap();
                }
            }
        }
    }
}

/// Gives the calls that took effect, or else what was wrong and each timeline.
fn simulate(
    seed: u64,
    store: Arc<dyn FullStore>,
    mistake: Option<Mistake>,
) -> Result<Vec<(String, Call)>, String> {
    let town = Town { shop: Shop::new(seed).into(), store, mistake };
    IDS.iter().for_each(|id| _ = block_on(town.observer().create(id, &Booking, "api")).unwrap());
    town.storm();
    town.calm();

    let (mut books, mut timelines) = (town.shop.books(), String::new());
    books.close();
    // The others have been purged.
    for op in IDS.iter().flat_map(|id| block_on(town.observer().get_with_history(id))) {
        let (id, status) = (op.id(), op.status(town.observer().now()));
        let is_settled = status.undos_owed().is_empty() && status.effects_in_doubt().is_empty();
        if !op.has_ended()
            || !is_settled
            || (op.state() == State::Completed && !books.has_shipped(id))
        {
            books.complaints.push(format!("{id} is left as: {status}"));
        }
        timelines += &format!("{op}\n");
    }
    match books.complaints.is_empty() {
        true => Ok(books.calls.clone()),
        false => Err(format!("{timelines}seed {seed} failed: {:#?}", books.complaints)),
    }
}

#[test]
fn nobody_is_charged_without_goods_or_has_them_for_free() {
    let (mut refunds, mut second_charges, mut shipments) = (0, 0, 0);
    for seed in seeds_or(0..16) {
        let calls = simulate(seed, Arc::new(MemoryStore::new()), None);
        let calls = calls.unwrap_or_else(|story| panic!("{story}"));
        for (index, call) in calls.iter().enumerate() {
            refunds += u32::from(matches!(call.1, Call::Refund(_)));
            second_charges += u32::from(call.1 == Call::Charge && calls[..index].contains(call));
            shipments += u32::from(call.1 == Call::Ship);
        }
    }
    // A simulation in which little happens would keep every promise.
    let counts = [refunds, second_charges, shipments];
    assert!(counts.iter().all(|count| *count >= 10), "{counts:?}");
}

#[test]
fn nor_on_sqlite() {
    for seed in seeds_or(100..102) {
        let folder = tempfile::tempdir().unwrap();
        let options = SqliteOptions::new().synchronous(Synchronous::Normal);
        let store = Arc::new(options.open(folder.path().join("jobs.db")).unwrap());
        simulate(seed, store, None).unwrap_or_else(|story| panic!("{story}"));
    }
}

#[test]
fn the_oracle_notices_both() {
    for (mistake, complaint) in [
        (Mistake::ShippingIsNoPointOfNoReturn, "goods for free"),
        (Mistake::NoHostCanUndo, "without goods"),
    ] {
        let is_noticed = (0..20).any(|seed| {
            simulate(seed, Arc::new(MemoryStore::new()), Some(mistake))
                .is_err_and(|story| story.contains(complaint))
        });
        assert!(is_noticed, "{mistake:?}");
    }
}
