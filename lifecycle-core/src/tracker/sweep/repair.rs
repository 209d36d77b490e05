//! Putting stored due times right, after a changed deadline or a fast clock.
//!
//! A due time is worked out by whichever host last wrote the operation, so during a deploy wrong ones
//! keep appearing. A *round* compares every open operation with the index, and is repeated.

use alloc::{boxed::Box, format, string::String, vec::Vec};
use core::{hash::BuildHasher, time::Duration};
use std::{
    collections::{HashMap, HashSet},
    hash::RandomState,
    time::Instant,
};

use futures_lite::future::yield_now;

use crate::{
    Error, ErrorKind, Timestamp,
    engine::is_ahead,
    operation::untyped::Untyped,
    store::{Condition, Order, Query, Store},
    tracker::{
        commit::Expect,
        search::{Criteria, open_in},
        timer,
        untyped::{PAGE, UntypedTracker},
    },
};

const SHORTEST_REST: Duration = Duration::from_secs(60);
/// The rest after a round grows with what it read, so rounds read 20 operations a second on average.
const REST_PER_OPERATION: Duration = Duration::from_millis(50);
/// A due time that seems too early may be that of a host with a shorter deadline. It is put off only
/// once it has been ignored for this long, so two releases do not undo each other's repairs.
const GRACE: Duration = Duration::from_secs(5 * 60);
/// A host with a slow clock finds healthy work to be in the future, and other hosts undo its
/// sightings. It notes one for the same operation no more often than this.
const BETWEEN_SIGHTINGS: Duration = Duration::from_secs(60 * 60);

/// How many times as long as a page took a gentle round then pauses.
const REST_PER_PAGE: u32 = 19;
const LONGEST_PAUSE: Duration = Duration::from_millis(500);

/// How fast a round goes.
#[derive(Clone, Copy)]
pub(in crate::tracker) enum Pace {
    Full,
    /// It leaves the store to the workers, which a long backlog needs most.
    Gentle,
}

/// What a host remembers from one round to the next. It knows operations by their ids' hashes.
#[derive(Default)]
pub(in crate::tracker) struct Rounds {
    rest: Option<Span>,
    hasher: RandomState,
    sighted: HashSet<u64>,
    keeps_sighted: Option<Span>,
}

/// A stretch of time, which also ends if the clock is set back before it.
#[derive(Clone, Copy)]
struct Span {
    from: Timestamp,
    length: Duration,
}

impl Span {
    fn holds(self, now: Timestamp) -> bool {
        !is_ahead(self.from, now) && now < self.from + self.length
    }
}

impl Rounds {
    pub fn is_resting(&self, now: Timestamp) -> bool {
        self.rest.is_some_and(|rest| rest.holds(now))
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Repair {
    /// Write it as it is, which works out its due time again.
    Rewrite,
    /// The same, for the sake of the sighting that the write makes.
    Sight,
    /// Count from now whatever is dated in the future.
    Redate,
}

impl<S: Query> UntypedTracker<S> {
    /// Makes one round. It leaves what it cannot read, which health lists.
    pub async fn repair(
        &self,
        rounds: &mut Rounds,
        pace: Pace,
        is_stopped: &(dyn Fn() -> bool + Sync),
        on_failure: &(dyn Fn(String, Error) + Sync),
    ) -> Result<(), Error> {
        let now = self.now();
        if !rounds.keeps_sighted.is_some_and(|span| span.holds(now)) {
            rounds.sighted = HashSet::new();
            rounds.keeps_sighted = Some(Span { from: now, length: BETWEEN_SIGHTINGS });
        }
        rounds.rest = Some(Span { from: now, length: SHORTEST_REST });
        let stored = self.stored_due_times(&rounds.hasher, is_stopped).await?;
        let open = Criteria::oldest([open_in(self.job.descriptor.machine)]);
        let (mut after, mut read) = (None::<String>, 0_u32);
        while !is_stopped() {
            let began = Instant::now();
            let page = self.search(&open, after.as_deref(), PAGE).await?;
            read = read.saturating_add(page.len() as u32);
            // A child that an earlier release ended has left no recount. Writing its parent makes one.
            let views = page.operations.iter().filter_map(|it| it.standard()).collect();
            let mut overlooked = self.overlooked_joins(views).await?;
            overlooked.extend(self.overlooked_flags(&page.operations).await?);
            let mut wrong = Vec::new();
            for operation in &page.operations {
                let key = rounds.hasher.hash_one(operation.engine().id());
                let repair = self.repair_for(operation, stored.get(&key).copied()).await?;
                let repair =
                    repair.filter(|it| *it != Repair::Sight || !rounds.sighted.contains(&key));
                let repair = repair
                    .or(overlooked.contains(&operation.engine().id()).then_some(Repair::Rewrite));
                wrong.extend(repair.map(|repair| (&**operation, repair)));
            }
            self.make_repairs(&wrong, rounds, on_failure).await;
            after = page.next;
            if after.is_none() {
                let length = REST_PER_OPERATION.saturating_mul(read).max(SHORTEST_REST);
                rounds.rest = Some(Span { from: self.now(), length });
                return Ok(());
            }
            match pace {
                Pace::Full => yield_now().await,
                Pace::Gentle => {
                    timer::sleep((began.elapsed() * REST_PER_PAGE).min(LONGEST_PAUSE)).await
                }
            }
        }
        rounds.rest = None;
        Ok(())
    }

    /// The ids of those that an earlier release flagged, and so left out of the index of flags.
    async fn overlooked_flags<'a>(
        &self,
        oldest_first: &'a [Box<Untyped>],
    ) -> Result<Vec<&'a str>, Error> {
        let flagged: Vec<_> = oldest_first.iter().filter(|it| it.is_flagged()).collect();
        let (Some(first), Some(last)) = (flagged.first(), flagged.last()) else {
            return Ok(Vec::new());
        };
        let [first, last] = [first, last].map(|it| it.engine().summary().created_at());
        let among = [Condition::Flagged, Condition::Created(first..=last)];
        let indexed = self.places(&among, Order::Oldest, None, usize::MAX).await?;
        let indexed: HashSet<&str> = indexed.iter().map(|(_, id)| id.as_str()).collect();
        Ok(flagged.iter().map(|it| it.engine().id()).filter(|id| !indexed.contains(id)).collect())
    }

