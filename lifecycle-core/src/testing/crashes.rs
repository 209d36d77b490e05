//! A crash at every write.

use alloc::{format, string::String, vec::Vec};
use core::fmt::Debug;

use super::{Failure, World, failure::seeds, journal::Record, trial::Trial};
use crate::BoxError;

const UNHARMED: &str = "with no crash";
/// How often a run is made if it ends before its crash.
const TRIES: u32 = 3;

/// Where a host dies. Its writes, its own transactions and its requests are each numbered from 1.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Crash {
    Before(u64),
    After(u64),
    AfterTransaction(u64),
    BeforeAnswer(u64),
}

impl Crash {
    /// Each place that a run came to, in the order of their seeds.
    fn all_in(run: &Record) -> Vec<Self> {
        let writes = (1..=run.writes).flat_map(|write| [Self::Before(write), Self::After(write)]);
        let transactions = (1..=run.transactions).map(Self::AfterTransaction);
        writes.chain(transactions).chain((1..=run.requests).map(Self::BeforeAnswer)).collect()
    }

    fn conditions(self, writes: u64) -> String {
        match self {
            Self::Before(write) => format!("with a crash before write {write} of {writes}"),
            Self::After(write) => format!("with a crash after write {write} of {writes}"),
            Self::AfterTransaction(number) => {
                format!("with a crash after its own transaction {number}, in `publish`")
            }
            Self::BeforeAnswer(number) => {
                format!("with a crash before the answer to request {number}")
            }
        }
    }
}

/// Runs `scenario` with no crash, and then twice for each write that its [`Host`](super::Host) made:
/// killed just before that write, and just after. Gives what the runs returned.
///
/// A write is a commit, or the record that messages were delivered. The host is also killed at the end
/// of each request, and in each call of [`publish`](crate::Tracker::publish), which is how the kit learns
/// that a transaction of yours has committed. That call then unwinds, as a panic does.
///
/// After the crash, the application is started again, and the request or the advance goes on. A dead
/// worker is noticed only once its job's `silence` has passed, so leave time for that in each advance.
///
/// Timing on a real database, or a random id, can make a run end before its crash. It is then made up
/// to three times, and is passed over only if it did the work of the first run, or most of its writes.
///
/// # Errors
///
/// The first run that fails, panics, or returns something else than the run with no crash.
pub async fn crash_at_every_write<T: PartialEq + Debug>(
    mut scenario: impl AsyncFnMut(World) -> Result<T, BoxError>,
) -> Result<T, Failure> {
    let unharmed = Trial::new(0, UNHARMED.into(), None);
    let first = unharmed.run(&mut scenario).await?;
    let (writes, commits) = (unharmed.writes(), unharmed.commits());
    if writes == 0 {
        let cause = "it wrote nothing in a `request` or an `advance`, so there is nothing to crash";
        return Err(unharmed.failure(cause));
    }
    let crashes = Crash::all_in(&unharmed.world.journal.read());
    let seeds = seeds(crashes.len() as u64)?;
    for (seed, crash) in (1..).zip(crashes).filter(|(seed, _)| seeds.contains(seed)) {
        for tries in 1..=TRIES {
            let trial = Trial::new(seed, crash.conditions(writes), Some(crash));
            trial.compare(&trial.run(&mut scenario).await?, &first, UNHARMED)?;
            if trial.world.journal.read().has_crashed {
                break;
            }
            // Jobs that run together may share writes, and then make as many commits in fewer.
            if tries == TRIES && trial.commits() < commits && 4 * trial.writes() < 3 * writes {
                return Err(trial.unlike_the_first("it ended long before that crash"));
            }
        }
    }
    Ok(first)
}
