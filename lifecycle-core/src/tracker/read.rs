//! Reading one operation, now or once it gets somewhere.

use alloc::vec::Vec;
use core::{fmt, time::Duration};

use super::{
    PAGE, Tracker,
    commit::{check_id, decode, not_found, one_each},
};
use crate::{
    Entry, Error, Lifecycle, Operation, Snapshot, States, engine::Step, error::error,
    operation::job_type, standard::check_qualifier, store::Store,
};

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
        check_id(id)?;
        self.get_many(&[id]).await?.pop().unwrap_or_else(|| Err(not_found(J::KIND, id)))
    }

    pub(super) async fn get_many(
        &self,
        ids: &[&str],
    ) -> Result<Vec<Result<Snapshot<J>, Error>>, Error> {
        let loaded = one_each(self.store.load(J::KIND, ids).await, ids.len(), Error::store)?;
        let read = |(id, loaded)| {
            decode(job_type::<J>(), id, loaded)?
                .map(Snapshot::new)
                .ok_or_else(|| not_found(J::KIND, id))
        };
        Ok(ids.iter().copied().zip(loaded).map(read).collect())
    }

    /// Reads up to `limit` entries that are numbered above `after`; 0 starts at the creation.
    pub async fn history(
        &self,
        id: &str,
        after: u64,
        limit: usize,
    ) -> Result<Vec<Entry<J::State>>, Error> {
        check_id(id)?;
        let rows = self.store.log(J::KIND, id, after, limit).await?;
        if rows.is_empty() {
            self.get(id).await?;
        }
        rows.iter().map(|row| read_row::<J>(id, row).map(Entry::new)).collect()
    }

    /// Reads an operation with all of its history, to print its timeline or to pack it.
    pub async fn get_with_history(&self, id: &str) -> Result<Operation<J>, Error> {
        let mut body = self.get(id).await?.body;
        let (count, mut rows) = (body.stored.entries, Vec::new());
        while let Some(missing @ 1..) = count.checked_sub(rows.len() as u64) {
            let limit = missing.min(PAGE as u64) as usize;
            let page = self.store.log(J::KIND, id, rows.len() as u64, limit).await?;
            if page.is_empty() {
                // It may have been purged meanwhile, which is the better answer.
                self.get(id).await?;
                break;
            }
            rows.extend(page);
        }
        let steps = rows.iter().map(|row| read_row::<J>(id, row)).collect::<Result<Vec<_>, _>>()?;
        if !body.record.attach_history(steps.into_iter()) {
            return Err(error!(
                Corrupt,
                "the stored log of {} {id:?} does not lead to its head",
                J::KIND
            ));
        }
        Ok(Operation::new(body))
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
            self.settings.clock.sleep(interval.min(left)).await;
            slept += interval.min(left);
            interval = SLOWEST_POLL.min(interval * 2);
        }
    }
}

pub(super) fn read_row<'a, J: Lifecycle>(id: &str, row: &'a [u8]) -> Result<Step<'a>, Error> {
    let machine = J::State::MACHINE;
    Step::from_row(row, machine)
        .and_then(|step| {
            check_qualifier(machine, step.fact.state, step.fact.qualifier).map(|()| step)
        })
        .map_err(|cause| Error::from(cause).about(format_args!("an entry of {} {id:?}", J::KIND)))
}
