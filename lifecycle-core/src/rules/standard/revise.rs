//! Replacing the job, which nobody may be relying on.

use alloc::vec::Vec;
use core::time::Duration;

use super::{Fence, StandardEditor, StepSort, backoff::Wait, join::Verdict};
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
            self.stop_waiting_at_steps(origin)?;
            self.forget_old_job();
        }
        Ok(outcome)
    }

    /// Ends the sleep or the join of a step that is about to be forgotten.
    fn stop_waiting_at_steps(&mut self, origin: &Origin<'_>) -> Result<(), Error> {
        if let Some(data) = self.data
            && data.asleep_at.take().is_some()
            && data.wait.is_some_and(|wait| !wait.is_for_date())
        {
            data.wait = Some(Wait::new(origin.now, Duration::ZERO));
        }
        if self.view().is_joining()
            && self.awaits_children_of_step()
            && self.data().cancel.is_none()
        {
            self.offspring_mut().join = Some(super::Join::to_stop(None));
            self.end_join(Verdict::Met, None, &origin.bare())?;
        }
        Ok(())
    }

    fn awaits_children_of_step(&self) -> bool {
        self.view().admitted() > 0
            && self.view().steps().any(|step| step.sort == StepSort::Children && !step.is_done)
    }

    /// Lets each effect that has failed, and so never happened, run with other arguments.
    pub(super) fn free_failed_effects(&mut self) {
        let Some(data) = self.data else { return };
        let has_failed_effect =
            data.ledger.effects().iter().any(|it| it.state() == EffectState::Failed);
        data.revised_in = has_failed_effect.then_some(self.engine.summary().last_entry());
    }

    /// Forgets what people said of the old job and how far it had got, so that the new one is asked
    /// about and begun afresh.
    fn forget_old_job(&mut self) {
        self.free_failed_effects();
        let Some(data) = self.data else { return };
        data.question_answers.clear();
        self.withdraw_approvals(|_| true);
        self.forget_progress();
    }

    /// Forgets the checkpoint, the steps, the failures and the answers, so that the work begins at its
    /// start. What has been said at a pause that is still pending stays.
    pub(super) fn forget_progress(&mut self) {
        let Some(data) = self.data else { return };
        (data.checkpoint, data.resumable) = (None, None);
        (data.answer, data.displaced_answer, data.approvals) = (None, None, Window::EMPTY);
        data.ledger.take_up_settled();
        let pending = data.pause.as_ref().map(|pause| pause.id);
        data.question_answers.retain(|it| Some(it.answer.pause()) == pending);
        if data.question_answers.is_empty() {
            self.engine.values_mut().clear(Slot::QUESTION_EDITS);
        }
        for slot in [Slot::CHECKPOINT, Slot::EDITS, Slot::HUMAN_ANSWER, Slot::LAST_QUESTION] {
            self.engine.values_mut().clear(slot);
        }
        self.engine.values_mut().clear(Slot::DECLINES);
        self.keep_first_failures(0);
        if self.awaits_children_of_step() && !self.view().has_join() {
            // A child counts again, and is reopened, only if a step names it again.
            self.offspring_mut().begin_round();
        }
        let kept = self.view().approvals_in_use();
        self.forget_steps(|step| !kept.iter().any(|name| name == step.name));
    }
}
