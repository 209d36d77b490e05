//! A report's way in: it is placed against its source's mark, judged, and then recorded.

use alloc::{borrow::Cow, vec::Vec};
use core::{cmp::Ordering, time::Duration};

use super::{Change, Engine, Finality, Fingerprint, Origin, Outcome, Reason, Slot, Stamp};
use crate::{
    Action, Error,
    error::error,
    history::{Detail, Substate},
    limits::{MAX_ATTEMPT_JUMP, MAX_ID, check_text},
    machine::Tag,
};

/// A source time further ahead than this would silence its source, so it is no stamp.
pub(super) const SOURCE_TIME_TOLERANCE: Duration = Duration::from_secs(24 * 60 * 60);

/// In place of a remembered conflict's attempt, it says that those about the state were dismissed.
pub(super) const DISMISSED: u32 = 0;

/// What a report says, with the job's types left out.
#[derive(Clone)]
pub(crate) struct ReportData<'a> {
    pub state: Tag,
    pub substate: Option<Substate>,
    pub attempt: Option<u32>,
    pub stamp: Stamp,
    pub source: Cow<'a, str>,
    pub reason: Option<Cow<'a, str>>,
    /// The reported state's data, encoded.
    pub data: Option<Vec<u8>>,
}

/// A report, beside what the operation knows of its source.
pub(crate) struct PlacedReport<'a> {
    /// `Report`, or `Refresh` if it was asked for.
    pub(super) action: Action,
    said: &'a ReportData<'a>,
    pub(super) state: Tag,
    /// The attempt that it names, or else the current one.
    pub(super) attempt: u32,
    /// The reported state's data. A reason is its own encoding.
    data: Option<&'a [u8]>,
    pub(super) source: Fingerprint,
    pub(super) event: Option<Fingerprint>,
    pub(super) stamp: Stamp,
    /// Its stamp against its source's mark, whichever attempt that was in.
    pub(super) against_mark: Option<Ordering>,
    pub(super) mark_is_of_attempt: bool,
    /// Whether its source has itself reported the current state.
    pub(super) source_agrees: bool,
}

impl<'a> PlacedReport<'a> {
    #[inline]
    pub fn state(&self) -> Tag {
        self.state
    }

    #[inline]
    pub fn attempt(&self) -> u32 {
        self.attempt
    }

    #[inline]
    pub fn data(&self) -> Option<&'a [u8]> {
        self.data
    }

    pub fn action(&self) -> Action {
        self.action
    }

    pub fn substate(&self) -> Option<Substate> {
        self.said.substate
    }

    #[inline]
    pub(super) fn names_attempt(&self) -> bool {
        self.said.attempt.is_some()
    }

    /// Its stamp against its source's mark, which counts only within its attempt.
    #[inline]
    pub(super) fn order(&self) -> Option<Ordering> {
        self.against_mark.filter(|_| self.mark_is_of_attempt)
    }

    #[inline]
    pub(super) fn is_older(&self) -> bool {
        self.order() == Some(Ordering::Less)
    }

    #[inline]
    pub(super) fn detail(&self) -> Detail<&'a str> {
        Detail {
            source_time: self.said.stamp.time,
            text: self.said.reason.as_deref(),
            ..Detail::NONE
        }
    }
}

impl Engine {
    /// Takes a report on a machine that adds no rules of its own.
    pub fn observe(
        &mut self,
        action: Action,
        said: &ReportData<'_>,
        origin: &Origin<'_>,
    ) -> Result<Outcome, Error> {
        let report = self.place(action, said, origin)?;
        let outcome = self.judge(&report, Finality { is_final: self.is_final(), race_to: None });
        let outcome = self.news_follows_paths(outcome, &report);
        if report.data.is_some() && self.keeps_latest(report.state) {
            return self.take_latest(&report, outcome, origin);
        }
        if outcome.is_applied() {
            self.make_move(self.reported_change(&report), report.data.map(Into::into), origin)?;
        }
        self.record_report(&report, outcome, origin)
    }

