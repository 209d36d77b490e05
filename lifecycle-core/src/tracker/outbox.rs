//! Notifications that survive a crash.

use alloc::string::String;

use super::{Tally, Tracker};
use crate::{BoxError, Entry, Error, Lifecycle, store::Outbox};

impl<J: Lifecycle, S: Outbox> Tracker<J, S> {
    /// Puts each move in the store's outbox, in the commit that makes it, for
    /// [`deliver`](Self::deliver) to send. Every tracker that writes this job type needs it.
    #[must_use]
    pub fn with_outbox(mut self) -> Self {
        self.untyped.settings_mut().uses_outbox = true;
        self
    }

    /// Passes each waiting move to `send`, with its operation's id, and acknowledges those that it
    /// takes. Call it again from time to time.
    ///
    /// Delivery is at least once, so a receiver should know a repeat by its id and
    /// [number](Entry::number). It is in order for each operation: after a failure, that
    /// operation's later moves wait for the next call, and the others go on.
    pub async fn deliver<Sent>(
        &self,
        mut send: impl FnMut(String, Entry<J::State>) -> Sent,
    ) -> Result<Tally, Error>
    where
        Sent: Future<Output = Result<(), BoxError>>,
    {
        self.untyped.deliver(|id, entry| send(id, Entry::new(entry))).await
    }
}
