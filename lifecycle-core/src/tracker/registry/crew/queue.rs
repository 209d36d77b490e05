//! When to look for ready work, and where.

use alloc::{string::String, sync::Arc, vec::Vec};
use core::{
    hash::BuildHasher, mem, num::NonZeroUsize, sync::atomic::Ordering::Relaxed, time::Duration,
};
use std::{hash::RandomState, time::Instant};

use futures_lite::future::or;
use lru::LruCache;

use super::{
    Shift,
    claim::{Claimer, Start, Taken},
};
use crate::{
    Error, Standard, Timestamp, Tracker,
    store::{Condition, FullStore, Order, Plan, Query, Reserved},
    tracker::{registry::Failures, timer, untyped::PAGE, work::run::LocalWork},
};

/// Work can appear behind the place that it has got to, so it goes back to the head this often.
const BETWEEN_RETURNS: Duration = Duration::from_secs(1);
/// Each job that it could not claim puts the return off, so that they take little of its time.
const REST_PER_PASSED_OVER: Duration = Duration::from_millis(5);
/// After a lost race it moves ahead by a random stretch of up to this many batches, and jobs.
const BATCHES_AHEAD: usize = 64;
const FURTHEST_AHEAD: usize = 2048;
/// How many jobs that it could not claim it remembers having told of.
const MOST_TOLD: NonZeroUsize = NonZeroUsize::new(4096).unwrap();

/// One host's way along the ready work.
pub(super) struct Queue<'a, J: Standard> {
    tracker: &'a Tracker<J, Arc<dyn FullStore>>,
    shift: &'a Shift,
    claimer: Claimer<'a, J>,
    /// A single pass takes only what was ready at this time.
    began_at: Timestamp,
    after: Option<(Timestamp, String)>,
    left_head_at: Instant,
    passed_over: u32,
    searched_at: Instant,
    may_have_more: bool,
    /// Whether another host is claiming at the same place.
    is_crowded: bool,
    failures: Failures,
    told: LruCache<String, ()>,
}

impl<'a, J: Standard> Queue<'a, J> {
    pub fn new(tracker: &'a Tracker<J, Arc<dyn FullStore>>, shift: &'a Shift) -> Self {
        tracker.untyped.job.local.lookouts.fetch_add(1, Relaxed);
        Self {
            tracker,
            shift,
            claimer: Claimer::new(tracker, &shift.actor),
            began_at: tracker.now(),
            after: None,
            left_head_at: Instant::now(),
            passed_over: 0,
            searched_at: Instant::now(),
            may_have_more: true,
            is_crowded: false,
            failures: Failures::default(),
            told: LruCache::sparse(MOST_TOLD),
        }
    }

