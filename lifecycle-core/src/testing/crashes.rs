//! A crash at every write.

use alloc::format;
use core::fmt::Debug;

use super::{Failure, World, failure::seeds, trial::Trial};
use crate::BoxError;

const UNHARMED: &str = "with no crash";

/// Where a host dies. Its writes are numbered from 1.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Crash {
    Before(u64),
    After(u64),
}

/// Runs `scenario` with no crash, and then twice for each write that its [`Host`](super::Host) made:
/// killed just before that write, and just after. Gives what the runs returned.
///
/// A write is a commit, or the record that messages were delivered. After the crash, the application
/// is started again, and the request or the advance goes on. A dead worker is noticed only once its
/// job's `silence` has passed, so leave time for that in each advance.
///
/// # Errors
///
/// The first run that fails, panics, or returns something else than the run with no crash.
pub async fn crash_at_every_write<T: PartialEq + Debug>(
    mut scenario: impl AsyncFnMut(World) -> Result<T, BoxError>,
) -> Result<T, Failure> {
    let unharmed = Trial::new(0, UNHARMED.into(), None);
    let first = unharmed.run(&mut scenario).await?;
    let writes = unharmed.world.journal.read().writes;
    if writes == 0 {
        let cause = "it wrote nothing in a `request` or an `advance`, so there is nothing to crash";
        return Err(unharmed.failure(cause));
    }
    for seed in seeds(2 * writes)? {
        let write = seed.div_ceil(2);
        let (crash, side) = match seed % 2 {
            1 => (Crash::Before(write), "before"),
            _ => (Crash::After(write), "after"),
        };
        let conditions = format!("with a crash {side} write {write} of {writes}");
        let trial = Trial::new(seed, conditions, Some(crash));
        trial.compare(&trial.run(&mut scenario).await?, &first, UNHARMED)?;
        // On a real database, jobs that run together may share a few more writes than they did before.
        let made = trial.world.journal.read().writes;
        if made < write && made <= writes / 2 {
            return Err(trial.failure(
                "it ended long before that write, so the runs are not alike; make the store and the \
                 stand-ins inside the scenario",
            ));
        }
    }
    Ok(first)
}
