//! Sparing a join that tolerates many failures from counting them all again at each one.
//!
//! After a count, a host lets a small share of the failures that the join can still take go by
//! uncounted. The share shrinks to nothing as the limit nears. If other hosts use up the rest
//! meanwhile, the join is broken by the next count, which is a sweep's at the latest.

use alloc::string::String;
use core::time::Duration;
use std::{
    collections::HashMap,
    sync::{Mutex, MutexGuard, PoisonError},
};

use crate::{
    Timestamp,
    operation::untyped::Untyped,
    rules::{
        family::{Census, Standing},
        standard::StandardView,
    },
};

/// A host takes one in this many of the failures that are left.
const SHARES: u64 = 64;
/// A count is relied on for this long.
const SHELF_LIFE: Duration = Duration::from_secs(1);
const MOST_PARENTS: usize = 1024;

/// This host's shares, by the parent's id.
#[derive(Default)]
pub(in crate::tracker) struct Leeway(Mutex<HashMap<String, Share>>);

struct Share {
    /// The parent's version. Any write to it may have changed its join.
    version: u64,
    counted_at: Timestamp,
    failures: u64,
}

impl Leeway {
    fn shares(&self) -> MutexGuard<'_, HashMap<String, Share>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Takes a new share from a count of the parent's children.
    pub(super) fn renew(&self, parent: &Untyped, census: Census, now: Timestamp) {
        let failed = census.sum(&[Standing::Failed, Standing::FailedForGood, Standing::Canceled]);
        let tolerance = parent.standard().and_then(StandardView::tolerance).unwrap_or(0);
        let failures = tolerance.saturating_sub(failed) / SHARES;
        let (id, mut shares) = (parent.engine().id(), self.shares());
        if failures == 0 {
            shares.remove(id);
            return;
        }
        if shares.len() >= MOST_PARENTS {
            shares.clear();
        }
        shares.insert(id.into(), Share { version: parent.version(), counted_at: now, failures });
    }

    /// Takes these failures off the parent's share, and says whether it covered them.
    pub(super) fn spend(&self, parent: &Untyped, failures: u64, now: Timestamp) -> bool {
        let mut shares = self.shares();
        let covers = |share: &&mut Share| {
            share.version == parent.version()
                && (share.counted_at..share.counted_at + SHELF_LIFE).contains(&now)
                && share.failures >= failures
        };
        let Some(share) = shares.get_mut(parent.engine().id()).filter(covers) else { return false };
        share.failures -= failures;
        true
    }
}
