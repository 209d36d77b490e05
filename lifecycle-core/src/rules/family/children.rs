//! How a parent's children stand.

use core::{fmt, num::NonZeroU64};

use crate::base::named::{Coded, named_enum};

named_enum! {
    /// How a child counts for its parent.
    pub enum Standing {
        /// It has not ended, and waits for no person.
        Open = 0 "open",
        /// Nobody knows how it stands, so it does not count as ended.
        Unknown = 1 "unknown",
        /// It completed, or its own machine declares its ending a `success`.
        Succeeded = 2 "succeeded",
        /// It failed, and may be retried.
        Failed = 3 "failed",
        /// It failed, and only `rerun` or an amendment can reopen it.
        FailedForGood = 4 "failed_for_good",
        /// It was canceled.
        Canceled = 5 "canceled",
        /// It has not ended, and waits for a person.
        Waiting = 6 "waiting",
    }
}

impl Standing {
    /// Whether a child with this standing has ended.
    #[cfg_attr(not(feature = "tracker"), expect(dead_code, reason = "only stores ask"))]
    pub const fn has_ended(self) -> bool {
        !matches!(self, Self::Open | Self::Waiting | Self::Unknown)
    }
}

/// How many children have each standing. A store may have stopped counting at a cap.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Census([u64; Standing::ALL.len()]);

impl Census {
    pub fn of(self, standing: Standing) -> u64 {
        self.0[usize::from(standing.code())]
    }

    pub fn sum(self, standings: &[Standing]) -> u64 {
        standings.iter().fold(0, |sum, standing| sum.saturating_add(self.of(*standing)))
    }

    #[cfg(feature = "tracker")]
    pub fn with_more(mut self, standing: Standing, more: u64) -> Self {
        self.0[usize::from(standing.code())] = self.of(standing).saturating_add(more);
        self
    }

    pub fn not_ended(self) -> u64 {
        self.sum(&[Standing::Open, Standing::Waiting, Standing::Unknown])
    }
}

impl FromIterator<(Standing, u64)> for Census {
    fn from_iter<I: IntoIterator<Item = (Standing, u64)>>(counts: I) -> Self {
        let mut census = Self::default();
        for (standing, count) in counts {
            census.0[usize::from(standing.code())] = count;
        }
        census
    }
}

/// How the children of one join stand, counted from their own rows.
///
/// It prints as "312 of 500 done, 3 failed, 1 unknown".
#[derive(Clone, Copy, Debug, Eq, serde::Serialize, serde::Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema), schemars(transform = crate::base::schema::as_written))]
pub struct Children {
    created: u64,
    open: u64,
    unknown: u64,
    succeeded: u64,
    failed: u64,
    canceled: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    total: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    waiting: Option<NonZeroU64>,
    /// It also tells which failures are final. A copy that was read back lacks it.
    #[cfg(feature = "tracker")]
    #[serde(skip)]
    census: Census,
}

impl Children {
    #[cfg(feature = "tracker")]
    pub(crate) fn new(total: Option<u64>, census: Census) -> Self {
        Self {
            created: census.sum(Standing::ALL),
            open: census.sum(&[Standing::Open, Standing::Waiting]),
            waiting: NonZeroU64::new(census.of(Standing::Waiting)),
            unknown: census.of(Standing::Unknown),
            succeeded: census.of(Standing::Succeeded),
            failed: census.sum(&[Standing::Failed, Standing::FailedForGood]),
            canceled: census.of(Standing::Canceled),
            total,
            census,
        }
    }

    #[cfg(feature = "tracker")]
    pub(crate) fn census(&self) -> Census {
        self.census
    }

    /// How many children there will be in all, once the parent has said.
    pub fn total(&self) -> Option<u64> {
        self.total
    }

    /// How many have been created.
    pub fn created(&self) -> u64 {
        self.created
    }

    /// How many have not ended, apart from the unknown.
    pub fn open(&self) -> u64 {
        self.open
    }

    /// How many of the open ones wait for a person.
    pub fn waiting(&self) -> u64 {
        self.waiting.map_or(0, NonZeroU64::get)
    }

    /// How many are unknown.
    pub fn unknown(&self) -> u64 {
        self.unknown
    }

    /// How many have succeeded.
    pub fn succeeded(&self) -> u64 {
        self.succeeded
    }

    /// How many have failed, for good or not.
    pub fn failed(&self) -> u64 {
        self.failed
    }

    /// How many were canceled.
    pub fn canceled(&self) -> u64 {
        self.canceled
    }
}

/// Compares the public counts only, so that a copy read back from JSON equals its original.
impl PartialEq for Children {
    fn eq(&self, other: &Self) -> bool {
        let counts = |it: &Self| {
            (it.total, it.waiting, [it.open, it.unknown, it.succeeded, it.failed, it.canceled])
        };
        counts(self) == counts(other)
    }
}

impl fmt::Display for Children {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.total {
            Some(total) => write!(f, "{} of {total} done", self.succeeded())?,
            None => write!(f, "{} of {} so far done", self.succeeded(), self.created())?,
        }
        let others = [
            (self.failed(), "failed"),
            (self.canceled(), "canceled"),
            (self.unknown(), "unknown"),
            (self.waiting(), "waiting for a person"),
        ];
        others
            .into_iter()
            .filter(|(count, _)| *count > 0)
            .try_for_each(|(count, how)| write!(f, ", {count} {how}"))
    }
}
