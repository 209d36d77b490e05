//! Waiting for the system that the work was handed to.
//!
//! Unlike an approval, such a pause guards nothing: the other system's word gets past it. It stays
//! on record while the operation is unknown, so that a late callback still finds it.

use core::time::Duration;

use super::{PauseId, Resolution, StandardEditor, StandardView, state::State};
use crate::{
    Action, EffectRecord, EffectState, Error, Outcome, Reason, Timestamp,
    base::{named::Coded, wire::wire_struct},
    engine::{Change, Origin, PlacedReport},
};

/// The code of a history entry that parks the operation at a callback wait.
pub(crate) const AWAITS_CALLBACK: u8 = 1;

/// The terms of a callback wait.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Callback {
    /// The length of its timeout, which starts again whenever the operation comes back from
    /// `unknown`.
    pub patience: Option<Duration>,
    /// Whether the call to resume came before the pause was opened.
    pub has_arrived: bool,
}

wire_struct!(Callback { patience, has_arrived });

/// A status says only whether a pause waits for a callback.
pub(super) mod as_flag {
    use serde::{Deserialize, Deserializer, Serializer};

    use super::Callback;

    pub fn serialize<W: Serializer>(terms: &Option<Callback>, out: W) -> Result<W::Ok, W::Error> {
        out.serialize_bool(terms.is_some())
    }

    pub fn deserialize<'de, R: Deserializer<'de>>(input: R) -> Result<Option<Callback>, R::Error> {
        Ok(bool::deserialize(input)?.then_some(Callback { patience: None, has_arrived: false }))
    }
}

impl<'a> StandardView<'a> {
    #[inline]
    pub fn awaits_callback(self) -> bool {
        self.data.pause.as_ref().is_some_and(|pause| pause.is_callback())
    }

    /// Whether the other system's ending has come, so that there is nothing left to wait for.
    pub(super) fn was_ended_by_news(self) -> bool {
        self.engine.has_ended() && self.engine.summary().action().is_news()
    }

    /// The last effect, if the other system has since said that the work failed. It would return its
    /// recorded result, so another wait would be for an answer that nobody had asked for again.
    pub(super) fn answered_request(self) -> Option<&'a EffectRecord> {
        let run = self.data.answered_request?;
        let last = self.data.ledger.effects().iter().max_by_key(|it| it.latest_run())?;
        let stands = last.state() == EffectState::Succeeded || !last.is_settled();
        (stands && last.latest_run() == run).then_some(last)
    }

    /// Whether another attempt is known to lead to such a wait, since the last ended at one.
    pub(super) fn would_wait_in_vain(self) -> bool {
        let was_waiting = [State::AwaitingApproval, State::Unknown].map(|state| Some(state.id()));
        was_waiting.contains(&self.engine.summary().previous()) && self.answered_request().is_some()
    }

    /// The entry that began the last effect, if the last move is the other system's word that the
    /// work came to nothing. That word may come before the worker has opened its wait.
    fn request_that_failed(self) -> Option<u64> {
        let action = self.engine.summary().action();
        let is_its_word =
            action.is_news() || (action == Action::Reconcile && self.awaits_callback());
        let runs = self.data.ledger.effects().iter().map(EffectRecord::latest_run);
        runs.max()
            .filter(|_| is_its_word && matches!(self.state(), State::Failed | State::Canceled))
    }

    pub(super) fn new_callback(self, deadline: Option<Timestamp>, now: Timestamp) -> Callback {
        Callback {
            patience: deadline.map(|due| due.since(now)),
            has_arrived: self.data.resumed_early_in.is_some(),
        }
    }
}

