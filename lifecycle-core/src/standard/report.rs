//! Reports, with what a pending pause and a cancel request add to the ordering rules.

use super::{Body, Cause};
use crate::{
    Action, Error, Outcome, Reason, State,
    engine::{Change, Detail, Origin, Reading, Rules, Signal},
    named::Coded,
};

/// A report with its types erased.
pub(crate) struct Notice<'a> {
    pub signal: Signal<'a>,
    pub cause: Option<Cause>,
    pub reason: Option<&'a str>,
    /// The reported state's data, encoded. A reason is its own encoding.
    pub data: Option<&'a [u8]>,
}

impl Body {
    pub fn observe(&mut self, notice: &Notice<'_>, origin: &Origin<'_>) -> Result<Outcome, Error> {
        self.refuse_closed_claim()?;
        let report = self.record.read(&notice.signal, origin)?;
        let speculative = self.policy.speculative.then_some(State::Completed.id());
        let outcome = self.gate(
            self.record.judge(&report, Rules { speculative, sealed: self.is_sealed() }),
            &report,
        );
        let detail = Detail {
            source_time: notice.signal.stamp.time,
            text: notice.reason,
            ..Detail::default()
        };
        match outcome {
            Outcome::Applied(_) => return self.apply(notice, &report, detail, origin, outcome),
            Outcome::Conflict(reason) => {
                return Ok(self.record.record_conflict(&report, reason, detail, origin));
            }
            Outcome::Confirmed(_) => self.confirm(notice, &report, origin)?,
            Outcome::Duplicate(_) | Outcome::Stale(_) | Outcome::Illegal(_) => {}
        }
        Ok(outcome)
    }

    /// Holds back what would get past a pending pause.
    #[inline]
    fn gate(&self, outcome: Outcome, report: &Reading) -> Outcome {
        if !outcome.is_applied() || self.extras().pause.is_none() {
            return outcome;
        }
        match super::standard_state(self.record.machine, report.state) {
            Some(State::Queued | State::Running | State::Completed) => {
                Outcome::Conflict(Reason::PausePending)
            }
            Some(State::Unknown) => Outcome::Stale(Reason::PausePending),
            _ => outcome,
        }
    }

    #[inline]
    fn apply(
        &mut self,
        notice: &Notice<'_>,
        report: &Reading,
        detail: Detail<'_>,
        origin: &Origin<'_>,
        outcome: Outcome,
    ) -> Result<Outcome, Error> {
        let attempt = report.attempt.max(self.record.attempt());
        let is_stopped = self.extras().cancel.is_some() && self.gives_way_to_cancel(report);
        let change = if is_stopped {
            self.cancellation(Action::Report, Cause::Requested)
        } else {
            let qualifier = notice.cause.or_else(|| self.requested(report)).map_or(0, Cause::code);
            Change { qualifier, ..self.record.enter(Action::Report, report.state) }
        };
        self.transit(Change { attempt, detail, ..change }, notice.data.map(Into::into), origin)?;
        self.record.absorb(report);
        if !is_stopped {
            return Ok(outcome);
        }
        // Its redelivery is then a duplicate, not a contradiction of the ending that it caused.
        self.record.evidence.conflicts.push((report.state, report.attempt));
        Ok(Outcome::Applied(Reason::CancelRequested))
    }

    /// Whether the report says that the work failed, is being retried or has paused.
    fn gives_way_to_cancel(&self, report: &Reading) -> bool {
        match super::standard_state(self.record.machine, report.state) {
            Some(State::Completed | State::Canceled) => false,
            Some(State::Running | State::Unknown) => report.attempt > self.record.attempt(),
            _ => true,
        }
    }

    /// A cancellation that follows a request, and names no cause, is the one that was requested.
    #[inline]
    fn requested(&self, report: &Reading) -> Option<Cause> {
        let answers_request =
            self.extras().cancel.is_some() && report.state == State::Canceled.id();
        answers_request.then_some(Cause::Requested)
    }

    fn confirm(
        &mut self,
        notice: &Notice<'_>,
        report: &Reading,
        origin: &Origin<'_>,
    ) -> Result<(), Error> {
        if let Some(data) = notice.data.filter(|_| self.record.lacks_data()) {
            self.record.fill_in(data.into())?;
        }
        self.record.absorb(report);
        if self.standard_state() != Some(State::Unknown) {
            self.record.hear(origin.now);
        }
        Ok(())
    }
}