    async fn stored_due_times(
        &self,
        hasher: &RandomState,
        is_stopped: &(dyn Fn() -> bool + Sync),
    ) -> Result<HashMap<u64, Timestamp>, Error> {
        const LONG_PAGE: usize = 16 * PAGE;
        let (mut times, mut last) = (HashMap::new(), None::<(Timestamp, String)>);
        loop {
            let after = last.as_ref().map(|(time, id)| (*time, id.as_str()));
            let mut page = self.store.due(self.kind(), Timestamp::MAX, after, LONG_PAGE).await?;
            times.extend(page.iter().map(|(time, id)| (hasher.hash_one(id.as_str()), *time)));
            if page.len() < LONG_PAGE || is_stopped() {
                return Ok(times);
            }
            last = page.pop();
            yield_now().await;
        }
    }

    /// What an operation needs, given the due time that it had when the round began.
    async fn repair_for(
        &self,
        operation: &Untyped,
        stored: Option<Timestamp>,
    ) -> Result<Option<Repair>, Error> {
        let now = self.now();
        if let Some(date) = operation.future_date(now).filter(|_| self.server_confirms(now)) {
            let mut redated = operation.clone();
            redated.reschedule(now);
            if redated.future_date(now) != Some(date) || redated.due_at() != operation.due_at() {
                return Ok(Some(Repair::Redate));
            }
        }
        let (sighting, repair) = match operation.sighting(now) {
            None if operation.is_far_ahead_of(now) => (Some(now), Repair::Sight),
            sighting => (sighting, Repair::Rewrite),
        };
        let right = operation.due_in_store(sighting);
        let is_wrong = match (stored, right) {
            (None, None) => false,
            (Some(stored), None) => stored + GRACE < now,
            (Some(stored), Some(right)) if stored <= right => {
                stored < right && stored + GRACE < now
            }
            (_, Some(_)) => true,
        };
        // It may have been written since the round began.
        let is_wrong = is_wrong && !self.is_stored_as_due(operation.engine().id(), right).await?;
        Ok(is_wrong.then_some(repair))
    }

    /// Whether the database server's clock shows that this host's is not the wrong one.
    fn server_confirms(&self, now: Timestamp) -> bool {
        let server = self.store.server_time();
        server.is_some_and(|server| !is_ahead(server, now) && !is_ahead(now, server))
    }

    async fn is_stored_as_due(&self, id: &str, time: Option<Timestamp>) -> Result<bool, Error> {
        let Some(time) = time else { return Ok(false) };
        let next = self.store.due(self.kind(), time, Some((time, &just_before(id))), 1).await?;
        Ok(next.first().is_some_and(|(_, found)| found == id))
    }

    async fn make_repairs(
        &self,
        wrong: &[(&Untyped, Repair)],
        rounds: &mut Rounds,
        on_failure: &(dyn Fn(String, Error) + Sync),
    ) {
        if wrong.is_empty() {
            return;
        }
        let ids: Vec<&str> = wrong.iter().map(|(operation, _)| operation.engine().id()).collect();
        let results = self.transact(&ids, Expect::Anything, |index, draft| {
            let (now, (judged, repair)) = (draft.now(), wrong[index]);
            let operation = draft.existing()?;
            match repair {
                Repair::Redate => operation.reschedule(now),
                // Whoever has written it since has stored a due time, for the next round to judge.
                _ if operation.baseline() != judged.baseline() => {}
                Repair::Rewrite | Repair::Sight => operation.engine_mut().touch(),
            }
            Ok(())
        });
        for (index, result) in results.await.into_iter().enumerate() {
            match result {
                Ok(_) if wrong[index].1 == Repair::Sight => {
                    rounds.sighted.insert(rounds.hasher.hash_one(ids[index]));
                }
                Err(error) if error.kind() != ErrorKind::Purged => {
                    on_failure(ids[index].into(), error);
                }
                _ => {}
            }
        }
    }
}

/// Text that sorts before `id`, with next to no id between the two.
fn just_before(id: &str) -> String {
    let mut characters = id.chars();
    let lower = characters.next_back().and_then(|last| ('\u{1}'..last).next_back());
    let start = characters.as_str();
    lower.map_or_else(|| start.into(), |lower| format!("{start}{lower}{}", char::MAX))
}
