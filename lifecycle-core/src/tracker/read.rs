//! Reading one operation, now or once it gets somewhere.

use alloc::vec::Vec;
use core::{fmt, time::Duration};

use super::Tracker;
use crate::{Entry, Error, Lifecycle, Operation, Snapshot, store::Store};

const FIRST_POLL: Duration = Duration::from_millis(10);
const SLOWEST_POLL: Duration = Duration::from_secs(1);

/// How a wait ended, with the operation as it was last read.
#[must_use]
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
    /// Reads an operation, without its history.
    pub async fn get(&self, id: &str) -> Result<Snapshot<J>, Error> {
        self.untyped.get(id).await.map(Snapshot::new)
    }

    /// Reads up to `limit` entries that are numbered above `after`; 0 starts at the creation.
    pub async fn history(
        &self,
        id: &str,
        after: u64,
        limit: usize,
    ) -> Result<Vec<Entry<J::State>>, Error> {
        Ok(self.untyped.history(id, after, limit).await?.into_iter().map(Entry::new).collect())
    }

    /// Reads an operation with all of its history, to print its timeline or to pack it.
    pub async fn get_with_history(&self, id: &str) -> Result<Operation<J>, Error> {
        self.untyped.get_with_history(id).await.map(Operation::new)
    }

    /// Waits up to `timeout` for an operation to end.
    pub async fn wait(&self, id: &str, timeout: Duration) -> Result<Waited<J>, Error> {
        self.wait_until(id, timeout, Snapshot::has_ended).await
    }

    /// Waits up to `timeout` for `is_done` to hold. It polls after 10 ms, and then half as often each
    /// time, down to once a second.
    pub async fn wait_until(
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
            self.untyped.clock().sleep(interval.min(left)).await;
            slept += interval.min(left);
            interval = SLOWEST_POLL.min(interval * 2);
        }
    }
}
