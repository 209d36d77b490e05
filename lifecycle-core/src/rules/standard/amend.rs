//! Corrections, and what each overrides.

use super::{StandardEditor, state::State};
use crate::{
    Error, Outcome, States,
    engine::{Change, Origin},
    machine::Tag,
};

impl StandardEditor<'_> {
    /// Corrects the state. It overrides a cancel request, and a pending pause or a join unless it
    /// leads to that.
    pub fn amend(&mut self, to: Tag, reason: &str, origin: &Origin<'_>) -> Result<Outcome, Error> {
        let state = State::from_tag(to.0).unwrap_or(State::Unknown);
        self.view().check_amendment_against_undo(state)?;
        let change = self.engine.open_amendment(to, reason)?;
        if !matches!(state, State::Failed | State::Canceled) {
            return self.starting_over_if_undone(|op| op.apply_amendment(change, origin));
        }
        let outcome = self.apply_amendment(change, origin)?;
        // Nobody retries an amended failure, so its undo would otherwise never be owed.
        self.make_failure_final();
        Ok(outcome)
    }

    fn apply_amendment(
        &mut self,
        change: Change<'_>,
        origin: &Origin<'_>,
    ) -> Result<Outcome, Error> {
        let to = change.state;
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
