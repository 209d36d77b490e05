//! What the test kit asks of a registry, so that it can jump from one due time to the next.

use alloc::vec::Vec;
use core::time::Duration;

use super::Registry;
use crate::{Error, Health, Timestamp, store::Query};

impl Registry {
    /// Refuses a choice of duties that every pass would tell `on_error` of.
    pub(crate) fn check_duties(&self) -> Result<(), Error> {
        for member in &self.members {
            let mistake = member.idle_undos.first();
            #[cfg(feature = "tokio")]
            let mistake = mistake.or(member.worker.as_ref().and(member.concurrency.as_ref().err()));
            if let Some(mistake) = mistake {
                let kind = member.tracker.kind();
                return Err(mistake.clone().about(format_args!("the duties of {kind} are wrong")));
            }
        }
        Ok(())
    }

    /// A job type whose tracker does not go by the clock that shows `now`.
    pub(crate) fn kind_on_other_clock(&self, now: Timestamp) -> Option<&'static str> {
        let mut trackers = self.members.iter().map(|member| &member.tracker);
        trackers.find(|it| !it.job.has_own_clock() || it.now() != now).map(|it| it.kind())
    }

    /// Has the next pass purge whatever is old enough, however recent the last round was.
    pub(crate) fn end_purge_rests(&self) {
        self.members.iter().for_each(|member| *member.purge_rest() = None);
    }

    /// How long each job type that purges keeps what is final.
    pub(crate) fn retentions(&self) -> impl Iterator<Item = (&'static str, Duration)> {
        self.members.iter().filter_map(|member| Some((member.tracker.kind(), member.retention?)))
    }

    /// How long a sender that has died holds up each outbox.
    pub(crate) fn leases(&self) -> impl Iterator<Item = Duration> {
        self.members.iter().filter_map(|member| Some(member.delivery.as_ref()?.0.lease()))
    }

    /// The first time after now at which there is something to sweep, start or recover, or `limit`
    /// if that comes first.
    pub(crate) async fn next_due(&self, mut limit: Timestamp) -> Result<Timestamp, Error> {
        for member in &self.members {
            let tracker = &member.tracker;
            let after_now = Some((tracker.now() + Duration::from_micros(1), ""));
            let due = tracker.store.due(tracker.kind(), limit, after_now, 1).await?;
            limit = due.first().map_or(limit, |(time, _)| *time);
            for patrol in &member.patrols {
                limit = patrol.next_try(member, limit).await?.unwrap_or(limit);
            }
        }
        Ok(limit)
    }

    /// The health of each job type.
    pub(crate) async fn health(&self) -> Result<Vec<Health<()>>, Error> {
        let mut reports = Vec::new();
        for member in &self.members {
            reports.push(member.tracker.health().await?);
        }
        Ok(reports)
    }
}
