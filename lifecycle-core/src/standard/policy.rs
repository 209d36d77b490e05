//! A job type's attributes.

use core::time::Duration;

/// What `#[lifecycle(..)]` said of a job type. The derive fills in every field.
#[derive(Debug)]
#[allow(missing_docs)]
pub struct Policy {
    pub max_retries: Option<u32>,
    pub speculative: bool,
    pub takeover: bool,
    pub budget: Option<u64>,
    pub owner: Option<&'static str>,
    pub queued: Option<Duration>,
    pub silence: Option<Duration>,
    pub parked: Option<Duration>,
    pub cancel: Option<Duration>,
    pub reconcile: Option<Duration>,
}

impl Policy {
    pub(super) fn time_to_cancel(&self) -> Duration {
        self.cancel.unwrap_or(Duration::from_secs(5 * 60))
    }

    pub(super) fn time_to_reconcile(&self) -> Duration {
        self.reconcile.unwrap_or(Duration::from_secs(60 * 60))
    }
}
