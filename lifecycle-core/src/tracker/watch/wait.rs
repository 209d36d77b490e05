//! Waiting for an operation to get somewhere.

use core::{fmt, time::Duration};
use std::time::Instant;

use super::watcher::Watcher;
use crate::{Error, Lifecycle, Snapshot, store::Store, tracker::Tracker};

const FIRST_POLL: Duration = Duration::from_millis(10);
const SLOWEST_POLL: Duration = Duration::from_secs(1);

/// How a wait ended, with the operation as it was last read.
#[must_use = "the time may have run out before the operation got there"]
pub enum Waited<J> {
    /// What was waited for has happened.
    Done(Snapshot<J>),
    /// The waiter's time ran out. That says nothing of the work, and changed nothing.
    StoppedWaiting(Snapshot<J>),
}

impl<J> fmt::Debug for Waited<J> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Done(op) => f.debug_tuple("Done").field(op).finish(),
            Self::StoppedWaiting(op) => f.debug_tuple("StoppedWaiting").field(op).finish(),
        }
    }
}

impl<J: Lifecycle, S: Store> Tracker<J, S> {
    /// Waits up to `timeout` for an operation to end.
    ///
    /// To see each entry and its progress along the way, use [`watch`](Self::watch).
    pub async fn wait(&self, id: &str, timeout: Duration) -> Result<Waited<J>, Error> {
        self.wait_until(id, timeout, Snapshot::has_ended).await
    }

    /// Waits up to `timeout` for `is_done` to hold. It is called after each change, and at least
    /// once a second. Changes arrive as they do for [`watch`](Self::watch), which is the call to
    /// use if no entry may be missed.
    ///
    /// With a [clock](Self::with_clock) of your own, or inside a transaction, it shares no polling
    /// with other waiters. It reads again after 10 ms by that clock, and then half as often each
    /// time, down to once a second.
    pub async fn wait_until(
        &self,
        id: &str,
        timeout: Duration,
        mut is_done: impl FnMut(&Snapshot<J>) -> bool,
    ) -> Result<Waited<J>, Error> {
        if self.untyped.job.settings.clock.is_some() || self.store().in_transaction() {
            return self.poll_until(id, timeout, is_done).await;
        }
        let (start, mut watcher) = (Instant::now(), Watcher::new(&self.untyped, id, None)?);
        let mut operation = Snapshot::new(watcher.read(&self.untyped).await?);
        let mut is_fresh = true;
        loop {
            if is_done(&operation) {
                return Ok(Waited::Done(operation));
            }
            let left = timeout.saturating_sub(start.elapsed());
            if left.is_zero() && is_fresh {
                return Ok(Waited::StoppedWaiting(operation));
            }
            is_fresh =
                left.is_zero() || watcher.changed(&self.untyped, left.min(SLOWEST_POLL)).await;
            if is_fresh {
                operation = Snapshot::new(watcher.read(&self.untyped).await?);
            }
        }
    }

    async fn poll_until(
        &self,
        id: &str,
        timeout: Duration,
        mut is_done: impl FnMut(&Snapshot<J>) -> bool,
    ) -> Result<Waited<J>, Error> {
        let (start, mut slept, mut interval) = (self.now(), Duration::ZERO, FIRST_POLL);
        loop {
            let operation = self.get(id).await?;
            if is_done(&operation) {
                return Ok(Waited::Done(operation));
            }
            // Counting the sleeps bounds the wait even if the clock is set back.
            let left = timeout.saturating_sub(self.now().since(start).max(slept));
            if left.is_zero() {
                return Ok(Waited::StoppedWaiting(operation));
            }
            self.untyped.job.clock().sleep(interval.min(left)).await;
            slept += interval.min(left);
            interval = SLOWEST_POLL.min(interval * 2);
        }
    }
}
