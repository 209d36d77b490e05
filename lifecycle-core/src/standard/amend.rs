//! Corrections, and what each overrides.

use super::{Body, PauseId, PendingPause};
use crate::{Error, Outcome, State, engine::Origin, machine::Tag};

impl Body {
    /// Corrects the state. It overrides a cancel request, and a pending pause unless it leads to it.
    pub fn amend(&mut self, to: Tag, reason: &str, origin: &Origin<'_>) -> Result<Outcome, Error> {
        let change = self.record.open_amendment(to, reason)?;
        let parks = to == State::AwaitingApproval.id();
        if parks && self.extras().pause.is_none() && self.extras().answer.is_some() {
            // A decision is being undone, so neither the work nor what it approved may go ahead.
            let id = PauseId(self.record.next_number());
            self.extras_mut().pause = Some(PendingPause::approval(id));
            self.withdraw_approvals(|_| true);
        }
        if let Some(extras) = &mut self.extras {
            extras.pause.take_if(|_| !parks);
            extras.cancel = None;
            extras.flags.clear();
        }
        self.transit(change, None, origin)
    }
}
