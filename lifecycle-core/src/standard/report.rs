//! Reports, with what a pending pause and a cancel request add to the ordering rules.

use super::{Body, Cause};
use crate::{
    Action, Error, Outcome, Reason, State,
    engine::{Change, Detail, Origin, Reading, Rules, Signal},
    machine::Tag,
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

impl<'a> Notice<'a> {
    #[inline]
    fn detail(&self) -> Detail<'a> {
        Detail { source_time: self.signal.stamp.time, text: self.reason, code: None, number: None }
    }
}

impl Body {
    #[inline]
    pub fn observe(&mut self, notice: &Notice<'_>, origin: &Origin<'_>) -> Result<Outcome, Error> {
        self.refuse_closed_claim()?;
        let report = self.record.read(&notice.signal, origin)?;
        let speculative = self.policy.speculative.then_some(State::Completed.id());
        let rules = Rules { speculative, sealed: self.is_sealed() };
        let outcome = self.gate(self.record.judge(&report, rules), &report);
        match outcome {
            Outcome::Applied(_) if self.extras().cancel.is_some() => {
                return self.apply_after_cancel_request(notice, &report, outcome, origin);
            }
            Outcome::Applied(_) => {
                self.apply(notice, &report, report.state, notice.cause, origin)?
            }
            Outcome::Conflict(reason) => {
                if let Some(reason) = notice.data.filter(|_| self.lacks_reason_of(&report)) {
                    let confirmed = self.record.fill_in(reason.into())?;
                    self.record.absorb(&report);
                    return Ok(confirmed);
                }
                return Ok(self.record.record_conflict(&report, reason, notice.detail(), origin));
            }
            Outcome::Confirmed(_) => self.confirm(notice, &report, origin)?,
            Outcome::Stale(reason) => {
                if let Some(data) =
                    notice.data.filter(|_| self.record.awaits_data_of(&report, reason))
                {
                    return self.record.fill_in_for(report.state, data.into());
                }
            }
            Outcome::Duplicate(_) | Outcome::Illegal(_) => {}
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

    #[inline(always)]
    fn apply(
        &mut self,
        notice: &Notice<'_>,
        report: &Reading,
        state: Tag,
        cause: Option<Cause>,
        origin: &Origin<'_>,
    ) -> Result<(), Error> {
        let change = Change {
            action: Action::Report,
            state,
            qualifier: cause.map_or(0, Cause::code),
            attempt: report.attempt.max(self.record.attempt()),
            detail: notice.detail(),
        };
        self.transit(change, notice.data.map(Into::into), origin)?;
        self.record.absorb(report);
        Ok(())
    }

    /// Work that was asked to stop may go on or complete. If it has failed, paused or is being
    /// retried, it is canceled instead.
    #[cold]
    fn apply_after_cancel_request(
        &mut self,
        notice: &Notice<'_>,
        report: &Reading,
        outcome: Outcome,
        origin: &Origin<'_>,
    ) -> Result<Outcome, Error> {
        let (stands, cause) = match super::standard_state(self.record.machine, report.state) {
            Some(State::Completed) => (true, None),
            Some(State::Canceled) => (true, notice.cause.or(Some(Cause::Requested))),
            Some(State::Running | State::Unknown) if report.attempt == self.record.attempt() => {
                (true, None)
            }
            _ => (false, Some(Cause::Requested)),
        };
        self.apply(
            notice,
            report,
            if stands { report.state } else { State::Canceled.id() },
            cause,
            origin,
        )?;
        if stands {
            return Ok(outcome);
        }
        // Its redelivery is then a duplicate, not a contradiction of the ending that it caused.
        self.record.evidence.conflicts.push((report.state, report.attempt));
        if report.state == State::Failed.id() {
            // Tells it from a failure that was only reported after the ending.
            self.record.evidence.conflicts.push((State::Canceled.id(), report.attempt));
        }
        Ok(Outcome::Applied(Reason::CancelRequested))
    }

    /// Whether the report is of a failure that became a cancellation, and gave no reason then.
    fn lacks_reason_of(&self, report: &Reading) -> bool {
        report.state == State::Failed.id()
            && self.failure_state() == State::Canceled
            && report.attempt == self.record.attempt()
            && self.record.evidence.conflicts.contains(&(State::Canceled.id(), report.attempt))
            && self.record.lacks_data()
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
