//! When a remedy will next be tried, which no index says.

use alloc::string::String;
use core::{iter::successors, time::Duration};

use super::{FIRST_WAIT, Member, Patrol};
use crate::{
    Error, Timestamp,
    operation::untyped::Untyped,
    tracker::{search::Criteria, untyped::PAGE},
};

const MOMENT: Duration = Duration::from_micros(1);

impl Patrol {
    /// The time of its next try, if that is after now and no later than `limit`.
    pub async fn next_try(
        &self,
        member: &Member,
        limit: Timestamp,
    ) -> Result<Option<Timestamp>, Error> {
        let (now, criteria) = (member.tracker.now(), Criteria::oldest([self.remedy.among.clone()]));
        let (mut after, mut next) = (None::<String>, None);
        loop {
            let page = member.tracker.search(&criteria, after.as_deref(), PAGE).await?;
            let tries = page.operations.iter().filter_map(|op| self.next_try_at(op, now, limit));
            next = tries.filter(|time| now < *time && *time <= limit).chain(next).min();
            after = page.next;
            if after.is_none() {
                return Ok(next);
            }
        }
    }

    fn next_try_at(&self, op: &Untyped, now: Timestamp, limit: Timestamp) -> Option<Timestamp> {
        let need = |time| (self.remedy.need)(op, time);
        let needed_at = first_time(now, limit, |time| need(time).is_some())?;
        let tried = self.tried();
        let earlier = tried.peek(op.engine().id()).filter(|it| Some(it.spell) == need(needed_at));
        Some(needed_at).max(earlier.and_then(|it| it.next)).max(self.rests_until(now))
    }
}

/// The first time from `now` to `limit` at which `holds` does. It may stop holding again, as when a
/// call can be repeated only for a while, so the search goes outwards before it narrows.
fn first_time(
    now: Timestamp,
    limit: Timestamp,
    holds: impl Fn(Timestamp) -> bool,
) -> Option<Timestamp> {
    let further = |time: &Timestamp| {
        // The limit may be the very time at which it stops holding, as when a timeout falls due.
        let bound = if *time + MOMENT < limit { limit - MOMENT } else { limit };
        (*time < limit).then(|| bound.min(*time + time.since(now).max(FIRST_WAIT)))
    };
    let (mut early, mut late) = (now, successors(Some(now), further).find(|time| holds(*time))?);
    while late.since(early) > MOMENT {
        let middle = early + late.since(early) / 2;
        *if holds(middle) { &mut late } else { &mut early } = middle;
    }
    Some(late)
}
