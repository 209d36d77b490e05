//! A report's way in: it is placed against its source's mark, judged, and then recorded.

use alloc::{borrow::Cow, vec::Vec};
use core::{cmp::Ordering, time::Duration};

use super::{
    Change, Engine, Finality, Fingerprint, Origin, Outcome, Slot, Stamp,
    history::{Detail, Substate},
    unplaced::Unplaced,
};
use crate::{
    Action, Error, Timestamp,
    base::{
        error::error,
        limits::{MAX_ATTEMPT_JUMP, MAX_ID, check_text},
    },
    machine::Tag,
};

/// A source time further ahead than this would silence its source, so it is no stamp.
pub(super) const SOURCE_TIME_TOLERANCE: Duration = Duration::from_secs(24 * 60 * 60);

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
    pub(super) received_at: Timestamp,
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

    /// Whether it came unasked, with nothing to tell it from a redelivery.
    #[inline]
    pub fn is_bare(&self) -> bool {
        self.action == Action::Report && self.stamp.is_empty() && self.event.is_none()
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
        let judged = self.judge(&report, Finality { is_final: self.is_final(), race_to: None });
        let judged = self.news_follows_paths(judged, &report);
        let mut unplaced = Unplaced { state: self.doubt_of_state(&report, judged), data: None };
        let (outcome, brought_data) = if report.data.is_some() && self.keeps_latest(report.state) {
            unplaced.data = self.doubt_of_data(&report, judged);
            self.take_latest(&report, judged, origin)?
        } else {
            if judged.is_applied() {
                self.make_move(self.reported_change(&report), report.data.map(Into::into), origin)?;
            }
            (self.record_report(&report, judged, origin)?, false)
        };
        if action == Action::Refresh
            && matches!(judged, Outcome::Applied(_) | Outcome::Confirmed(_))
        {
            self.date_refresh(&report);
        }
        Ok(self.follow_doubts(&report, (judged, outcome), unplaced, brought_data, origin))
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
            received_at: origin.now,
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
        self.confirm_state(report, origin);
        Ok(())
    }

    pub(super) fn confirm_state(&mut self, report: &PlacedReport<'_>, origin: &Origin<'_>) {
        if report.action == Action::Refresh {
            self.values.set_note(Slot::REFRESHED_STAY, Some(&self.summary().stay()));
        }
        self.remember_report(report);
        if self.machine().unknown() != Some(self.state()) {
            self.hear(origin.now);
        }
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

    /// Each source's newest stamp.
    #[cfg(feature = "tracker")]
    pub fn stamps(&self) -> Vec<Stamp> {
        self.memory.marks.iter().map(|mark| mark.stamp).collect()
    }
}

#[cold]
fn absurd_attempt(named: u32, current: u32) -> Error {
    if named == 0 {
        return error!(InvalidInput, "attempts count from 1; add 1 if the source counts retries");
    }
    error!(Limit, "attempt {named} is more than {MAX_ATTEMPT_JUMP} past the current one, {current}")
}
