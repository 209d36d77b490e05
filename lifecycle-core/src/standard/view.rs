//! The two views through which the standard rules reach an operation, and the one path of a move.

use alloc::{boxed::Box, vec::Vec};

use super::{AWAITS_CALLBACK, Cause, Fence, StandardData, state::State};
use crate::{
    Action, Error, Outcome, Overdue,
    engine::{APPLIED, Change, Engine, Origin, Slot},
    history::Substate,
    ledger::Ledger,
    machine::States,
};

/// An operation on the standard machine, to read.
#[derive(Clone, Copy)]
pub(crate) struct StandardView<'a> {
    pub(super) engine: &'a Engine,
    pub(super) data: &'a StandardData,
}

/// An operation on the standard machine, to change.
pub(crate) struct StandardEditor<'a> {
    pub(super) engine: &'a mut Engine,
    pub(super) data: &'a mut Option<Box<StandardData>>,
    /// What the claim that commands are coming through allows.
    pub(super) fence: Fence,
}

impl<'a> StandardView<'a> {
    #[inline]
    pub fn new(engine: &'a Engine, data: Option<&'a StandardData>) -> Self {
        static NONE: StandardData = StandardData::NONE;
        Self { engine, data: data.unwrap_or(&NONE) }
    }

    pub fn engine(self) -> &'a Engine {
        self.engine
    }

    #[inline]
    pub fn ledger(self) -> &'a Ledger {
        &self.data.ledger
    }

    #[inline]
    pub fn state(self) -> State {
        // A tag is checked when it is read, so there always is a state.
        State::from_tag(self.engine.state().0).unwrap_or(State::Unknown)
    }

    pub fn cause(self) -> Option<Cause> {
        Cause::of(self.engine.machine(), self.engine.state(), self.engine.summary().substate())
    }

    /// Whether only an amendment can reopen it. A cancel request closes the retry edges.
    #[inline]
    pub fn is_final(self) -> bool {
        self.engine.is_final()
            || (self.engine.has_ended()
                && (self.data.cancel.is_some() || self.has_failed_for_good()))
    }
}

impl<'a> StandardEditor<'a> {
    #[inline]
    pub fn new(
        engine: &'a mut Engine,
        data: &'a mut Option<Box<StandardData>>,
        fence: Fence,
    ) -> Self {
        Self { engine, data, fence }
    }

    #[inline]
    pub fn view(&self) -> StandardView<'_> {
        StandardView::new(self.engine, self.data.as_deref())
    }

    #[inline]
    pub(super) fn state(&self) -> State {
        self.view().state()
    }

    #[inline]
    pub(super) fn data(&self) -> &StandardData {
        self.view().data
    }

    pub(super) fn data_mut(&mut self) -> &mut StandardData {
        self.split().1
    }

    /// Both halves at once, for a rule of the data's that appends an entry.
    pub(super) fn split(&mut self) -> (&mut Engine, &mut StandardData) {
        (self.engine, self.data.get_or_insert_with(|| Box::new(StandardData::NONE)))
    }

    #[inline]
    pub(super) fn permit(&self, action: Action) -> Result<(), Error> {
        self.view().permit(action)
    }

    /// Makes a move. Every move of the standard lifecycle comes through here.
    #[inline(always)]
    pub(super) fn transit(
        &mut self,
        change: Change<'_>,
        state_data: Option<Vec<u8>>,
        origin: &Origin<'_>,
    ) -> Result<Outcome, Error> {
        match self.data {
            None if self.engine.policy().running.is_none() => {
                self.engine.make_move(change, state_data, origin)?
            }
            _ => self.transit_long_running(change, state_data, origin)?,
        }
        Ok(APPLIED)
    }

    fn transit_long_running(
        &mut self,
        mut change: Change<'_>,
        state_data: Option<Vec<u8>>,
        origin: &Origin<'_>,
    ) -> Result<(), Error> {
        let summary = self.engine.summary();
        let continues =
            change.attempt == summary.attempt() && summary.confirmed() == Some(change.state);
        let runs = change.state == State::Running.id() && self.view().join().is_none();
        let begins_segment = runs && !continues;
        let resumed_from = self.view().resumption().filter(|_| begins_segment);
        if let Some(from) = resumed_from {
            let (code, number) = from.to_parts();
            change = change.with_code(code).with_number(number);
        }
        let parks = change.state == State::AwaitingApproval.id();
        if let Some(pause) = self.data().pause.as_ref().filter(|_| parks) {
            change.substate = Substate::of(pause.reason());
            change = change.with_number(u64::from(pause.id()));
            change.detail.code = pause.is_callback().then_some(AWAITS_CALLBACK);
        }
        let (attempt, segment) = (self.engine.attempt(), self.view().segment());
        let segment_began_at = self.view().segment_began_at();
        let misdated_pause = self.view().misdated_pause(origin.now);
        self.engine.make_move(change, state_data, origin)?;
        self.engine.values_mut().set_note(Slot::PAUSE_OPENED, misdated_pause.as_ref());

        let keeps_segment = segment.is_some() && self.view().segment() == segment;
        let (engine, data) = self.split();
        data.segment_began_at =
            engine.policy().running.filter(|_| keeps_segment).map(|_| segment_began_at);
        if change.attempt != attempt {
            (data.wait, data.progress) = (None, None);
            data.offspring.iter_mut().for_each(|offspring| offspring.follow_attempt());
        }
        data.wait.take_if(|wait| {
            change.state == State::Running.id() || engine.has_ended() || wait.is_over(origin.now)
        });
        if data.failure.take().is_some() {
            engine.values_mut().clear(Slot::ERROR);
        }
        if begins_segment {
            (data.resumed_from, data.resumable) = (resumed_from, None);
        }
        (data.assignment, data.probed_in) = (None, None);
        data.flags.lower(|flag| match flag {
            Overdue::Cancel | Overdue::Total => false,
            Overdue::Running => !keeps_segment,
            Overdue::Queued | Overdue::Parked | Overdue::Reconcile | Overdue::Stay => true,
        });
        data.ledger.follow_move(runs.then_some(engine.summary().stay()), origin.now);
        engine.values_mut().clear(Slot::REMINDER);
        self.follow_move_with_callback(origin.now);
        Ok(())
    }

    /// Makes a move that has no data, within the attempt.
    #[inline]
    pub(super) fn go(
        &mut self,
        action: Action,
        to: State,
        origin: &Origin<'_>,
    ) -> Result<Outcome, Error> {
        self.transit(self.engine.enter(action, to.id()), None, origin)
    }
}
