//! The verbs that take work from accepted to an ending, and round again.

use alloc::vec::Vec;
use core::time::Duration;

use super::{Cause, StandardEditor, StandardView, backoff::Wait};
use crate::{
    Action, Error, Outcome, State,
    base::limits::fit_text,
    engine::{APPLIED, Change, Origin, Slot},
};

impl<'a> StandardView<'a> {
    /// The reason of the current ending, or of the failure that it is queued to retry.
    pub fn reason(self) -> Option<&'a str> {
        let state = match self.state() {
            ending @ (State::Failed | State::Canceled) => ending,
            _ => self.data.failure.and(Some(State::Failed))?,
        };
        str::from_utf8(self.engine.values().get(Slot::data(state.id()))?).ok()
    }
}

impl StandardEditor<'_> {
    #[inline]
    pub fn enqueue(&mut self, origin: &Origin<'_>) -> Result<Outcome, Error> {
        self.permit(Action::Enqueue)?;
        self.go(Action::Enqueue, State::Queued, origin)
    }

    #[inline]
    pub fn start(&mut self, origin: &Origin<'_>) -> Result<Outcome, Error> {
        self.permit(Action::Start)?;
        self.view().refuse_early_start(origin.now)?;
        self.go(Action::Start, State::Running, origin)
    }

    /// `is_same` compares two encoded outputs, whose bytes may differ though they are equal.
    pub fn complete(
        &mut self,
        output: Vec<u8>,
        is_same: fn(&[u8], &[u8]) -> bool,
        origin: &Origin<'_>,
    ) -> Result<Outcome, Error> {
        if let Some(repeat) =
            self.check_closed_claim(State::Completed, |known| is_same(known, &output))?
        {
            return Ok(repeat);
        }
        self.permit(Action::Complete)?;
        if self.engine.has_ended() {
            return self.engine.fill_in(output);
        }
        self.transit(
            self.engine.enter(Action::Complete, State::Completed.id()),
            Some(output),
            origin,
        )
    }

    pub fn reject(&mut self, reason: &str, origin: &Origin<'_>) -> Result<Outcome, Error> {
        let reason = &*fit_text(reason.into());
        self.permit(Action::Reject)?;
        let change = self.view().cancellation(Action::Reject, Cause::Rejected).with_text(reason);
        self.transit(change, Some(reason.into()), origin)
    }

    /// Retries or restarts, after `delay` or else after the job's backoff.
    #[inline]
    pub fn retry(
        &mut self,
        action: Action,
        delay: Option<Duration>,
        origin: &Origin<'_>,
    ) -> Result<Outcome, Error> {
        self.permit(action)?;
        if self.data().cancel.is_some() {
            return self.honor_cancel_request(action, None, origin);
        }
        if action == Action::Restart {
            self.leave_join();
        }
        let delay = delay.unwrap_or_else(|| self.view().next_delay());
        self.open_attempt(action, delay, None, origin)?;
        if action == Action::Restart {
            self.forget_progress();
        }
        Ok(APPLIED)
    }

    /// Hands running work back, through no fault of its own.
    pub fn release(&mut self, origin: &Origin<'_>) -> Result<Outcome, Error> {
        self.permit(Action::Release)?;
        if self.data().cancel.is_some() {
            return self.honor_cancel_request(Action::Release, None, origin);
        }
        self.open_attempt(Action::Release, Duration::ZERO, None, origin)
    }

    /// Queues the next attempt, which comes back to a pause that is still pending, or to its join.
    #[inline]
    pub(super) fn open_attempt(
        &mut self,
        action: Action,
        delay: Duration,
        reason: Option<&str>,
        origin: &Origin<'_>,
    ) -> Result<Outcome, Error> {
        let attempt = self.engine.next_attempt()?;
        let mut change =
            Change { attempt, ..self.engine.enter(action, State::Queued.id()) }.with_text(reason);
        if !delay.is_zero() {
            change = change.with_number((origin.now + delay).micros_since(origin.now));
        }
        self.transit(change, None, origin)?;
        if !delay.is_zero() {
            self.data_mut().wait = Some(Wait::new(origin.now, delay));
        }
        if self.view().join().is_some() {
            self.wait_for_children(None, &origin.bare())?;
            self.decide_if_childless(origin)?;
        } else if self.data().pause.is_some() {
            self.go(Action::Pause, State::AwaitingApproval, &origin.bare())?;
        }
        Ok(APPLIED)
    }
}
