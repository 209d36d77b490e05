//! A child, when its parent is run again.

use super::{RuleSet, Untyped};
use crate::{
    Action, Error,
    engine::Origin,
    rules::{family::Standing, standard::StandardView},
};

impl Untyped {
    /// The attempt that the last of its parent's reruns to reach it began, or 0.
    pub fn reopened_for(&self) -> u32 {
        self.reopened_for
    }

    /// Whether `parent` has a rerun that is still to reach it.
    pub fn awaits_rerun_of(&self, parent: StandardView<'_>) -> bool {
        self.counts_for(parent)
            && parent.reopening().is_some_and(|rerun| self.reopened_for < rerun.attempt)
    }

    /// Whether it has ended, and a parent's rerun could reopen it, if need be once its undos are done.
    pub fn can_be_reopened(&self) -> bool {
        match self.rules() {
            RuleSet::Standard(standard) => {
                standard.allows(Action::Rerun, self.fence) || standard.is_held_by_undo()
            }
            RuleSet::Own(own) => own.way_back().is_some(),
        }
    }

    /// Takes its parent's rerun, once. It passes no guard, since nobody could be told of a refusal.
    ///
    /// Work that was asked to stop is left for later: its worker may be stopping already. So is
    /// work that owes an undo.
    pub fn take_rerun(
        &mut self,
        parent: StandardView<'_>,
        origin: &Origin<'_>,
    ) -> Result<(), Error> {
        let Some(rerun) = parent.reopening().filter(|_| self.awaits_rerun_of(parent)) else {
            return Ok(());
        };
        let is_open = !self.engine.has_ended();
        let is_in_the_way = match self.standing() {
            Standing::Open | Standing::Waiting | Standing::Unknown | Standing::Succeeded => false,
            Standing::Failed | Standing::FailedForGood => !parent.accepts_any_failure(),
            Standing::Canceled => true,
        };
        let reopens = is_in_the_way && self.can_be_reopened();
        match self.rules_mut() {
            RuleSet::Standard(it) if is_open && it.view().cancel_request().is_some() => {
                return Ok(());
            }
            RuleSet::Standard(it) if reopens && it.view().is_held_by_undo() => return Ok(()),
            RuleSet::Standard(mut it) if reopens => _ = it.rerun(origin)?,
            RuleSet::Own(mut it) if reopens => it.reopen(origin)?,
            RuleSet::Own(mut it) if is_open => it.withdraw_cancel(),
            _ => {}
        }
        self.reopened_for = rerun.attempt;
        self.engine.touch();
        Ok(())
    }

    pub fn note_reopened(&mut self, attempt: u32) {
        self.standard_mut().into_iter().for_each(|mut parent| parent.note_reopened(attempt));
    }
}
