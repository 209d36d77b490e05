//! What a parent keeps of its children, and when they are to be stopped.
//!
//! A *round* is the set of children that one join waits for. A join that queues the parent begins
//! the next round. A *halt* is an order to stop that the parent has to pass on to its children.

use alloc::boxed::Box;

use super::{Join, StandardEditor, StandardView};
#[cfg(feature = "tracker")]
use crate::{Action, State};
use crate::{
    Error, Outcome, Reason,
    base::wire::{Unreadable, wire_as, wire_box, wire_struct},
    engine::Origin,
};

/// Why a parent's children are to stop. The later variant is the stronger, and includes the
/// earlier.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Halt {
    /// The parent has failed. Children that could still succeed are asked to cancel. One that
    /// failed can still be retried.
    JoinBroken,
    /// No descendant may begin work, or be retried. A final failure with effects to undo counts too.
    Canceled,
}

wire_as!(Halt, u8, |halt| *halt as u8, |code| match code {
    0 => Ok(Halt::JoinBroken),
    1 => Ok(Halt::Canceled),
    _ => Err(Unreadable::Newer("a code")),
});

/// The part of a head that only a parent has.
#[derive(Clone, Debug, Default)]
pub(crate) struct Offspring {
    /// How many joins it has met and gone on from.
    round: u64,
    /// How many children the current round has.
    admitted: u64,
    /// Whether any of those is not detached, so that it must be joined.
    has_attached: bool,
    pub(super) join: Option<Join>,
    /// How many children the previous round had.
    last_total: Option<u64>,
    /// Whether a cancel reached it after it had ended, and must still be passed on to its children.
    relays_cancel: bool,
    /// The strongest halt that has reached every child, in this attempt.
    told: Option<Halt>,
}

wire_struct!(Offspring { round, admitted, has_attached, join, last_total, relays_cancel, told });
wire_box!(Offspring);

impl Offspring {
    pub(super) fn begin_round(&mut self) {
        *self = Self {
            round: self.round.saturating_add(1),
            last_total: Some(self.admitted),
            ..Self::default()
        };
    }

    /// Has its halt passed on once more.
    #[cfg(feature = "tracker")]
    pub(super) fn retell(&mut self) {
        self.told = None;
    }

    /// Takes note of a new attempt, in which the children have been told nothing.
    pub(super) fn follow_attempt(&mut self) {
        (self.relays_cancel, self.told) = (false, None);
    }
}

impl StandardView<'_> {
    pub fn round(self) -> u64 {
        self.data.offspring.as_ref().map_or(0, |it| it.round)
    }

    pub fn admitted(self) -> u64 {
        self.data.offspring.as_ref().map_or(0, |it| it.admitted)
    }

    /// Whether a cancel request must wait for its children.
    pub fn may_have_open_children(self) -> bool {
        self.admitted() > 0 && !self.engine.has_ended()
    }

    /// Whether it has children that it must join before it can complete.
    #[inline]
    pub fn must_join(self) -> bool {
        self.data.offspring.as_ref().is_some_and(|it| it.has_attached)
    }

    /// Whether its family canceled it when no work was known to have begun. Another system may have
    /// been doing that work all the same.
    pub(super) fn was_called_off_unheard(self) -> bool {
        self.data.called_off_in == Some(self.engine.summary().changed_in()) && self.admitted() == 0
    }

    pub(super) fn last_total(self) -> Option<u64> {
        self.data.offspring.as_ref()?.last_total
    }

    /// How many children its join is for, if it has said.
    pub fn expected_children(self) -> Option<u64> {
        self.join()?.total
    }
}

#[cfg(feature = "tracker")]
impl<'a> StandardView<'a> {
    /// Whether it may have children in a store.
    pub fn is_parent(self) -> bool {
        self.admitted() > 0 || self.round() > 0
    }

    /// The round whose children a status counts, and its total. Until the current round has a child
    /// or a join, that is the previous one.
    pub fn round_to_show(self) -> Option<(u64, Option<u64>)> {
        if self.admitted() > 0 || self.join().is_some() {
            return Some((self.round(), self.expected_children()));
        }
        Some((self.round().checked_sub(1)?, self.last_total()))
    }

