//! Replacing the job, which nobody may be relying on.

use alloc::vec::Vec;

use super::{Fence, StandardEditor};
use crate::{
    EffectState, Error, Outcome,
    engine::{Origin, Slot, Window},
};

impl StandardEditor<'_> {
    pub fn revise(&mut self, job: Vec<u8>, origin: &Origin<'_>) -> Result<Outcome, Error> {
        self.view().permit_revision(self.fence)?;
        if self.fence == Fence::Live {
            return self.engine.revise(job, origin);
        }
        let outcome = self.engine.revise(job, origin)?;
        if outcome.is_applied() {
            self.forget_old_job();
        }
        Ok(outcome)
    }

    /// Forgets what people said of the old job and how far it had got, so that the new one is asked
    /// about and begun afresh.
    fn forget_old_job(&mut self) {
        let Some(data) = self.data else { return };
        let has_failed_effect =
            data.ledger.effects().iter().any(|it| it.state() == EffectState::Failed);
        data.revised_in = has_failed_effect.then_some(self.engine.summary().last_entry());
        data.question_answers = Window::EMPTY;
        self.withdraw_approvals(|_| true);
        self.forget_progress();
    }

    /// Forgets the checkpoint, the steps and the answers, so that the work begins at its start. What
    /// has been said at a pause that is still pending stays.
    pub(super) fn forget_progress(&mut self) {
        let Some(data) = self.data else { return };
        (data.checkpoint, data.resumable) = (None, None);
        (data.answer, data.displaced_answer, data.approvals) = (None, None, Window::EMPTY);
        data.ledger.take_up_settled();
        let pending = data.pause.as_ref().map(|pause| pause.id);
        data.question_answers.remove_all(|it| Some(it.answer.pause()) != pending);
        if data.question_answers.is_empty() {
            self.engine.values_mut().clear(Slot::QUESTION_EDITS);
        }
        for slot in [Slot::CHECKPOINT, Slot::EDITS, Slot::HUMAN_ANSWER, Slot::LAST_QUESTION] {
            self.engine.values_mut().clear(slot);
        }
        let kept = self.view().approvals_in_use();
        self.forget_steps(|step| !kept.iter().any(|name| name == step.name));
    }
}
