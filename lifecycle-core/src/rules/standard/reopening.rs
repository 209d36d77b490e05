//! What a parent's `rerun` means for its children.
//!
//! The rerun only notes that they are to be reopened. Until a tracker has done that and cleared the
//! note, the parent is due and its join is not decided.

use alloc::{boxed::Box, string::String};

use super::{
    Join, PendingPause, StandardEditor, StandardView, pause_terms::WholePause, state::State,
};
use crate::{
    Error,
    base::wire::{wire_box, wire_struct},
    engine::Origin,
};

/// A rerun that has still to reach some of the parent's children.
#[derive(Clone, Debug)]
pub(crate) struct Reopening {
    /// The attempt that the rerun began.
    pub attempt: u32,
    pub actor: String,
}

wire_struct!(Reopening { attempt, actor });
wire_box!(Reopening);

impl<'a> StandardView<'a> {
    /// The rerun that has still to reach some of its children, unless it has been overtaken.
    pub fn reopening(self) -> Option<&'a Reopening> {
        let goes_on = !self.engine.has_ended() && self.data.cancel.is_none();
        self.data.reopening.as_deref().filter(|_| goes_on && !self.is_redoing_before_join())
    }
}

impl StandardEditor<'_> {
    /// Takes the pending pause away, and keeps it for a rerun if it needs a decision.
    pub(super) fn shelve_pause(&mut self) {
        let data = self.data_mut();
        if let Some(pause) = data.pause.take().filter(PendingPause::needs_decision) {
            data.shelved_pause = Some(Box::new(WholePause(pause)));
        }
    }

    /// Readies a parent for the attempt that a rerun is about to open.
    pub(super) fn reopen_family(&mut self, origin: &Origin<'_>) -> Result<(), Error> {
        if self.view().admitted() == 0 {
            return Ok(());
        }
        let (attempt, actor) = (self.engine.next_attempt()?, origin.actor.into());
        let shelved = self.data_mut().shelved_pause.take();
        // A cancel may have made this join, and meeting it would skip the step that was cut short.
        let stopping = Some(Join::to_stop(self.view().expected_children()));
        if self.state() == State::Canceled && self.view().join() == stopping {
            self.leave_join();
        }
        let data = self.data_mut();
        if let Some(WholePause(pause)) = shelved.map(|it| *it) {
            data.pause = Some(pause);
        }
        data.reopening = Some(Box::new(Reopening { attempt, actor }));
        Ok(())
    }

    /// After an undo, the rerun is for whichever children its function names again, at any join.
    #[cfg(feature = "tracker")]
    pub fn reopen_children_if_redoing(&mut self, actor: &str) {
        if self.view().is_redoing_before_join() {
            let (attempt, data) = (self.engine.attempt(), self.data_mut());
            let actor = data.reopening.take().map_or_else(|| actor.into(), |rerun| rerun.actor);
            data.reopening = Some(Box::new(Reopening { attempt, actor }));
        }
    }

    /// Notes that the rerun which began `attempt` has reached every child.
    #[cfg(feature = "tracker")]
    pub fn note_reopened(&mut self, attempt: u32) {
        if self.view().halt().is_some() {
            // The halt may have passed a child that was reopened just afterwards.
            self.offspring_mut().retell();
        } else if self.data_mut().reopening.take_if(|it| it.attempt == attempt).is_none() {
            return;
        }
        self.engine.touch();
    }
}
