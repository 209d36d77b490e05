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
        (data.checkpoint, data.resumable) = (None, None);
        let has_failed_effect =
            data.ledger.effects().iter().any(|it| it.state() == EffectState::Failed);
        data.revised_in = has_failed_effect.then_some(self.engine.summary().last_entry());
        (data.answer, data.displaced_answer, data.question_answers) = (None, None, Window::EMPTY);
        self.withdraw_approvals(|_| true);
        for slot in [
            Slot::CHECKPOINT,
            Slot::EDITS,
            Slot::QUESTION_EDITS,
            Slot::HUMAN_ANSWER,
            Slot::LAST_QUESTION,
        ] {
            self.engine.values_mut().clear(slot);
        }
    }
}
