//! The standard lifecycle's deadlines, and what their passing does.

use core::time::Duration;

#[cfg(feature = "tracker")]
use super::PauseReason;
use super::{StandardEditor, StandardView, state::State};
use crate::{
    Action, Error, Overdue, Timestamp,
    engine::{Origin, Slot},
    rules::deadline::Deadline,
};

/// A *reminder* is a sweep returning work that is late in the queue, so that its message is sent
/// again. This is the longest gap between two, unless the `queued` deadline is longer.
const LONGEST_REMINDER: Duration = Duration::from_secs(24 * 60 * 60);

impl StandardView<'_> {
    pub fn deadline(self, which: Overdue) -> Option<Timestamp> {
        let (policy, since) = (self.engine.policy(), self.engine.moved_at());
        match (which, self.state()) {
            (Overdue::Queued, State::Accepted | State::Queued) => {
                let allowed = policy.queued?;
                Some(self.ready_since() + allowed)
            }
            (Overdue::Running, State::Running) if !self.is_joining() => {
                Some(self.segment_began_at() + policy.running?)
            }
            (Overdue::Total, state) if !state.is_terminal() => {
                Some(self.engine.summary().created_at() + policy.total?)
            }
            (Overdue::Parked, State::AwaitingApproval) if !self.waits_for_a_time() => {
                Some(since + policy.parked?)
            }
            (Overdue::Cancel, State::Running | State::AwaitingApproval | State::Unknown) => {
                Some(self.data.cancel.as_ref()?.deadline())
            }
            (Overdue::Reconcile, State::Unknown) => Some(self.assignment()?.1),
            _ => None,
        }
    }

    /// Since when a worker could have taken it from the queue.
    fn ready_since(self) -> Timestamp {
        self.engine.moved_at().max(self.not_before().unwrap_or(Timestamp::MIN))
    }

    /// From when it can be claimed, if it is waiting for a worker.
    #[cfg(feature = "tracker")]
    pub fn ready_at(self) -> Option<Timestamp> {
        matches!(self.state(), State::Accepted | State::Queued).then(|| self.ready_since())
    }

    /// What it is parked for. A pause that a report opened counts as one for a person.
    #[cfg(feature = "tracker")]
    pub fn pause_reason(self) -> Option<PauseReason> {
        self.engine.summary().substate().read().filter(|_| self.state() == State::AwaitingApproval)
    }

    pub(super) fn segment_began_at(self) -> Timestamp {
        self.data.segment_began_at.unwrap_or(self.engine.moved_at())
    }

    fn deadlines(self) -> impl Iterator<Item = Deadline> {
        Overdue::ALL.iter().filter_map(move |which| Some((*which, self.deadline(*which)?)))
    }

    /// The deadlines that have passed, whether or not they have been flagged.
    pub fn missed_deadlines(self, now: Timestamp) -> impl Iterator<Item = Deadline> {
        self.deadlines().filter(move |(_, due)| *due <= now)
    }

    fn waits_for_a_time(self) -> bool {
        self.pending_pause().is_some_and(|it| it.reason().is_timed() && it.deadline().is_some())
    }

    /// When a running operation will have been silent for too long.
    pub fn silence_deadline(self) -> Option<Timestamp> {
        if self.state() != State::Running || self.is_joining() {
            return None;
        }
        Some(self.engine.updated_at() + self.allowed_silence()?)
    }

    /// How long running work may be silent before it is unknown, if that has a limit.
    pub fn allowed_silence(self) -> Option<Duration> {
        let policy = self.engine.policy();
        if self.has_worker() { Some(policy.silence_of_worker()) } else { policy.silence }
    }

    #[cfg(feature = "tracker")]
    pub fn has_flag(self) -> bool {
        !self.data.flags.is_empty()
    }

    /// When a sweep next has something to do.
    pub fn due_at(self) -> Option<Timestamp> {
        let next_flag = self.data.flags.next_due(self.deadlines());
        let times = [
            next_flag,
            self.silence_deadline(),
            self.pause_deadline(),
            self.next_reminder(),
            self.wake_up_time(),
        ];
        times.into_iter().flatten().min()
    }

    /// When a sweep last returned this stay as late in the queue.
    pub(super) fn reminded_at(self) -> Option<Timestamp> {
        let (stay, at): (u64, _) = self.engine.values().note(Slot::REMINDER)?;
        (stay == self.engine.summary().changed_in()).then_some(at)
    }

    /// When the next reminder is due. Each doubles the time that the work has spent in the queue.
    fn next_reminder(self) -> Option<Timestamp> {
        if !self.data.flags.contains(Overdue::Queued) {
            return None;
        }
        let (deadline, allowed) = (self.deadline(Overdue::Queued)?, self.engine.policy().queued?);
        let last = self.reminded_at().unwrap_or(deadline);
        Some(last + last.since(self.ready_since()).min(LONGEST_REMINDER).max(allowed))
    }
}

impl StandardEditor<'_> {
    /// Makes the move, if any, that the passing of time calls for.
    pub(super) fn catch_up(&mut self, origin: &Origin<'_>) -> Result<(), Error> {
        let has_passed =
            |deadline: Option<Timestamp>| deadline.is_some_and(|due| due <= origin.now);
        let view = self.view();
        if has_passed(view.silence_deadline()) {
            self.go(Action::Silence, State::Unknown, origin)?;
        } else if let Some(pause) =
            view.pending_pause().filter(|_| has_passed(view.pause_deadline()))
        {
            self.expire(pause.id(), origin)?;
        }
        Ok(())
    }

    /// Does all that is due, and says whether there was anything.
    pub fn sweep(&mut self, origin: &Origin<'_>) -> Result<bool, Error> {
        self.refuse_closed_claim()?;
        let before = self.engine.revision();
        self.catch_up(origin)?;
        self.announce_end_of_wait(origin.now);
        let mut reminds = self.view().next_reminder().is_some_and(|due| due <= origin.now);
        while let Some(missed) = self.data().flags.next_missed(self.view().deadlines(), origin.now)
        {
            let (engine, data) = self.split();
            data.flags.raise(missed, engine, origin);
            reminds |= missed == Overdue::Queued;
        }
        if reminds {
            let reminder = (self.engine.summary().changed_in(), origin.now);
            self.engine.values_mut().set_note(Slot::REMINDER, Some(&reminder));
            self.engine.touch();
        }
        Ok(self.engine.revision() != before)
    }
}
