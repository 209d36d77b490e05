//! The one path of a move, and what a move resets.

use alloc::vec::Vec;

use super::{AWAITS_CALLBACK, StandardEditor, state::State};
use crate::{
    Action, Error, Outcome, Overdue,
    engine::{APPLIED, Change, Origin, Slot, history::Substate},
};

impl StandardEditor<'_> {
    /// Makes a move. Every move of the standard lifecycle comes through here.
    #[inline(always)]
    pub(super) fn transit(
        &mut self,
        change: Change<'_>,
        state_data: Option<Vec<u8>>,
        origin: &Origin<'_>,
    ) -> Result<Outcome, Error> {
        match self.data {
            None if self.engine.policy().running.is_none()
                && change.state != State::Unknown.id() =>
            {
                self.engine.make_move(change, state_data, origin)?
            }
            _ => self.transit_long_running(change, state_data, origin)?,
        }
        Ok(APPLIED)
    }

    /// Makes a move, and brings the `StandardData` into line with it.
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
        let had_worker = self.view().has_worker();
        let pause_opening = self.view().opening_to_keep();
        self.engine.make_move(change, state_data, origin)?;
        self.engine.values_mut().set_note(Slot::PAUSE_OPENED, pause_opening.as_ref());

        let keeps_segment = segment.is_some() && self.view().segment() == segment;
        let (engine, data) = self.split();
        data.segment_began_at =
            engine.policy().running.filter(|_| keeps_segment).map(|_| segment_began_at);
        let is_with_provider = change.action.is_news() && runs;
        data.workers_stay =
            (had_worker && keeps_segment && !is_with_provider).then_some(engine.summary().stay());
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
        if !matches!(change.action, Action::Start | Action::Silence | Action::Heartbeat) {
            data.setbacks.releases = 0;
        }
        data.excused_stay.take_if(|stay| *stay != engine.summary().stay());
        (data.stopped_in, data.called_off_in) = (None, None);
        if begins_segment {
            (data.resumed_from, data.resumable) = (resumed_from, None);
        }
        // These belong to the state that was left.
        (data.assignment, data.probed_in) = (None, None);
        data.flags.lower(|flag| match flag {
            Overdue::Cancel | Overdue::Total => false,
            Overdue::Running => !keeps_segment,
            Overdue::Queued | Overdue::Parked | Overdue::Reconcile | Overdue::Stay => true,
        });
        data.ledger.follow_move(runs.then_some(engine.summary().stay()), origin.now);
        engine.values_mut().clear(Slot::REMINDER);
        self.follow_move_with_callback(origin.now);
        self.follow_move_with_sleep(change.attempt != attempt);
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
