//! Notifications that survive a crash.

mod delivery;
mod leased;
mod pass;
mod sends;

use alloc::{string::String, vec::Vec};

pub use delivery::Delivery;
pub(super) use pass::Shift;

use super::{Tracker, commit::check_id, tally::Tally};
use crate::{
    BoxError, Entry, Error, HasOutbox, Lifecycle, State, States,
    health::OutboxBacklog,
    store::{Outbox, Pending, Query},
};

/// An outbox message that failed [too often](Delivery::max_tries), and is no longer tried.
/// [`Tracker::list_set_aside`] lists them, for a person to [put back](Tracker::put_back) or
/// [discard](Tracker::discard).
#[derive(Clone, Debug)]
pub struct SetAside<S: States = State> {
    row: Pending,
    entry: Result<Entry<S>, Error>,
}

impl<S: States> SetAside<S> {
    /// Its operation's id.
    pub fn id(&self) -> &str {
        self.row.id()
    }

    /// Its entry's number.
    pub fn number(&self) -> u64 {
        self.row.number()
    }

    /// The move that it announces, or why that cannot be read.
    pub fn entry(&self) -> Result<&Entry<S>, &Error> {
        self.entry.as_ref()
    }

    /// How often it was tried.
    pub fn tries(&self) -> u32 {
        self.row.tries()
    }

    /// The first 1,024 bytes of its last failure.
    pub fn last_error(&self) -> &str {
        self.row.last_error().unwrap_or_default()
    }
}

impl<J: Lifecycle, S: Query> Tracker<J, S> {
    /// How many messages wait in the outbox, and for how long.
    /// It is cheaper than a whole [health report](Self::health), which includes it.
    pub async fn backlog(&self) -> Result<OutboxBacklog, Error> {
        self.untyped.backlog().await
    }
}

impl<J: Lifecycle, S: Outbox> Tracker<J, S> {
    /// Passes each move that is waiting now to `send`, oldest first and with its operation's id,
    /// and acknowledges those that it takes. Call it again from time to time, from any number of
    /// hosts.
    ///
    /// It is [`deliver_with`](Self::deliver_with) and the [default settings](Delivery::new). A
    /// [`Registry`](crate::Registry) can call that for you.
    ///
    /// Delivery is at least once, so a receiver should know a repeat by its id and
    /// [number](Entry::number). It is in order for each operation: after a failure, that
    /// operation's later moves wait until it has been sent, and the others go on.
    ///
    /// An operation has one sender at a time. If that sender dies or is dropped, its moves wait for
    /// up to a minute before another takes them, and what it sent in its last tenth of a second is
    /// sent again.
    ///
    /// A send that fails is no error of the call. It is among the tally's
    /// [failures](Tally::failures).
    pub async fn deliver<Sent>(
        &self,
        send: impl FnMut(String, Entry<J::State>) -> Sent,
    ) -> Result<Tally, Error>
    where
        J: HasOutbox,
        Sent: Future<Output = Result<(), BoxError>>,
    {
        self.deliver_with(Delivery::new(), send).await
    }

    /// As [`deliver`](Self::deliver), with settings of your own.
    pub async fn deliver_with<Sent>(
        &self,
        delivery: Delivery,
        mut send: impl FnMut(String, Entry<J::State>) -> Sent,
    ) -> Result<Tally, Error>
    where
        J: HasOutbox,
        Sent: Future<Output = Result<(), BoxError>>,
    {
        self.untyped.deliver(delivery, None, |id, entry| send(id, Entry::new(entry))).await
    }

    /// Lists up to `limit` messages that were [set aside](Delivery::max_tries), by id and number,
    /// starting after the one given. It changes nothing.
    pub async fn list_set_aside(
        &self,
        after: Option<&SetAside<J::State>>,
        limit: usize,
    ) -> Result<Vec<SetAside<J::State>>, Error> {
        let after = after.map(|message| (message.id(), message.number()));
        let rows = self.untyped.store().list_set_aside(J::KIND, after, limit).await?;
        let read = |row: Pending| {
            let entry = self.untyped.job.decode_row(row.id(), row.bytes());
            SetAside { entry: entry.map(|entry| Entry::new(entry.into_owned())), row }
        };
        Ok(rows.into_iter().map(read).collect())
    }

    /// Returns a message that was [set aside](Self::list_set_aside) to the outbox, and says whether
    /// there was one with this operation id and [number](SetAside::number). Its operation's later
    /// moves may have been delivered before it.
    pub async fn put_back(&self, id: &str, number: u64) -> Result<bool, Error> {
        check_id(id)?;
        Ok(self.untyped.store().put_back(J::KIND, &[(id, number)]).await? > 0)
    }

    /// Deletes a message that was [set aside](Self::list_set_aside), and says whether there was one with
    /// this operation id and [number](SetAside::number). It is never delivered, though its entry
    /// stays in the history.
    pub async fn discard(&self, id: &str, number: u64) -> Result<bool, Error> {
        check_id(id)?;
        Ok(self.untyped.store().discard(J::KIND, &[(id, number)]).await? > 0)
    }
}