    /// Why its children are to stop, if they are, and the actor who caused it.
    pub fn halt(self) -> Option<(Halt, &'a str)> {
        let (offspring, summary) = (self.data.offspring.as_ref()?, self.engine.summary());
        match (&self.data.cancel, self.state()) {
            (Some(request), _) => Some((Halt::Canceled, request.actor())),
            (None, state) if state == State::Canceled || offspring.relays_cancel => {
                Some((Halt::Canceled, summary.actor()))
            }
            // No child may go on with what its parent undoes.
            (None, State::Failed) if self.is_final() && !self.data.undos.is_empty() => {
                Some((Halt::Canceled, summary.actor()))
            }
            (None, State::Failed) if summary.action() == Action::EndJoin || self.is_final() => {
                Some((Halt::JoinBroken, summary.actor()))
            }
            (None, _) => None,
        }
    }

    /// Its halt, unless it had completed and only passed on an ancestor's, which may be over.
    pub fn binding_halt(self) -> Option<(Halt, &'a str)> {
        self.halt().filter(|_| self.state() != State::Completed || self.data.cancel.is_some())
    }

    /// The halt that has still to reach some of its children.
    pub fn untold_halt(self) -> Option<(Halt, &'a str)> {
        let told = self.data.offspring.as_ref()?.told;
        self.halt().filter(|(halt, _)| self.is_parent() && Some(*halt) > told)
    }

    /// Whether there is a join to decide, or a halt or a rerun to pass on.
    pub fn needs_tending(self) -> bool {
        (self.is_joining() && self.admitted() > 0)
            || self.untold_halt().is_some()
            || self.reopening().is_some()
    }
}

impl StandardEditor<'_> {
    pub(super) fn offspring_mut(&mut self) -> &mut Offspring {
        self.data_mut().offspring.get_or_insert_with(Box::default)
    }

    /// Marks an operation that has ended as having a cancel to pass on to its descendants.
    pub(super) fn relay_cancel(&mut self) {
        let offspring = self.data.as_mut().and_then(|data| data.offspring.as_mut());
        if let Some(offspring) =
            offspring.filter(|it| it.told < Some(Halt::Canceled) && !it.relays_cancel)
        {
            offspring.relays_cancel = true;
            self.engine.touch();
        }
    }

    /// Keeps it open, with no worker, until the children that it has asked to stop have ended.
    pub(super) fn wait_for_children_to_stop(
        &mut self,
        reason: Option<&str>,
        origin: &Origin<'_>,
    ) -> Result<Outcome, Error> {
        let join = Some(Join::to_stop(self.view().expected_children()));
        if self.view().is_joining() && self.view().join() == join {
            return Ok(Outcome::Duplicate(Reason::SameState));
        }
        self.offspring_mut().join = join;
        self.shelve_pause();
        self.wait_for_children(reason, origin)?;
        Ok(Outcome::Applied(Reason::CancelRequested))
    }

    /// Forgets its join, so that a worker can join the same children on other terms.
    pub(super) fn leave_join(&mut self) {
        if let Some(data) = self.data {
            data.offspring.iter_mut().for_each(|offspring| offspring.join = None);
            data.shelved_pause = None;
        }
    }
}

#[cfg(feature = "tracker")]
impl StandardEditor<'_> {
    /// Counts in children that are being created in the same commit.
    pub fn admit_children(&mut self, count: u64, are_detached: bool) -> Result<(), Error> {
        let admitted = self.view().admitted().saturating_add(count);
        if let Some(total) = self.view().expected_children().filter(|total| admitted > *total) {
            return Err(crate::base::error::error!(
                WrongCount,
                "it was said to have {total} children, and this would make {admitted}"
            ));
        }
        let offspring = self.offspring_mut();
        offspring.admitted = admitted;
        offspring.has_attached |= !are_detached;
        self.engine.touch();
        Ok(())
    }

    /// Notes that every child has been told.
    pub fn note_told(&mut self, halt: Halt) {
        self.offspring_mut().told = Some(halt);
        self.engine.touch();
    }

    /// Takes a parent's request to stop, and has it passed on even if this operation has ended.
    pub fn call_off(&mut self, origin: &Origin<'_>) -> Result<(), Error> {
        let was_idle =
            matches!(self.state(), State::Accepted | State::Queued) && self.view().admitted() == 0;
        self.cancel(Action::RequestCancel, origin)?;
        if was_idle {
            self.data_mut().called_off_in = Some(self.engine.summary().changed_in());
        }
        if self.state() == State::Completed {
            self.relay_cancel();
        }
        Ok(())
    }
}
