//! How a commit reaches the workers of the same process, without waiting for a poll or a heartbeat.

use alloc::{collections::VecDeque, string::String, sync::Arc, vec::Vec};
use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::{
    collections::HashMap,
    sync::{Mutex, MutexGuard, PoisonError},
};

use event_listener::Event;

use super::signals::{Abort, Signals};
use crate::{Action, Claim, State, Timestamp, operation::untyped::Untyped};

/// Past this many, a search finds ready work as quickly as its ids do.
const MOST_NAMED: usize = 64;

/// What a tracker and its clones know of their workers.
#[derive(Default)]
pub(in crate::tracker) struct LocalWork {
    /// The segment of each job that is running here, and the way to reach it.
    running: Mutex<HashMap<String, (u64, Arc<Signals>)>>,
    /// The last cancels that found no such job. One may have come just after its claim.
    unheard: Mutex<VecDeque<String>>,
    /// How many registries look out for ready work.
    pub lookouts: AtomicUsize,
    ready: Mutex<Vec<String>>,
    pub became_ready: Event,
    /// Told of each commit after which an undo is owed.
    pub undo_owed: Event,
}

/// Keeps a running job within reach.
pub(in crate::tracker) struct Listening<'a> {
    local: &'a LocalWork,
    id: &'a str,
    segment: u64,
    pub may_have_missed_cancel: bool,
}

impl LocalWork {
    fn running(&self) -> MutexGuard<'_, HashMap<String, (u64, Arc<Signals>)>> {
        self.running.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn unheard(&self) -> MutexGuard<'_, VecDeque<String>> {
        self.unheard.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn ready(&self) -> MutexGuard<'_, Vec<String>> {
        self.ready.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn listen<'a, J>(&'a self, claim: &'a Claim<J>, signals: &Arc<Signals>) -> Listening<'a> {
        self.running().insert(claim.id().into(), (claim.segment(), signals.clone()));
        let may_have_missed_cancel = self.unheard().iter().any(|id| id == claim.id());
        Listening { local: self, id: claim.id(), segment: claim.segment(), may_have_missed_cancel }
    }

    /// Takes in an operation that has been committed.
    pub fn note(&self, operation: &Untyped, now: impl FnOnce() -> Timestamp) {
        let Some(standard) = operation.standard() else { return };
        let (id, summary) = (operation.engine().id(), operation.engine().summary());
        if standard.owes_undo() {
            self.undo_owed.notify(usize::MAX);
        }
        let is_canceled = standard.state() == State::Canceled;
        if is_canceled || standard.cancel_request().is_some() {
            // A write may be announced late, after a rerun has begun another segment.
            let running = self.running();
            let job = running.get(id).filter(|it| it.0 < summary.last_entry()).cloned();
            if job.is_none() {
                let mut unheard = self.unheard();
                unheard.truncate(MOST_NAMED);
                unheard.push_front(id.into());
            }
            drop(running);
            match job {
                Some((_, signals)) if is_canceled => signals.abort(Abort::Superseded),
                Some((_, signals)) => signals.request_cancel(),
                None => {}
            }
        }
        // Work that was just handed back waits for a poll, or it could go round without a pause.
        let is_handed_back = (summary.action(), summary.previous(), summary.changed_in())
            == (Action::Release, Some(State::Running.id()), summary.last_entry());
        if self.lookouts.load(Relaxed) > 0
            && !is_handed_back
            && standard.ready_at().is_some_and(|time| time <= now().max(summary.changed_at()))
        {
            let mut ready = self.ready();
            if ready.len() <= MOST_NAMED && !ready.iter().any(|known| known == id) {
                ready.push(id.into());
            }
            drop(ready);
            self.became_ready.notify(usize::MAX);
        }
    }

    #[cfg(feature = "tokio")]
    pub fn has_ready(&self) -> bool {
        !self.ready().is_empty()
    }

    /// Takes the ids of what has become ready, unless there were more than `most`.
    #[cfg(feature = "tokio")]
    pub fn take_ready(&self, most: usize) -> Option<Vec<String>> {
        Some(core::mem::take(&mut *self.ready())).filter(|ids| ids.len() <= most.min(MOST_NAMED))
    }
}

impl Drop for Listening<'_> {
    fn drop(&mut self) {
        let mut running = self.local.running();
        if running.get(self.id).is_some_and(|(segment, _)| *segment == self.segment) {
            running.remove(self.id);
        }
    }
}
