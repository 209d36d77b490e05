//! Corrections, and what each overrides.

use super::{StandardEditor, state::State};
use crate::{Error, Outcome, engine::Origin, machine::Tag};

impl StandardEditor<'_> {
    /// Corrects the state. It overrides a cancel request, and a pending pause or a join unless it
    /// leads to that.
    pub fn amend(&mut self, to: Tag, reason: &str, origin: &Origin<'_>) -> Result<Outcome, Error> {
        let change = self.engine.open_amendment(to, reason)?;
        let parks = to == State::AwaitingApproval.id();
        if parks && self.data().pause.is_none() && self.data().answer.is_some() {
            self.ask_again(origin.now);
        }
        if let Some(data) = self.data {
            data.pause.take_if(|_| !parks);
            data.cancel = None;
            data.flags.lower(|_| true);
        }
        if to != State::Running.id() {
            self.leave_join();
        }
        self.transit(change, None, origin)?;
        self.decide_if_childless(origin)
    }
}
