//! Writing through an outage of the store.

use core::time::Duration;
use std::time::Instant;

use futures_lite::future::{or, yield_now};

use super::run::Signals;
use crate::{
    Error, ErrorKind, Lifecycle, Snapshot, StoreFault,
    store::{Countdown, Store},
    tracker::{Tracker, commit::Written},
};

/// The wait between two tries doubles from the first to the longest.
const FIRST_WAIT: Duration = Duration::from_millis(50);
const LONGEST_WAIT: Duration = Duration::from_secs(2);
/// How long to try when the store is away, as in a failover. A late result is still of use: it
/// brings back work that has become unknown, which would otherwise need a person.
const PATIENCE_WITH_ABSENCE: Duration = Duration::from_secs(60 * 60);
/// How long to try after any other fault, which may well be this write's own.
const LEAST_PATIENCE: Duration = Duration::from_secs(60);
/// A try that is given up may skip the hook, so none is given up sooner than this.
const SHORTEST_TRY: Duration = Duration::from_secs(1);
/// So that a lost try leaves time for another before the work counts as silent.
const TRIES_PER_SILENCE: u32 = 4;
/// With the function's five seconds to stop, it is within the ten after which Docker kills.
const TIME_TO_WRITE_AT_SHUTDOWN: Duration = Duration::from_secs(4);

/// The tries at one write.
pub(super) struct Tries<'t, J: Lifecycle, S> {
    tracker: &'t Tracker<J, S>,
    began_at: Instant,
    /// A test clock's sleeps take no real time.
    slept: Duration,
    next_wait: Duration,
    /// How long the next try may take. It doubles when one runs out, so that a slow store gets done.
    allowance: Duration,
}

impl<'t, J: Lifecycle, S: Store> Tries<'t, J, S> {
    pub fn new(tracker: &'t Tracker<J, S>) -> Self {
        let allowance = (J::POLICY.silence_of_worker() / TRIES_PER_SILENCE).max(SHORTEST_TRY);
        let (began_at, slept, next_wait) = (Instant::now(), Duration::ZERO, FIRST_WAIT);
        Self { tracker, began_at, slept, next_wait, allowance }
    }

    /// Makes one try.
    pub async fn make<T>(
        &mut self,
        write: impl Future<Output = Result<T, Error>>,
    ) -> Result<T, Error> {
        or(write, async {
            Countdown::new(self.allowance).await;
            self.allowance = self.allowance.saturating_mul(2);
            Err(Error::maybe_committed(StoreFault::TimedOut, "the worker could not wait longer"))
        })
        .await
    }

    /// Waits until the next try is due, or gives `error` back if there is to be none.
    pub async fn wait_after(&mut self, error: Error) -> Result<(), Error> {
        let patience = patience_with(&error).max(J::POLICY.silence_of_worker());
        if !is_outage(&error) || self.began_at.elapsed().max(self.slept) >= patience {
            return Err(error);
        }
        self.tracker.untyped.job.clock().sleep(self.next_wait).await;
        // On a test clock that did not wait, and whatever runs beside this would never get a turn.
        yield_now().await;
        self.slept += self.next_wait;
        self.next_wait = LONGEST_WAIT.min(self.next_wait * 2);
        Ok(())
    }
}

fn patience_with(error: &Error) -> Duration {
    use StoreFault::{Disconnected, Full, Locked, ReadOnly, TimedOut};
    match error.kind() {
        ErrorKind::Store(fault) | ErrorKind::MaybeCommitted(fault)
            if matches!(fault, Disconnected | Full | Locked | ReadOnly | TimedOut) =>
        {
            PATIENCE_WITH_ABSENCE
        }
        _ => LEAST_PATIENCE,
    }
}

impl<J: Lifecycle, S: Store> Tracker<J, S> {
    /// Makes a worker's update, and tries again while the store is at fault. A try that failed may
    /// have been committed, so `change` must be safe to repeat.
    pub(super) async fn update_patiently(
        &self,
        id: &str,
        mut change: impl FnMut(&mut Snapshot<J>) -> Result<(), Error>,
    ) -> Result<Snapshot<J>, Error> {
        let (mut tries, mut was_in_doubt) = (Tries::new(self), false);
        loop {
            let error = match tries.make(self.update_as_worker(id, &mut change)).await {
                Ok(written) => return Ok(Written::into_operation(written)),
                Err(error) => error,
            };
            was_in_doubt |= is_in_doubt(&error);
            tries.wait_after(error).await.map_err(|last| after_doubt(was_in_doubt, last))?;
        }
    }
}

/// Waits for `write`, but only for a few seconds once the worker is shutting down.
pub(in crate::tracker) async fn unless_shut_down<T>(
    write: impl Future<Output = T>,
    signals: &Signals,
) -> Result<T, Error> {
    or(async { Ok(write.await) }, async {
        signals.shutting_down().await;
        Countdown::new(TIME_TO_WRITE_AT_SHUTDOWN).await;
        Err(Error::maybe_committed(StoreFault::TimedOut, "the worker is shutting down"))
    })
    .await
}

pub(in crate::tracker) fn is_in_doubt(error: &Error) -> bool {
    matches!(error.kind(), ErrorKind::MaybeCommitted(_))
}

/// The last try's error. That it wrote nothing does not settle an earlier try that was in doubt.
pub(super) fn after_doubt(was_in_doubt: bool, last: Error) -> Error {
    match last.kind() {
        ErrorKind::Store(fault) if was_in_doubt => {
            Error::maybe_committed(fault, alloc::format!("one try got no answer; the last: {last}"))
        }
        _ => last,
    }
}

/// Whether the store is at fault, so that the same call may work later.
pub(in crate::tracker) fn is_outage(error: &Error) -> bool {
    matches!(
        error.kind(),
        ErrorKind::Store(_) | ErrorKind::MaybeCommitted(_) | ErrorKind::Contended
    )
}
