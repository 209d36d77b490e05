//! Replacing the job, which nobody may be relying on.

use alloc::vec::Vec;

use super::{Fence, PendingPause, StandardEditor};
use crate::{
    EffectState, Error, Outcome,
    base::error::error,
    engine::{Origin, Slot, Window},
};

impl StandardEditor<'_> {
    pub fn revise(&mut self, job: Vec<u8>, origin: &Origin<'_>) -> Result<Outcome, Error> {
        let view = self.view();
        if let Some(PendingPause { id, .. }) = view.pending_pause().filter(|it| it.needs_decision())
        {
            return Err(error!(
                PausePending,
                "cannot revise the job while pause {id} asks about it; to change it, approve and \
                 revise in one update, which voids that answer"
            ));
        }
        // The worker itself knows what it changes, as when it writes approved edits into the job.
        if self.fence == Fence::Live {
            return self.engine.revise(job, origin);
        }
        if view.has_worker() {
            return Err(error!(
                Busy,
                "cannot revise the job while a worker has it; `release` or `restart` it first, in the same update"
            ));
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
