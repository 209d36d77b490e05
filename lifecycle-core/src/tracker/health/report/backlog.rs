//! How far behind the outbox is.

use core::time::Duration;

use crate::{store::Backlog, view::micros};

/// The messages in a job type's outbox.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema), schemars(transform = crate::base::schema::as_written))]
pub struct OutboxBacklog {
    pub(super) waiting: u64,
    pub(super) failing: u64,
    pub(super) set_aside: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) oldest_micros: Option<u64>,
}

impl OutboxBacklog {
    pub(crate) fn new(backlog: &Backlog, oldest: Option<Duration>) -> Self {
        let Backlog { waiting, failing, set_aside, .. } = *backlog;
        Self { waiting, failing, set_aside, oldest_micros: oldest.map(micros) }
    }

    /// How many have not been delivered, apart from those set aside.
    pub fn waiting(&self) -> u64 {
        self.waiting
    }

    /// How many of those have failed at least once.
    pub fn failing(&self) -> u64 {
        self.failing
    }

    /// How many were [set aside](crate::Tracker::list_set_aside), and wait for a person.
    pub fn set_aside(&self) -> u64 {
        self.set_aside
    }

    /// The age of the oldest that is waiting.
    pub fn oldest(&self) -> Option<Duration> {
        self.oldest_micros.map(Duration::from_micros)
    }
}
