//! Looking after a store: forgetting what is over, and applying changed deadlines.

use super::{Tally, Tracker};
use crate::{
    Error, Lifecycle, Standard, Timestamp,
    store::{Query, Store},
};

impl<J: Lifecycle, S: Store> Tracker<J, S> {
    /// Replaces an ended operation with a tombstone. It is safe to repeat.
    ///
    /// From then on every other call that names the id fails with [`Purged`](crate::ErrorKind::Purged), so
    /// a late report or a repeated create cannot bring it back.
    ///
    /// # Errors
    ///
    /// [`IllegalMove`](crate::ErrorKind::IllegalMove) if it is open, or has an effect in doubt or a pending
    /// pause.
    pub async fn purge(&self, id: &str) -> Result<(), Error> {
        self.untyped.purge(id).await
    }
}

impl<J: Lifecycle, S: Query> Tracker<J, S> {
    /// [Purges](Self::purge) every operation that ended before `before` and has nothing unresolved.
    /// It reads every ended one.
    pub async fn purge_ended(&self, before: Timestamp) -> Result<Tally, Error> {
        self.untyped.purge_ended(before).await
    }
}

impl<J: Standard, S: Query> Tracker<J, S> {
    /// Works out again when each open operation is due. Run it once after changing the job's
    /// `deadlines`: a due time is otherwise stored only when its operation is next written.
    ///
    /// It also repairs what a fast clock [dated in the future](crate::Health::future_dated), whose
    /// deadlines then count from now.
    pub async fn reschedule(&self) -> Result<Tally, Error> {
        self.untyped.reschedule().await
    }
}
