//! The verbs that take work from accepted to an ending, and round again.

use alloc::vec::Vec;

use super::{Cause, StandardEditor, StandardView};
use crate::{
    Action, Error, Outcome, State,
    engine::{APPLIED, Change, Origin, Slot},
    limits::fit_text,
};

impl<'a> StandardView<'a> {
    /// The reason that the current ending was given.
    pub fn reason(self) -> Option<&'a str> {
        let state =
            Some(self.state()).filter(|it| matches!(it, State::Failed | State::Canceled))?;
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

    pub fn fail(&mut self, reason: &str, origin: &Origin<'_>) -> Result<Outcome, Error> {
        let reason = &*fit_text(reason.into());
        let is_repeat = |known: &[u8]| known == reason.as_bytes();
        if let Some(repeat) = self.check_closed_claim(self.view().failure_state(), is_repeat)? {
            return Ok(repeat);
        }
        if self.state() == self.view().failure_state() && self.engine.lacks_data() {
            return self.engine.fill_in(reason.into());
        }
        self.permit(Action::Fail)?;
        self.end_in_failure(Action::Fail, reason, origin)
    }

    pub(super) fn end_in_failure(
        &mut self,
        action: Action,
        reason: &str,
        origin: &Origin<'_>,
    ) -> Result<Outcome, Error> {
        if self.data().cancel.is_some() {
            return self.honor_cancel_request(action, Some(reason), origin);
        }
        let change = self.engine.enter(action, State::Failed.id()).with_text(reason);
        self.transit(change, Some(reason.into()), origin)
    }

    pub fn reject(&mut self, reason: &str, origin: &Origin<'_>) -> Result<Outcome, Error> {
        let reason = &*fit_text(reason.into());
        self.permit(Action::Reject)?;
        let change = self.view().cancellation(Action::Reject, Cause::Rejected).with_text(reason);
        self.transit(change, Some(reason.into()), origin)
    }

    /// Retries or restarts.
    #[inline]
    pub fn retry(&mut self, action: Action, origin: &Origin<'_>) -> Result<Outcome, Error> {
        self.permit(action)?;
        if self.data().cancel.is_some() {
            return self.honor_cancel_request(action, None, origin);
        }
        self.open_attempt(action, origin)?;
        if let Some(data) = self.data.as_mut().filter(|_| action == Action::Restart) {
            (data.checkpoint, data.resumable) = (None, None);
            self.engine.values_mut().clear(Slot::CHECKPOINT);
        }
        Ok(APPLIED)
    }

    /// Queues the next attempt, which comes back to a pause that is still pending.
    #[inline]
    pub(super) fn open_attempt(
        &mut self,
        action: Action,
        origin: &Origin<'_>,
    ) -> Result<Outcome, Error> {
        let attempt = self.engine.next_attempt()?;
        self.transit(
            Change { attempt, ..self.engine.enter(action, State::Queued.id()) },
            None,
            origin,
        )?;
        if self.data().pause.is_some() {
            self.go(Action::Pause, State::AwaitingApproval, &origin.bare())?;
        }
        Ok(APPLIED)
    }
}
