//! Second chances: running an operation again, and asking again what a person has decided.

use core::time::Duration;

use super::{
    Answer, Cause, PendingPause, Quorum, StandardEditor, StandardView, pause_terms::WholePause,
    retry::Setbacks, state::State,
};
use crate::{
    Action, Error, Outcome, Timestamp,
    engine::{Origin, Slot},
};

impl StandardView<'_> {
    /// The last pause that was decided or left to expire, as it was asked.
    fn last_question(self) -> Option<PendingPause> {
        let WholePause(mut pause) = self.engine.values().note(Slot::LAST_QUESTION)?;
        pause.forget_answers();
        // An earlier release resolves a later pause without replacing the note.
        let mut answers = self.answer().into_iter().chain(self.human_answer());
        let is_last = answers.any(|answer| answer.pause() == pause.id);
        is_last.then_some(pause)
    }

    /// Whether a person was asked, and what they said cannot carry another go: it was no, or a yes
    /// that a decline has used up or that someone's cancel has overruled.
    fn lacks_standing_approval(self) -> bool {
        let is_overruled = self.cause() == Some(Cause::Requested)
            && self.data.called_off_in.is_none()
            && (!self.data.approvals.is_empty()
                || self.data.question_answers.iter().any(|it| it.approves.is_some()));
        let is_used_up = |answer: &Answer| {
            let mut closed = self.data.ledger.effects().iter().filter(|it| it.is_closed());
            closed.any(|effect| effect.latest_run() > self.entry_of(answer.pause()))
        };
        matches!(self.cause(), Some(Cause::Refused | Cause::Expired))
            || is_overruled
            || self.human_answer().is_some_and(is_used_up)
    }
}

impl StandardEditor<'_> {
    /// Queues a failed or canceled operation with fresh retries. It gets past no pause.
    pub fn rerun(&mut self, origin: &Origin<'_>) -> Result<Outcome, Error> {
        self.permit(Action::Rerun)?;
        let must_ask = self.view().lacks_standing_approval() && !self.view().would_ask_by_itself();
        self.reopen_family(origin)?;
        self.forget_loose_failures();
        self.engine.values_mut().clear(Slot::LAST_SETBACK);
        if let Some(data) = self.data {
            (data.cancel, data.setbacks) = (None, Setbacks::NONE);
            data.cleaned_up_in = None;
            data.flags.lower(|_| true);
            data.pause.iter_mut().for_each(|pause| pause.drop_passed_deadline(origin.now));
        }
        self.starting_over_if_undone(|op| {
            let outcome = op.open_attempt(Action::Rerun, Duration::ZERO, None, origin)?;
            if must_ask && op.view().last_question().is_some_and(|it| it.is_of_steps()) {
                // The steps ask for what they lack, which need not be what was asked last.
                op.withdraw_approvals(|_| true);
            } else if must_ask && op.state() == State::Queued {
                op.ask_again(origin.now);
                op.go(Action::Pause, State::AwaitingApproval, &origin.bare())?;
            }
            Ok(outcome)
        })
    }

    /// Keeps what the pending pause asks, which is about to be resolved.
    pub(super) fn keep_question(&mut self) {
        let Some(pause) = self.data().pause.clone().filter(PendingPause::needs_decision) else {
            return;
        };
        let note = (self.data().stand_in != Some(pause.id)).then_some(WholePause(pause));
        self.engine.values_mut().set_note(Slot::LAST_QUESTION, note.as_ref());
    }

    /// Undoes the last decision, so that neither the work nor what was approved may go ahead. The
    /// next entry must park the operation, at the same question under a new id.
    pub(super) fn ask_again(&mut self, now: Timestamp) {
        let id = self.view().next_pause_id();
        let question = self.view().last_question();
        self.data_mut().stand_in = question.is_none().then_some(id);
        let mut pause = question.unwrap_or(PendingPause::approval(id));
        pause.id = id;
        pause.drop_passed_deadline(now);
        self.withdraw_approvals(|_| true);
        self.forget_answers_to(&pause.questions);
        self.data_mut().pause = Some(pause);
    }
}

impl PendingPause {
    fn is_of_steps(&self) -> bool {
        self.questions.iter().any(|question| question.sort().is_some())
    }

    fn forget_answers(&mut self) {
        self.quorum.as_deref_mut().into_iter().for_each(Quorum::forget_approvers);
        for question in &mut self.questions {
            question.answer = None;
            question.quorum.iter_mut().for_each(Quorum::forget_approvers);
        }
    }

    /// A question that expired as it was reopened would be no second chance.
    fn drop_passed_deadline(&mut self, now: Timestamp) {
        let can_expire = self.needs_decision();
        self.deadline.take_if(|due| can_expire && *due <= now);
    }
}
