//! Reports, with what a pending pause and a cancel request add to the ordering rules.

use alloc::vec::Vec;

use super::{
    Cause, PERMANENT, Progress, StandardEditor, StandardView, standard_state, state::State,
};
use crate::{
    Action, Error, Outcome, Reason, Timestamp,
    engine::{Change, Finality, Origin, PlacedReport, ReportData, history::Substate, is_far_ahead},
    machine::{Tag, descriptor::Policy},
};

/// What a report can say of standard work besides its state.
#[derive(Clone, Default)]
pub(crate) struct WorkNews {
    pub is_permanent: bool,
    /// The failure's error, encoded.
    pub error: Option<Vec<u8>>,
    pub progress: Option<Progress>,
    /// Whether it is the call that a callback wait is waiting for.
    pub resumes: bool,
}

/// Stored among an attempt's conflicts, to say that a reported failure is what canceled it, so that a
/// repeat may still give the reason. No real conflict of a canceled attempt has this state.
const CANCELED_BY_FAILURE: Tag = State::Canceled.id();

impl StandardView<'_> {
    /// A bare repeat may be a redelivery, and each sign of life costs a write. So one counts only when
    /// a quarter of the allowed silence has passed.
    pub(super) fn needs_sign_of_life(self, now: Timestamp) -> bool {
        let allowed = self.allowed_silence().unwrap_or(Policy::PATIENCE);
        let heard_at = self.engine.updated_at();
        // After a fast clock's news, silence counts from the last write.
        now.since(heard_at) >= allowed / 4 || is_far_ahead(heard_at, now)
    }

    /// Holds back what would get past a pending pause.
    #[inline]
    fn pause_stands(self, outcome: Outcome, report: &PlacedReport<'_>) -> Outcome {
        if !outcome.is_applied() || self.data.pause.is_none() || self.awaits_callback() {
            return outcome;
        }
        match standard_state(self.engine.machine(), report.state()) {
            Some(State::Accepted | State::Queued | State::Running | State::Completed) => {
                Outcome::Conflict(Reason::PausePending)
            }
            Some(State::Unknown) => Outcome::Stale(Reason::PausePending),
            _ => outcome,
        }
    }

    /// Holds back what would get past a join. A failure or a cancellation is taken.
    #[cold]
    fn join_stands(self, outcome: Outcome, report: &PlacedReport<'_>) -> Outcome {
        match standard_state(self.engine.machine(), report.state()) {
            _ if !outcome.is_applied() => outcome,
            Some(State::Running | State::Failed | State::Canceled) => outcome,
            Some(State::Completed) => Outcome::Conflict(Reason::JoinPending),
            _ => Outcome::Stale(Reason::JoinPending),
        }
    }

    /// Whether the work completed before its family's cancel could reach whoever was doing it.
    #[inline]
    fn outran_family_cancel(self, outcome: Outcome, report: &PlacedReport<'_>) -> bool {
        outcome == Outcome::Conflict(Reason::AlreadyEnded)
            && report.state() == State::Completed.id()
            && self.was_called_off_unheard()
            && !self.is_undoing()
    }

    /// Whether the report is of a failure that became a cancellation, and gave no reason then.
    fn lacks_reason_of(self, report: &PlacedReport<'_>) -> bool {
        report.state() == State::Failed.id()
            && self.failure_state() == State::Canceled
            && report.attempt() == self.engine.attempt()
            && self.engine.knows_conflict(CANCELED_BY_FAILURE, report.attempt())
            && self.engine.lacks_data()
    }
}

