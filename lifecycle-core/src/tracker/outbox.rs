//! Notifications that survive a crash.

use alloc::string::String;

use super::{PAGE, Tally, Tracker, read::read_row};
use crate::{
    BoxError, Entry, Error, Lifecycle,
    error::error,
    store::{Outbox, Pending},
};

impl<J: Lifecycle, S: Outbox> Tracker<J, S> {
    /// Puts each move in the store's outbox, in the commit that makes it, for
    /// [`deliver`](Self::deliver) to send. Every tracker that writes this job type needs it.
    #[must_use]
    pub fn with_outbox(mut self) -> Self {
        self.settings.uses_outbox = true;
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
        let (mut tally, mut last) = (Tally::default(), None::<(String, u64)>);
        loop {
            let after = last.as_ref().map(|(id, number)| (id.as_str(), *number));
            let page = self.store.pending(J::KIND, after, PAGE).await?;
            let is_last_page = page.len() < PAGE;
            for Pending { id, number, bytes, .. } in page {
                if tally.failures.last().is_none_or(|(blocked, _)| *blocked != id) {
                    let undelivered = |cause| {
                        error!(Undelivered, "entry {number} was not taken").caused_by(cause)
                    };
                    let sent = match read_row::<J>(&id, &bytes).map(Entry::new) {
                        Ok(entry) => send(id.clone(), entry).await.map_err(undelivered),
                        Err(unreadable) => Err(unreadable),
                    };
                    match sent {
                        Ok(()) => {
                            self.store.acknowledge(J::KIND, &id, number).await?;
                            tally.done += 1;
                        }
                        Err(error) => tally.failures.push((id.clone(), error)),
                    }
                }
                last = Some((id, number));
            }
            if is_last_page {
                return Ok(tally);
            }
        }
    }
}
