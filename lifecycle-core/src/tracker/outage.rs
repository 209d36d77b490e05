//! Recording a result through a short outage of the store.

use core::time::Duration;

use super::{Tracker, Written};
use crate::{Error, ErrorKind, Lifecycle, Snapshot, store::Store};

/// The waits between tries to record a result. After the last try the result is lost.
const WAITS: [Duration; 4] = [
    Duration::from_millis(50),
    Duration::from_millis(250),
    Duration::from_secs(1),
    Duration::from_secs(3),
];

impl<J: Lifecycle, S: Store> Tracker<J, S> {
    /// Makes a worker's update, and tries again for a few seconds while the store is at fault. A
    /// try that failed may have been committed, so `change` must be safe to repeat.
    pub(super) async fn update_patiently(
        &self,
        id: &str,
        mut change: impl FnMut(&mut Snapshot<J>) -> Result<(), Error>,
    ) -> Result<Snapshot<J>, Error> {
        let mut waits = WAITS.into_iter();
        loop {
            match (self.update_as_worker(id, &mut change).await, waits.next()) {
                (Err(error), Some(wait)) if is_outage(&error) => {
                    self.untyped.job.clock().sleep(wait).await;
                }
                (written, _) => return written.map(Written::into_operation),
            }
        }
    }
}

/// Whether the store is at fault, so that the same call may work later.
pub(super) fn is_outage(error: &Error) -> bool {
    match error.kind() {
        ErrorKind::Store(fault) => fault != crate::StoreFault::Unsupported,
        kind => matches!(kind, ErrorKind::MaybeCommitted(_) | ErrorKind::Contended),
    }
}
