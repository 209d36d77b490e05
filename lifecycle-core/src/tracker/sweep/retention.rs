//! Looking after a store: forgetting what is over, and applying changed deadlines.

use crate::{
    Error, ErrorKind, Lifecycle, Timestamp,
    store::{Query, Store},
    tracker::{Tracker, tally::Tally},
};

impl<J: Lifecycle, S: Store> Tracker<J, S> {
    /// Replaces an ended operation with a tombstone. It is safe to repeat.
    ///
    /// From then on every other call that names the id fails with [`Purged`](crate::ErrorKind::Purged), so
    /// a late report or a repeated create cannot bring it back.
    ///
    /// # Errors
    ///
    /// [`IllegalMove`](crate::ErrorKind::IllegalMove) if it is open, or has an effect in doubt, an
    /// effect to undo or a pending pause.
    pub async fn purge(&self, id: &str) -> Result<(), Error> {
        self.untyped.purge(id).await
    }

    /// Replaces an operation that cannot be read with a tombstone, though it may be open. Whatever
    /// it held is lost.
    ///
    /// `fails_as` is the error that you mean to be rid of: [`Corrupt`](ErrorKind::Corrupt), or
    /// [`Newer`](ErrorKind::Newer) for a state that was removed from its machine. An old host also
    /// reports `Newer` for healthy work that a newer host wrote, so pass it only when no host can
    /// read the operation.
    ///
    /// # Errors
    ///
    /// [`IllegalMove`](ErrorKind::IllegalMove) if it can be read, and the error of reading it if that
    /// is of another kind.
    pub async fn purge_unreadable(&self, id: &str, fails_as: ErrorKind) -> Result<(), Error> {
        self.untyped.purge_unreadable(id, fails_as).await
    }
}

impl<J: Lifecycle, S: Query> Tracker<J, S> {
    /// [Purges](Self::purge) every operation that ended before `before` and has nothing unresolved.
    /// It reads every ended one.
    pub async fn purge_ended(&self, before: Timestamp) -> Result<Tally, Error> {
        self.untyped.purge_ended(before).await
    }

    /// Drops the tombstones of operations that were purged before `before`, and says how many. Their
    /// ids are then free, so keep a tombstone for longer than a message, a claim or a link to approve
    /// can be delayed.
    ///
    /// An operation that is made under a freed id gets the old one's idempotency keys, so that a
    /// provider can refuse work that a very late message brought back. If you use ids again on
    /// purpose, give the job `#[lifecycle(recurring_ids)]`, and each operation gets keys of its own.
    ///
    /// A tombstone stays while its operation has messages in the outbox.
    pub async fn drop_tombstones(&self, before: Timestamp) -> Result<u64, Error> {
        self.untyped.drop_tombstones(before).await
    }

    /// Rewrites every open operation with its due time worked out again. It is for a program with no
    /// [`Registry`](crate::Registry), whose upkeep applies changed deadlines by itself.
    ///
    /// It takes this tracker's clock to be right: the deadlines of whatever is
    /// [dated in the future](crate::Health::future_dated) then count from now.
    pub async fn reschedule(&self) -> Result<Tally, Error> {
        self.untyped.reschedule().await
    }
}
