//! Replacing the job, which nobody may be relying on.

use alloc::vec::Vec;

use super::{Fence, PendingPause, StandardEditor};
use crate::{
    Action, Error, Outcome,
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
                "cannot revise the job while pause {id} asks about it; decide that first, with `edits` for a change"
            ));
        }
        // The worker itself knows what it changes, as when it writes approved edits into the job.
        if self.fence == Fence::Live {
            return self.engine.revise(job, origin);
        }
        let may_be_alive =
            view.segment().is_some() && view.engine.summary().action() == Action::Silence;
        if view.has_worker() || may_be_alive {
            return Err(error!(
                Busy,
                "cannot revise the job while a worker has it; `release` or `restart` it first, in the same update"
            ));
        }
        let outcome = self.engine.revise(job, origin)?;
        if outcome.is_applied() {
            self.void_answers();
        }
        Ok(outcome)
    }

    /// Forgets what people said of the old job, so that they are asked about the new one.
    fn void_answers(&mut self) {
        let Some(data) = self.data else { return };
        (data.answer, data.displaced_answer, data.question_answers) = (None, None, Window::EMPTY);
        self.withdraw_approvals(|_| true);
        for slot in [Slot::EDITS, Slot::QUESTION_EDITS, Slot::HUMAN_ANSWER, Slot::LAST_QUESTION] {
            self.engine.values_mut().clear(slot);
        }
    }
}