    fn local(&self) -> &'a LocalWork {
        &self.tracker.untyped.job.local
    }

    /// Waits until there may be something to claim. False if a single pass is over.
    pub async fn wait(&mut self) -> bool {
        let Some(interval) = self.shift.interval else {
            return self.may_have_more && self.failures.rest().is_zero();
        };
        let interval =
            if self.claimer.has_put_off { interval.min(BETWEEN_RETURNS) } else { interval };
        if !self.failures.rest().is_zero() {
            timer::sleep(self.failures.rest()).await;
            self.may_have_more = true;
        }
        loop {
            let became_ready = self.local().became_ready.listen();
            let to_next_poll = interval.saturating_sub(self.searched_at.elapsed());
            self.may_have_more |= to_next_poll.is_zero();
            if self.may_have_more || self.local().has_ready() {
                return true;
            }
            or(became_ready, timer::sleep(to_next_poll)).await;
        }
    }

    /// Claims up to `room` jobs, those that have been ready longest first.
    pub async fn claim(&mut self, room: usize) -> Vec<Start<J>> {
        // With nothing older to be had, work from this process needs no search.
        let named = self.local().take_ready(room).filter(|_| !self.may_have_more);
        let taken = match named {
            _ if room == 0 => Ok(Taken::default()),
            Some(ids) => {
                let found = ids.into_iter().map(|id| (Timestamp::MIN, id)).collect();
                Ok(self.claimer.claim(Reserved::new(found)).await)
            }
            None => self.search(room.min(PAGE)).await,
        };
        let Taken { starts, refused, failure, .. } =
            taken.unwrap_or_else(|error| Taken { failure: Some(error), ..Taken::default() });
        self.failures.note(failure.is_some());
        let refused = refused.into_iter().filter(|(id, _)| self.told.put(id.clone(), ()).is_none());
        for trouble in
            refused.map(|(id, error)| (Some(id), error)).chain(failure.map(|it| (None, it)))
        {
            let _ = self.shift.troubles.send(trouble);
        }
        starts
    }

    async fn search(&mut self, limit: usize) -> Result<Taken<J>, Error> {
        let is_single_pass = self.shift.interval.is_none();
        let stay = self.shift.interval.map(|interval| {
            interval.min(BETWEEN_RETURNS).max(REST_PER_PASSED_OVER * self.passed_over)
        });
        // While claims fail, the jobs at the head may be why.
        if self.failures.rest().is_zero()
            && stay.is_some_and(|stay| self.left_head_at.elapsed() >= stay)
        {
            self.return_to_head();
        }
        if mem::take(&mut self.is_crowded) {
            self.move_ahead(self.shift.concurrency.get().min(PAGE)).await?;
        }
        let Some(plan) = self.plan() else { return Ok(Taken::default()) };
        self.searched_at = Instant::now();
        let mut reserved = self.tracker.untyped.store.reserve(J::KIND, &plan, limit).await?;
        reserved.found.truncate(limit);
        let (count, last) = (reserved.found.len(), reserved.found.last().cloned());
        let taken = self.claimer.claim(reserved).await;

        let unclaimed = if taken.failure.is_some() { count } else { count - taken.starts.len() };
        self.passed_over = self.passed_over.saturating_add(unclaimed as u32);
        // Otherwise a job at the head that is slow to pass over would be the only one ever tried.
        if count > 0 && taken.starts.is_empty() {
            self.left_head_at += self.searched_at.elapsed();
        }
        let was_past_head = self.after.is_some();
        self.after = last.or(self.after.take());
        self.may_have_more = count == limit;
        if !self.may_have_more && self.passed_over == 0 && !is_single_pass {
            self.return_to_head();
            self.may_have_more = was_past_head;
        }
        self.is_crowded = taken.has_lost_race && self.may_have_more && !is_single_pass;
        Ok(taken)
    }

    /// The search for what is ready past its place.
    fn plan(&self) -> Option<Plan> {
        let until = if self.shift.interval.is_none() { self.began_at } else { self.tracker.now() };
        let after = self.after.as_ref().map(|(time, id)| (*time, id.as_str()));
        Plan::choices(&[Condition::ReadyBy(until)], Order::Oldest, after).pop()
    }

    /// Leaves a stretch of the queue to the host that won the race, which goes on from here. Otherwise
    /// the two would meet at every batch, on a store that cannot reserve.
    async fn move_ahead(&mut self, batch: usize) -> Result<(), Error> {
        let Some(plan) = self.plan() else { return Ok(()) };
        let longest = (batch * BATCHES_AHEAD).min(FURTHEST_AHEAD);
        let mut ahead = self.tracker.untyped.store.search(J::KIND, &plan, longest).await?;
        ahead.truncate(RandomState::new().hash_one(batch) as usize % (ahead.len() + 1));
        self.after = ahead.pop().or(self.after.take());
        Ok(())
    }

    fn return_to_head(&mut self) {
        (self.after, self.passed_over, self.left_head_at) = (None, 0, Instant::now());
        self.claimer.has_put_off = false;
    }
}

impl<J: Standard> Drop for Queue<'_, J> {
    fn drop(&mut self) {
        self.local().lookouts.fetch_sub(1, Relaxed);
    }
}