impl StandardEditor<'_> {
    pub(super) fn give_up_on_callback(
        &mut self,
        pause: PauseId,
        origin: &Origin<'_>,
    ) -> Result<Outcome, Error> {
        let change = self.engine.enter(Action::Expire, State::Unknown.id());
        self.transit(
            change.with_code(Resolution::Expired.code()).with_number(pause.0),
            None,
            origin,
        )
    }

    /// Takes the other system's call to go on.
    #[cold]
    pub(super) fn resume(
        &mut self,
        report: &PlacedReport<'_>,
        origin: &Origin<'_>,
    ) -> Result<Outcome, Error> {
        // A later "still running" report may have arrived first and made this call's stamp look
        // old. So a call with a new event id is taken whatever its stamp.
        let is_new = |outcome: &Outcome| {
            *outcome == Outcome::Stale(Reason::OldStamp) && origin.event.is_some()
        };
        if let Some(outcome) = self.engine.rule_out(report).filter(|outcome| !is_new(outcome)) {
            return Ok(outcome);
        }
        let (view, stay) = (self.view(), self.engine.summary().stay());
        let outcome = if self.engine.has_ended() {
            return Ok(Outcome::Stale(Reason::AlreadyEnded));
        } else if report.attempt() != self.engine.attempt() {
            return Ok(Outcome::Stale(Reason::Overtaken));
        } else if view.awaits_callback() && view.data.cancel.is_some() {
            self.honor_cancel_request(Action::Resume, None, origin)?
        } else if view.awaits_callback() {
            self.resolve(
                Action::Resume,
                Resolution::Resumed,
                super::decision::Given::default(),
                origin,
            )?;
            Outcome::Applied(Reason::FreshEvidence)
        } else if self.engine.summary().action() == Action::Resume
            || view.data.resumed_early_in.is_some()
        {
            return Ok(Outcome::Duplicate(Reason::SameState));
        } else {
            // The callback came before the worker opened its wait. Keep it for that wait.
            self.data_mut().resumed_early_in = Some(stay);
            Outcome::Confirmed(Reason::FreshEvidence)
        };
        self.engine.remember_report(report);
        Ok(outcome)
    }

    /// Takes word that the other system still has the work. Its own queueing and running are not
    /// this operation's, so they only keep the wait going.
    #[cold]
    pub(super) fn keep_waiting(
        &mut self,
        report: &PlacedReport<'_>,
        origin: &Origin<'_>,
    ) -> Result<Outcome, Error> {
        if let Some(outcome) = self.engine.rule_out(report) {
            return Ok(outcome);
        }
        let reported = self.engine.reported_change(report);
        let outcome = if self.state() == State::Unknown || report.attempt() > self.engine.attempt()
        {
            self.transit(Change { state: State::AwaitingApproval.id(), ..reported }, None, origin)?;
            Outcome::Applied(Reason::FreshEvidence)
        } else if report.is_bare() && !self.view().needs_sign_of_life(origin.now) {
            return Ok(Outcome::Duplicate(Reason::SameState));
        } else {
            self.engine.hear(origin.now);
            Outcome::Confirmed(Reason::FreshEvidence)
        };
        self.engine.remember_report(report);
        Ok(outcome)
    }

    /// Call it after every move. A move to any state but `awaiting_approval` or `unknown` ends a
    /// callback wait.
    pub(super) fn follow_move_with_callback(&mut self, now: Timestamp) {
        // An early call outlasts a release or a retry, whose worker will not make the request again.
        let is_spent = self.view().awaits_callback()
            || matches!(self.state(), State::Completed | State::Canceled)
            || matches!(self.engine.summary().action(), Action::Amend | Action::Restart);
        let state = self.state();
        let earlier = self
            .data()
            .answered_request
            .filter(|_| self.engine.summary().action() != Action::Amend);
        self.data_mut().answered_request = self.view().request_that_failed().or(earlier);
        let is_back = self.engine.summary().previous() == Some(State::Unknown.id());
        let data = self.data_mut();
        data.resumed_early_in.take_if(|_| is_spent);
        let Some(pause) = &mut data.pause else { return };
        match (pause.callback, state) {
            (Some(callback), State::AwaitingApproval) if is_back && !callback.has_arrived => {
                pause.deadline = callback.patience.map(|patience| now + patience);
            }
            (None, _) | (_, State::AwaitingApproval | State::Unknown) => {}
            (Some(_), _) => data.pause = None,
        }
    }
}
