//! When an undo is owed, when it may run, and what it holds back.
//!
//! No move has to remember to make an undo owed: that follows from the state and the ledger.

use alloc::vec::Vec;
use core::cmp::Reverse;

use super::{StandardEditor, StandardView, retry::DEFAULT_BACKOFF, state::State};
use crate::{
    Action, EffectRecord, EffectState, Error, Intent, Outcome, StepSort, Timestamp,
    base::{error::error, named::excerpt},
    engine::{APPLIED, Origin},
    rules::effects::{Course, EffectCall, undone_by},
};

impl<'a> StandardView<'a> {
    /// Whether it has failed or was canceled with something still to undo. The undo is owed only
    /// once that ending is final.
    #[inline]
    pub fn has_undo_in_prospect(self) -> bool {
        !self.data.undos.is_empty()
            && matches!(self.state(), State::Failed | State::Canceled)
            && self.data.undos.standing(self.ledger()).next().is_some()
    }

    #[inline]
    pub fn owes_undo(self) -> bool {
        self.has_undo_in_prospect() && self.is_final()
    }

    /// The effects whose undo is owed, the next first.
    pub fn undos_owed(self) -> Vec<&'a EffectRecord> {
        if !self.owes_undo() {
            return Vec::new();
        }
        let mut owed: Vec<_> = self.data.undos.standing(self.ledger()).collect();
        owed.sort_unstable_by_key(|effect| Reverse(effect.latest_run()));
        owed
    }

    pub fn is_undo(self, name: &str) -> bool {
        self.data.undos.is_undo(name, self.ledger())
    }

    /// Whether an undo has begun since it ended.
    pub(super) fn is_undoing(self) -> bool {
        self.data.undos.course == Course::Undoing
    }

    /// Whether it must stay ended, because an undo is owed or may be on its way.
    #[inline]
    pub fn is_held_by_undo(self) -> bool {
        self.owes_undo() || (self.is_undoing() && self.effects_to_settle().next().is_some())
    }

    /// Whether its function has still to come back to its join, after an undo. Until then it has
    /// not redone what its children rely on.
    pub(super) fn is_redoing_before_join(self) -> bool {
        self.data.undos.course == Course::Redoing && self.join().is_none()
    }

    /// Whether it was reopened after an undo, and has no join that counts a child of this round.
    /// Such a child may rely on what was undone.
    #[cfg(feature = "tracker")]
    pub fn has_started_over_without(self, round: u64) -> bool {
        self.data.undos.course == Course::Redoing && !(self.has_join() && self.round() == round)
    }

    /// Whether a rerun would start its function over, whose own steps then ask their questions again.
    pub(super) fn would_ask_by_itself(self) -> bool {
        self.is_undoing()
            && self.steps().any(|step| matches!(step.sort(), StepSort::Approval | StepSort::Ask))
    }

    /// The effects that may or may not have happened, but for an undo whose call is still out.
    pub fn effects_in_doubt(self, now: Timestamp) -> impl Iterator<Item = &'a EffectRecord> {
        let (ledger, undos) = (self.ledger(), &self.data.undos);
        ledger.in_doubt().filter(move |effect| !undos.is_under_way(effect, ledger, now))
    }

    /// The effects that must be settled before an undo begins. One that the worker gave up on may
    /// never be, so it counts only if what is owed depends on it.
    fn effects_to_settle(self) -> impl Iterator<Item = &'a EffectRecord> {
        let (ledger, undos) = (self.ledger(), &self.data.undos);
        let counts = move |name: &str| !ledger.is_given_up(name) || undos.depend_on(name, ledger);
        ledger.all_unsettled().filter(move |effect| counts(effect.name()))
    }

    /// Refuses an undo that is not the next, or whose time has not come.
    pub fn check_undo(self, call: EffectCall<'_>, origin: &Origin<'_>) -> Result<(), Error> {
        let (ledger, owed) = (self.ledger(), self.undos_owed());
        let name = undone_by(call.name).unwrap_or(call.name);
        match owed.iter().position(|effect| effect.name() == name) {
            None => return Err(error!(IllegalMove, "no undo of {:?} is owed", excerpt(name))),
            Some(0) => {}
            Some(_) => {
                let next = owed.first().map_or("", |effect| effect.name());
                return Err(error!(NotDue, "effect {next:?} is to be undone before {name:?}"));
            }
        }
        let own = ledger.current_undo(call.name);
        if let Some(other) = self.effects_to_settle().find(|it| Some(*it) != own) {
            let other = other.name();
            return Err(error!(
                EffectInDoubt,
                "cannot undo {name:?} until effect {other:?} is finished or reconciled"
            ));
        }
        if let Some(until) = self.data.undos.waits_until(call.name, ledger, origin.now) {
            return Err(error!(NotDue, "the undo of {name:?} cannot run again before {until}"));
        }
        // An undo needs no room: the limit on effects must not leave one owed for ever.
        ledger.get(call.name).map_or(Ok(()), |_| ledger.check(call, self.engine, origin))
    }

    /// Refuses an amendment that would let it go on, or call it completed though part is undone.
    pub(super) fn check_amendment_against_undo(self, to: State) -> Result<(), Error> {
        let stays_ended = match to {
            State::Failed | State::Canceled => true,
            State::Completed => !self.is_undoing(),
            _ => false,
        };
        if stays_ended || !self.is_held_by_undo() {
            return Ok(());
        }
        Err(self.undo_is_owed(Action::Amend))
    }

    #[cold]
    pub(super) fn undo_is_owed(self, action: Action) -> Error {
        match self.undos_owed().first().map(|effect| effect.name()) {
            Some(name) => error!(
                UndoOwed,
                "cannot {action} until effect {name:?} is undone; if that was done by hand, \
                 `revoke_effect` it"
            ),
            None => {
                let name = self.effects_to_settle().next().map_or("", EffectRecord::name);
                error!(UndoOwed, "cannot {action} until effect {name:?} is finished or reconciled")
            }
        }
    }
}

