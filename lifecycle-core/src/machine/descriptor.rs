//! What the untyped layers know of a job type.

use core::time::Duration;

use super::Machine;
use crate::Error;

/// The constants of a job type, with its Rust type left out.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Descriptor {
    pub kind: &'static str,
    pub machine: &'static Machine,
    pub policy: &'static Policy,
    /// Refuses a stored job that does not fit today's type.
    #[cfg_attr(not(feature = "tracker"), expect(dead_code, reason = "only health asks"))]
    pub check_job: fn(&[u8]) -> Result<(), Error>,
}

/// What `#[lifecycle(..)]` said of a job type. The derive fills in every field.
#[derive(Debug)]
#[allow(missing_docs)]
pub struct Policy {
    pub max_retries: Option<u32>,
    pub speculative: bool,
    pub takeover: bool,
    pub recurring_ids: bool,
    pub outbox: bool,
    pub announce_conflicts: bool,
    pub budget: Option<u64>,
    pub owner: Option<&'static str>,
    pub queued: Option<Duration>,
    pub silence: Option<Duration>,
    pub parked: Option<Duration>,
    pub cancel: Option<Duration>,
    pub reconcile: Option<Duration>,
    pub running: Option<Duration>,
    pub total: Option<Duration>,
    /// The first retry's delay, and the longest.
    pub backoff: Option<(Duration, Duration)>,
}

impl Policy {
    /// That of a job type which sets nothing.
    #[cfg(feature = "tracker")]
    pub(crate) const NONE: Self = Self {
        max_retries: None,
        speculative: false,
        takeover: false,
        recurring_ids: false,
        outbox: false,
        announce_conflicts: false,
        budget: None,
        owner: None,
        queued: None,
        silence: None,
        parked: None,
        cancel: None,
        reconcile: None,
        running: None,
        total: None,
        backoff: None,
    };

    /// How long work with no deadline of its own may go without news before health lists it.
    pub(crate) const PATIENCE: Duration = Duration::from_secs(24 * 60 * 60);

    /// How long a worker may be silent before its work is unknown.
    pub(crate) fn silence_of_worker(&self) -> Duration {
        self.silence.unwrap_or(Duration::from_secs(5 * 60))
    }

    pub(crate) fn time_to_cancel(&self) -> Duration {
        self.cancel.unwrap_or(Duration::from_secs(5 * 60))
    }

    pub(crate) fn time_to_reconcile(&self) -> Duration {
        self.reconcile.unwrap_or(Duration::from_secs(60 * 60))
    }
}