    /// Checks a report and places it.
    #[inline(always)]
    pub fn place<'a>(
        &self,
        action: Action,
        said: &'a ReportData<'_>,
        origin: &Origin<'_>,
    ) -> Result<PlacedReport<'a>, Error> {
        check_text("source", &said.source, MAX_ID)?;
        let attempt = said.attempt.unwrap_or(self.attempt());
        if attempt == 0 || attempt.saturating_sub(self.attempt()) > MAX_ATTEMPT_JUMP {
            return Err(absurd_attempt(attempt, self.attempt()));
        }
        let time = said.stamp.time.filter(|time| time.since(origin.now) <= SOURCE_TIME_TOLERANCE);
        let stamp = Stamp { time, ..said.stamp };
        let source = Fingerprint::of_source(&said.source);
        let fingerprint = |id| Fingerprint::of_report(source, id, said.state, said.attempt);
        let mark = self.memory.mark(source);
        let reason = said.reason.as_deref().filter(|_| self.machine().holds_reason(said.state));
        Ok(PlacedReport {
            action,
            said,
            state: said.state,
            attempt,
            data: said.data.as_deref().or(reason.map(str::as_bytes)),
            source,
            event: origin.event.map(fingerprint),
            stamp,
            against_mark: mark.and_then(|mark| stamp.compare(mark.stamp)),
            mark_is_of_attempt: mark.is_some_and(|mark| mark.attempt == attempt),
            source_agrees: mark.is_some_and(|mark| mark.agreed_stay == self.summary().stay()),
        })
    }

    /// The move that an applied report makes.
    #[inline(always)]
    pub fn reported_change<'a>(&self, report: &PlacedReport<'a>) -> Change<'a> {
        Change {
            action: report.action,
            state: report.state,
            substate: report.said.substate.unwrap_or_default(),
            attempt: report.attempt.max(self.attempt()),
            detail: report.detail(),
        }
    }

    /// Keeps whatever a judged report has to give. If it applied, make its move first.
    #[inline(always)]
    pub fn record_report(
        &mut self,
        report: &PlacedReport<'_>,
        outcome: Outcome,
        origin: &Origin<'_>,
    ) -> Result<Outcome, Error> {
        match (outcome, report.data) {
            (Outcome::Applied(_), _) => self.remember_report(report),
            (Outcome::Confirmed(_), _) => self.confirm(report, origin)?,
            (Outcome::Conflict(reason), _) => {
                return Ok(self.record_conflict(report, reason, origin));
            }
            (Outcome::Stale(reason), Some(data)) if self.awaits_data_of(report, reason) => {
                return self.fill_in_for(report.state, data.into());
            }
            (Outcome::Stale(_) | Outcome::Duplicate(_) | Outcome::Illegal(_), _) => {}
        }
        Ok(outcome)
    }

    fn confirm(&mut self, report: &PlacedReport<'_>, origin: &Origin<'_>) -> Result<(), Error> {
        if let Some(data) = report.data.filter(|_| self.lacks_data()) {
            self.fill_in(data.into())?;
        }
        if report.action == Action::Refresh {
            self.values.set_note(Slot::REFRESHED_STAY, Some(&self.summary().stay()));
        }
        self.remember_report(report);
        if self.machine().unknown() != Some(self.state()) {
            self.hear(origin.now);
        }
        Ok(())
    }

    /// Notes its event id and moves its source's mark. Call it after the move, if there is one.
    #[inline(always)]
    pub fn remember_report(&mut self, report: &PlacedReport<'_>) {
        self.remember(report.event);
        let (stay, is_known) =
            (self.summary().stay(), self.machine().unknown() != Some(report.state));
        if let Some(mark) = self.memory.hear_from(report.source) {
            if is_known {
                mark.agreed_stay = stay;
            }
            if !report.stamp.is_empty() && report.order().is_none_or(Ordering::is_gt) {
                (mark.stamp, mark.attempt) = (report.stamp, report.attempt);
            }
        }
        if report.attempt < self.attempt() {
            self.memory.winner = Some(report.attempt);
        }
        self.touch();
    }

    /// Puts a conflict on record, once for each state and attempt. After a dismissal, one that is
    /// known to be new is recorded too.
    pub(super) fn record_conflict(
        &mut self,
        report: &PlacedReport<'_>,
        reason: Reason,
        origin: &Origin<'_>,
    ) -> Outcome {
        // The source's later news must count as newer once an amendment has reopened the operation.
        let moves_mark = self.has_ended() && (self.machine().is_strict() || self.has_timed_out());
        let is_newer =
            moves_mark && !report.stamp.is_empty() && report.order().is_none_or(Ordering::is_gt);
        if self.knows_conflict(report.state, report.attempt) {
            let is_new = is_newer || (report.event.is_some() && reason != Reason::PausePending);
            if !is_new
                || self.memory.conflicts.remove(|it| *it == (report.state, DISMISSED)).is_none()
            {
                return Outcome::Duplicate(Reason::KnownConflict);
            }
        } else {
            self.remember_conflict(report.state, report.attempt);
        }
        if is_newer && let Some(mark) = self.memory.hear_from(report.source) {
            (mark.stamp, mark.attempt) = (report.stamp, report.attempt);
        }
        // One that a pause held back is forgotten, so that it can apply after the decision.
        self.remember(report.event.filter(|_| reason != Reason::PausePending));
        self.append_conflict((report.state, report.attempt), report.detail(), origin);
        Outcome::Conflict(reason)
    }

    /// Each source's newest stamp.
    #[cfg(feature = "std")]
    pub fn stamps(&self) -> Vec<Stamp> {
        self.memory.marks.iter().map(|mark| mark.stamp).collect()
    }

    pub fn knows_conflict(&self, state: Tag, attempt: u32) -> bool {
        self.memory.conflicts.contains(&(state, attempt))
    }

    /// Makes any later conflict about this state and attempt a duplicate.
    pub fn remember_conflict(&mut self, state: Tag, attempt: u32) {
        self.memory.conflicts.push((state, attempt));
    }

    /// Appends the entry that says which state and attempt were `claimed`.
    pub fn append_conflict(
        &mut self,
        claimed: (Tag, u32),
        detail: Detail<&str>,
        origin: &Origin<'_>,
    ) {
        let (Tag(state), attempt) = claimed;
        let detail = Detail { code: Some(state), number: Some(attempt.into()), ..detail };
        self.append(Change { detail, ..self.stay(Action::Conflict) }, origin);
    }
}

#[cold]
fn absurd_attempt(named: u32, current: u32) -> Error {
    if named == 0 {
        return error!(InvalidInput, "attempts count from 1; add 1 if the source counts retries");
    }
    error!(Limit, "attempt {named} is more than {MAX_ATTEMPT_JUMP} past the current one, {current}")
}