#[cfg(feature = "tracker")]
impl StandardView<'_> {
    /// What holds up its undo, if that is late.
    pub(super) fn obstacle_to_undo(self, now: Timestamp) -> Option<super::Obstacle> {
        use super::Obstacle;
        use crate::{engine::is_far_ahead, machine::descriptor::Policy, rules::effects::undo_name};
        const TIME_TO_UNDO: core::time::Duration = core::time::Duration::from_secs(5 * 60);

        let ended_at = self.engine.moved_at();
        let is_late = |allowed| ended_at + allowed <= now || is_far_ahead(ended_at, now);
        let Some(undo) = self.undos_owed().first().map(|next| undo_name(next.name())) else {
            let waits = self.has_undo_in_prospect() && is_late(Policy::PATIENCE);
            return waits.then_some(Obstacle::UndoAwaitsFinalFailure);
        };
        is_late(TIME_TO_UNDO).then(|| match self.ledger().current_undo(&undo) {
            _ if self.effects_to_settle().next().is_some() => Obstacle::UndoAwaitsEffect,
            Some(_) => Obstacle::UndoFailing,
            None => Obstacle::UndoNotBegun,
        })
    }
}

impl StandardEditor<'_> {
    pub(super) fn begin_undo(
        &mut self,
        call: EffectCall<'_>,
        origin: &Origin<'_>,
    ) -> Result<Intent<Vec<u8>>, Error> {
        let ledger = &self.data().ledger;
        let done = ledger.current_undo(call.name).filter(|it| it.state() == EffectState::Succeeded);
        if let Some(result) = done.and_then(|_| ledger.result(call.name, self.engine)) {
            return Ok(Intent::Done(result.into()));
        }
        self.view().check_undo(call, origin)?;
        self.note_undoing();
        let (engine, data) = self.split();
        let key = data.undos.begin(call, &mut data.ledger, engine, origin);
        data.note_run(call.name, origin.now);
        Ok(Intent::Run(key))
    }

    pub(super) fn note_undoing(&mut self) {
        self.data_mut().undos.course = Course::Undoing;
        // A deploy that raises `max_retries` must not reopen what is half undone.
        self.make_failure_final();
    }

    /// Takes note of an effect's answer, if the effect is an undo.
    pub(super) fn follow_answer_to_undo(&mut self, name: &str, origin: &Origin<'_>) {
        if !self.view().is_undo(name) {
            return;
        }
        let (engine, data) = self.split();
        if let Some(undone) = data.ledger.mark_undone(name, engine, &origin.bare()) {
            data.void_approvals_if_closed(undone, APPLIED);
        } else if let Some(earlier) = data.undos.runs_before_answer(name, &data.ledger) {
            let backoff = self.engine.policy().backoff.unwrap_or(DEFAULT_BACKOFF);
            let delay = self.view().delay_after(earlier, backoff);
            self.data_mut().undos.back_off(origin.now, delay);
        }
    }

    /// Makes a failure final if there is or may be something to undo, or if undoing has begun.
    pub(super) fn make_failure_final(&mut self) {
        let view = self.view();
        if view.has_undo_in_prospect()
            || view.is_undoing()
            || view.data.undos.may_be_needed(view.ledger())
        {
            self.describe_failure(true, None);
        }
    }

    /// Reopens it with `reopen`. After an undo it starts over, as at a restart: its checkpoint, its
    /// steps or its join would take it past the effect that it must do again.
    pub(super) fn starting_over_if_undone(
        &mut self,
        reopen: impl FnOnce(&mut Self) -> Result<Outcome, Error>,
    ) -> Result<Outcome, Error> {
        if !self.view().is_undoing() {
            return reopen(self);
        }
        self.data_mut().undos.course = Course::Redoing;
        self.leave_join();
        let outcome = reopen(self)?;
        self.free_failed_effects();
        self.forget_progress();
        Ok(outcome)
    }
}
