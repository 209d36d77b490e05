//! Sending what waits in the outbox of a store that has no leases: by id, one row at a time.

use alloc::string::String;

use super::pass::undelivered;
use crate::{
    BoxError, Error,
    engine::history::EntryData,
    store::Outbox,
    tracker::{
        tally::Tally,
        untyped::{PAGE, UntypedTracker},
    },
};

impl<S: Outbox> UntypedTracker<S> {
    pub(super) async fn deliver_unleased<Sent>(
        &self,
        is_stopped: &(dyn Fn() -> bool + Sync),
        mut send: impl FnMut(String, EntryData) -> Sent,
    ) -> Result<Tally, Error>
    where
        Sent: Future<Output = Result<(), BoxError>>,
    {
        let (mut tally, mut last) = (Tally::default(), None::<(String, u64)>);
        loop {
            let after = last.as_ref().map(|(id, number)| (id.as_str(), *number));
            let page = self.store.pending(self.kind(), after, PAGE).await?;
            let is_last_page = page.len() < PAGE;
            for row in page {
                let (id, number, bytes) = (String::from(row.id()), row.number(), row.bytes());
                if is_stopped() {
                    return Ok(tally);
                }
                if tally.failures.last().is_none_or(|(blocked, _)| *blocked != id) {
                    let undelivered = |cause| undelivered(number, cause);
                    let sent = match self.job.decode_row(&id, bytes) {
                        Ok(entry) => {
                            send(id.clone(), entry.into_owned()).await.map_err(undelivered)
                        }
                        Err(unreadable) => Err(unreadable),
                    };
                    match sent {
                        Ok(()) => {
                            self.store.acknowledge(self.kind(), &id, number).await?;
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
