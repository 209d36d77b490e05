//! Webhooks in any order.

use alloc::{
    collections::BTreeSet,
    format,
    vec::{IntoIter, Vec},
};
use core::{fmt::Debug, time::Duration};

use super::{Failure, World, failure::seeds, trial::Trial};
use crate::BoxError;

const IN_ORDER: &str = "with the webhooks in order";
/// Enough for four webhooks to come in every order.
const SEEDS: u64 = 200;
/// Without it, a handler that dates webhooks by their arrival would give them all one date.
const BETWEEN_ARRIVALS: Duration = Duration::from_secs(1);

/// The webhooks of one run, as they arrive. Taking each moves the clock on by a second.
#[derive(Debug)]
pub struct Arrivals<'a, W> {
    world: World,
    webhooks: &'a [W],
    order: IntoIter<usize>,
}

impl<'a, W: Debug> Iterator for Arrivals<'a, W> {
    type Item = &'a W;

    fn next(&mut self) -> Option<&'a W> {
        let index = self.order.next()?;
        let webhook = self.webhooks.get(index)?;
        self.world.clock().advance(BETWEEN_ARRIVALS);
        self.world.journal.note_arrival(&format!("webhook {index} arrives: {webhook:?}"));
        Some(webhook)
    }
}

/// Runs `scenario` with `webhooks` in the order given, twice, and then in up to 200 other orders, some
/// with repeats. Each webhook arrives at least once. Gives what the runs returned.
///
/// ```
/// use lifecycle_core::{Lifecycle, MemoryStore, Report, State, Tracker, block_on, testing};
/// # #[derive(Lifecycle, serde::Serialize, serde::Deserialize)]
/// # #[lifecycle(kind = "transcode")]
/// # struct Transcode;
///
/// let webhooks = [(1, State::Running), (2, State::AwaitingApproval), (3, State::Running)];
/// let ending = block_on(testing::any_order(&webhooks, async |_world, arrivals| {
///     let jobs = Tracker::new(MemoryStore::new());
///     for &(number, state) in arrivals {
///         let report = Report::new(state, "provider").sequence(number);
///         jobs.observe_or_create("video-7", &Transcode, report).await?;
///     }
///     Ok(jobs.get("video-7").await?.state())
/// }))?;
/// assert_eq!(ending, State::Running);
/// # Ok::<(), testing::Failure>(())
/// ```
///
/// # Errors
///
/// The first run that fails, panics, leaves a webhook untaken, or returns something else than the run
/// in order.
pub async fn any_order<'a, W: Debug, T: PartialEq + Debug>(
    webhooks: &'a [W],
    mut scenario: impl AsyncFnMut(World, Arrivals<'a, W>) -> Result<T, BoxError>,
) -> Result<T, Failure> {
    let mut run = async |trial: &Trial, order: Vec<usize>| {
        let count = order.len();
        let arrivals = Arrivals { world: trial.world.clone(), webhooks, order: order.into_iter() };
        let ending = trial.run(async |world| scenario(world, arrivals).await).await?;
        let taken = trial.world.journal.read().arrivals;
        if taken < count {
            return Err(trial.failure(&format!("it took only {taken} of the {count} arrivals")));
        }
        Ok(ending)
    };
    let in_order = order_of(0, webhooks.len());
    let mut tried = BTreeSet::from([in_order.clone()]);
    let [once, again] = [(); 2].map(|()| Trial::new(0, IN_ORDER.into(), None));
    let first = run(&once, in_order.clone()).await?;
    // A store that outlived that run would take every webhook for a repeat, and agree in any order.
    // Another order may rightly write less, so only the same one can tell.
    again.compare(&run(&again, in_order).await?, &first, "the first time")?;
    if 2 * again.commits() < once.commits() {
        return Err(again.unlike_the_first("it wrote far less the second time"));
    }
    for seed in seeds(SEEDS)? {
        let order = order_of(seed, webhooks.len());
        if tried.insert(order.clone()) {
            let trial = Trial::new(seed, format!("with the webhooks in the order {order:?}"), None);
            trial.compare(&run(&trial, order).await?, &first, IN_ORDER)?;
        }
    }
    Ok(first)
}

/// The first seeds give the orders that are easiest to follow.
fn order_of(seed: u64, count: usize) -> Vec<usize> {
    let (mut order, mut random) = (Vec::from_iter(0..count), fastrand::Rng::with_seed(seed));
    match seed {
        0 => {}
        1 => order.reverse(),
        2 => order.extend(0..count),
        _ => {
            order.extend((0..count).filter(|_| seed.is_multiple_of(3) && random.bool()));
            random.shuffle(&mut order);
        }
    }
    order
}
