//! Reports, with what a pending pause and a cancel request add to the ordering rules.

use super::{Cause, StandardEditor, StandardView, standard_state, state::State};
use crate::{
    Error, Outcome, Reason,
    engine::{Change, Finality, Origin, PlacedReport, ReportData},
    history::Substate,
};

impl StandardView<'_> {
    /// Holds back what would get past a pending pause.
    #[inline]
    fn pause_stands(self, outcome: Outcome, report: &PlacedReport<'_>) -> Outcome {
        if !outcome.is_applied() || self.data.pause.is_none() {
            return outcome;
        }
        match standard_state(self.engine.machine(), report.state()) {
            Some(State::Queued | State::Running | State::Completed) => {
                Outcome::Conflict(Reason::PausePending)
            }
            Some(State::Unknown) => Outcome::Stale(Reason::PausePending),
            _ => outcome,
        }
    }

    /// Whether the report is of a failure that became a cancellation, and gave no reason then.
    fn lacks_reason_of(self, report: &PlacedReport<'_>) -> bool {
        report.state() == State::Failed.id()
            && self.failure_state() == State::Canceled
            && report.attempt() == self.engine.attempt()
            && self.engine.knows_conflict(State::Canceled.id(), report.attempt())
            && self.engine.lacks_data()
    }
}

impl StandardEditor<'_> {
    #[inline]
    pub fn observe(
        &mut self,
        said: &ReportData<'_>,
        origin: &Origin<'_>,
    ) -> Result<Outcome, Error> {
        self.refuse_closed_claim()?;
        let (view, report) = (self.view(), self.engine.place(said, origin)?);
        let race_to = self.engine.policy().speculative.then_some(State::Completed.id());
        let outcome = self.engine.judge(&report, Finality { is_final: view.is_final(), race_to });
        let outcome = view.pause_stands(outcome, &report);
        match (outcome, report.data()) {
            (Outcome::Applied(_), _) if view.data.cancel.is_some() => {
                return self.apply_after_cancel_request(&report, outcome, origin);
            }
            (Outcome::Applied(_), data) => {
                self.transit(self.engine.reported_change(&report), data.map(Into::into), origin)?;
            }
            (Outcome::Conflict(_), Some(reason)) if view.lacks_reason_of(&report) => {
                let confirmed = self.engine.fill_in(reason.into())?;
                self.engine.remember_report(&report);
                return Ok(confirmed);
            }
            _ => {}
        }
        self.engine.record_report(&report, outcome, origin)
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
            // No report can conflict with the state that stands, so this pair is free to serve as
            // a flag: the failure caused the cancellation, and a repeat may still give its reason.
            self.engine.remember_conflict(State::Canceled.id(), report.attempt());
        }
        Ok(Outcome::Applied(Reason::CancelRequested))
    }
}