impl StandardEditor<'_> {
    #[inline(always)]
    pub fn observe(
        &mut self,
        action: Action,
        said: &ReportData<'_>,
        news: Option<&WorkNews>,
        origin: &Origin<'_>,
    ) -> Result<Outcome, Error> {
        self.refuse_closed_claim()?;
        let report = self.engine.place(action, said, origin)?;
        let is_permanent = news.is_some_and(|news| news.is_permanent);
        let is_open = |state: State| !state.is_terminal() && state != State::Unknown;
        let outcome = if news.is_some_and(|news| news.resumes) {
            self.resume(&report, origin)?
        } else if self.view().awaits_callback()
            && standard_state(self.engine.machine(), report.state()).is_some_and(is_open)
        {
            self.keep_waiting(&report, origin)?
        } else {
            self.take_report(&report, is_permanent, origin)?
        };
        Ok(news.map_or(outcome, |news| self.keep_work_news(news, &report, outcome, origin)))
    }

    /// Keeps what came with a report of the current attempt, unless the report was turned away.
    #[cold]
    fn keep_work_news(
        &mut self,
        news: &WorkNews,
        report: &PlacedReport<'_>,
        mut outcome: Outcome,
        origin: &Origin<'_>,
    ) -> Outcome {
        let is_repeat = outcome == Outcome::Duplicate(Reason::SameState);
        let is_fresh = matches!(outcome, Outcome::Applied(_) | Outcome::Confirmed(_));
        if report.attempt() != self.engine.attempt() || !(is_fresh || is_repeat) {
            return outcome;
        }
        let (is_permanent, error) = (news.is_permanent, news.error.as_deref());
        if outcome.is_applied() {
            self.describe_failure(is_permanent, error);
        } else if self.view().failure_lacks(is_permanent, error) {
            self.add_to_failure(report.action(), is_permanent, error, origin);
            outcome = Outcome::Confirmed(Reason::MissingData);
        }
        let Some(progress) = &news.progress else { return outcome };
        // A higher count is kept even from a repeated report. An equal count, whose message may
        // differ, is kept only from a report that is known to be newer.
        let order = self.view().compare_progress(progress);
        if is_repeat && order.is_gt() && !self.engine.has_ended() {
            outcome = Outcome::Confirmed(Reason::FreshEvidence);
        } else if !(is_fresh && order.is_ge()) {
            return outcome;
        }
        self.keep_progress(progress.clone(), origin.now);
        outcome
    }

    #[inline(always)]
    fn take_report(
        &mut self,
        report: &PlacedReport<'_>,
        is_permanent: bool,
        origin: &Origin<'_>,
    ) -> Result<Outcome, Error> {
        let view = self.view();
        let race_to = self.engine.policy().speculative.then_some(State::Completed.id());
        let outcome = self.engine.judge(report, Finality { is_final: view.is_final(), race_to });
        let outcome = match view.join() {
            Some(_) => view.join_stands(outcome, report),
            None if view.outran_family_cancel(outcome, report) => Outcome::Applied(Reason::Ending),
            None => view.pause_stands(outcome, report),
        };
        match (outcome, report.data()) {
            (Outcome::Duplicate(Reason::SameState), _)
                if report.is_bare()
                    && view.state() == State::Running
                    && view.needs_sign_of_life(origin.now) =>
            {
                self.engine.hear(origin.now);
                return Ok(Outcome::Confirmed(Reason::FreshEvidence));
            }
            (Outcome::Applied(_), _) if view.data.cancel.is_some() => {
                return self.apply_after_cancel_request(report, outcome, origin);
            }
            (Outcome::Applied(_), data) => {
                let mut change = self.engine.reported_change(report);
                change.detail.code = is_permanent.then_some(PERMANENT);
                self.transit(change, data.map(Into::into), origin)?;
            }
            (Outcome::Conflict(_), Some(reason)) if view.lacks_reason_of(report) => {
                let confirmed = self.engine.fill_in(reason.into())?;
                self.engine.remember_report(report);
                return Ok(confirmed);
            }
            _ => {}
        }
        self.engine.record_report(report, outcome, origin)
    }

    /// Work that was asked to stop may go on or complete. If it has failed, paused or is being
    /// retried, it is canceled instead.
    #[cold]
    fn apply_after_cancel_request(
        &mut self,
        report: &PlacedReport<'_>,
        outcome: Outcome,
        origin: &Origin<'_>,
    ) -> Result<Outcome, Error> {
        let (reported, requested) =
            (self.engine.reported_change(report), Substate::of(Cause::Requested));
        let is_same_attempt = report.attempt() == self.engine.attempt();
        let change = match standard_state(self.engine.machine(), report.state()) {
            Some(State::Completed) => reported,
            Some(State::Running | State::Unknown) if is_same_attempt => reported,
            said if said != Some(State::Canceled) && self.view().may_have_open_children() => {
                let outcome = self.wait_for_children_to_stop(reported.detail.text, origin)?;
                if outcome.is_applied() {
                    self.engine.remember_report(report);
                    // Otherwise a redelivery after the children have stopped would be recorded as a
                    // conflict with the cancellation.
                    self.engine.remember_conflict(report.state(), report.attempt());
                }
                return Ok(outcome);
            }
            _ => Change {
                state: State::Canceled.id(),
                substate: report.substate().unwrap_or(requested),
                ..reported
            },
        };
        self.transit(change, report.data().map(Into::into), origin)?;
        self.engine.remember_report(report);
        if change.state == report.state() {
            return Ok(outcome);
        }
        // Its redelivery is then a duplicate, not a contradiction of the ending that it caused.
        self.engine.remember_conflict(report.state(), report.attempt());
        if report.state() == State::Failed.id() {
            self.engine.remember_conflict(CANCELED_BY_FAILURE, report.attempt());
        }
        Ok(Outcome::Applied(Reason::CancelRequested))
    }
}
