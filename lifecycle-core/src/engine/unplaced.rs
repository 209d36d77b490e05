//! Which reports of an own machine may be the newest, and cannot be put in order.

use core::cmp::Ordering;

use super::{
    Engine,
    Outcome::{self, Applied, Confirmed, Stale},
    PlacedReport, Reason, Stamp,
    timing::{Timing, is_clearly_after},
};
use crate::Action;

/// Why a report cannot be placed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Why {
    NearOurMove,
    Tied,
    TiedAfterAnswer,
    Unproven,
    BeforeTimeout,
    NewerButBehind,
    OlderButAhead,
    NewerThanEnding,
    EndingIsOlder,
    Misdated,
    NearOurData,
    TiedData,
    MisdatedData,
}

impl Why {
    pub fn is_about_data(self) -> bool {
        matches!(self, Self::NearOurData | Self::TiedData | Self::MisdatedData)
    }

    pub fn text(self) -> &'static str {
        match self {
            Self::NearOurMove => "order in doubt: it is dated too near a move of ours",
            Self::Tied | Self::TiedAfterAnswer => {
                "order in doubt: its source reported another state with the same stamp"
            }
            Self::Unproven => "order in doubt: it goes back, and nothing proves it newer",
            Self::BeforeTimeout => {
                "order in doubt: had it come in time, there would have been no timeout"
            }
            Self::NewerButBehind => {
                "order in doubt: it is its source's newest report, but no edge leads back to it"
            }
            Self::OlderButAhead => {
                "order in doubt: its source has since reported a state that no edge leads back to"
            }
            Self::NewerThanEnding => "order in doubt: it is newer than its source's ending",
            Self::EndingIsOlder => "order in doubt: its source has since reported an open state",
            Self::Misdated | Self::MisdatedData => {
                "order in doubt: it is older only by a date that cannot be right"
            }
            Self::NearOurData => "order in doubt: its data is dated too near other data of ours",
            Self::TiedData => "order in doubt: its source reported other data with the same stamp",
        }
    }
}

/// What a report leaves in doubt. Work it out before the report is taken.
#[derive(Clone, Copy)]
pub(super) struct Unplaced {
    pub state: Option<Why>,
    pub data: Option<Why>,
}

impl Engine {
    /// Why the state that was judged may be wrong, if it may.
    pub(super) fn doubt_of_state(&self, report: &PlacedReport<'_>, judged: Outcome) -> Option<Why> {
        let (machine, here) = (self.machine(), self.state());
        if report.action == Action::Refresh || report.stamp.is_empty() {
            return None;
        }
        let is_equal = report.order() == Some(Ordering::Equal);
        let is_tied = is_equal && report.source_agrees && report.state != here;
        let may_precede = !machine.is_terminal(report.state) && machine.follows(report.state, here);
        let is_near_opening =
            || report.state != here && self.timing_against_attempt(report) == Some(Timing::Near);
        match judged {
            Applied(_) | Stale(Reason::Unproven) if is_tied && may_precede => Some(Why::Tied),
            Applied(_) | Confirmed(_) | Stale(Reason::Unproven)
                if self.may_precede_our_move(report) =>
            {
                Some(Why::NearOurMove)
            }
            Stale(Reason::Behind) => {
                self.is_newer_than_state(report).then_some(Why::NewerButBehind)
            }
            Applied(Reason::Ahead) => {
                self.is_older_than_state(report).then_some(Why::OlderButAhead)
            }
            Stale(Reason::AlreadyEnded) => {
                self.is_newer_than_state(report).then_some(Why::NewerThanEnding)
            }
            Applied(Reason::Ending) => {
                self.is_older_than_state(report).then_some(Why::EndingIsOlder)
            }
            Stale(Reason::OldStamp) if is_equal => {
                self.may_follow_answer(report).then_some(Why::TiedAfterAnswer)
            }
            Stale(Reason::OldStamp) => self.is_stale_by_wrong_date(report).then_some(Why::Misdated),
            // With an equal stamp, it repeats what its source said before the state last changed.
            Stale(Reason::Unproven) => (!is_equal).then_some(Why::Unproven),
            // A timeout says only that we had heard nothing, so it is no evidence against late news.
            Stale(Reason::Superseded) => (self.has_timed_out()
                && report.order().is_none_or(Ordering::is_gt)
                && ![Some(here), self.summary().previous()].contains(&Some(report.state)))
            .then_some(Why::BeforeTimeout),
            Stale(Reason::Amended) => {
                (report.against_mark.is_none() && is_near_opening()).then_some(Why::NearOurMove)
            }
            // A clock that counts in seconds can give one time to events on both sides of a retry.
            Stale(Reason::EarlierAttempt) => (report.against_mark == Some(Ordering::Equal)
                && report.stamp.sequence.is_none()
                && is_near_opening())
            .then_some(Why::NearOurMove),
            _ => None,
        }
    }

    /// Whether it is clearly newer than its source's word for the current state. Newer `latest` data
    /// says nothing against that: it is taken in any state.
    fn is_newer_than_state(&self, report: &PlacedReport<'_>) -> bool {
        let brings_latest = report.data().is_some() && self.keeps_latest(report.state);
        if brings_latest || !report.source_agrees {
            return false;
        }
        if self.was_refreshed() {
            // An answer needs no stamp, so the mark may be that of an earlier state.
            return report.stamp.time.is_some_and(|time| is_clearly_after(time, self.updated_at()));
        }
        self.mark_for(report).is_some_and(|mark| report.stamp.is_clearly_newer_than(mark))
    }

    /// Whether it is a new event with the date of one that a refresh has settled. Where dates are
    /// coarse, it may have happened since.
    fn may_follow_answer(&self, report: &PlacedReport<'_>) -> bool {
        report.event.is_some()
            && report.stamp.sequence.is_none()
            && self.was_refreshed()
            && report.state != self.state()
            && self.machine().follows(self.state(), report.state)
    }

    /// Whether its source has since reported a state, and not merely `latest` data.
    fn is_older_than_state(&self, report: &PlacedReport<'_>) -> bool {
        self.mark_for(report).is_some_and(|mark| {
            mark.is_clearly_newer_than(report.stamp) && !self.brought_latest(report.source, mark)
        })
    }

    /// Whether nothing but a date that cannot be right keeps it from moving the operation.
    fn is_stale_by_wrong_date(&self, report: &PlacedReport<'_>) -> bool {
        report.state != self.state()
            && self.machine().follows(self.state(), report.state)
            && self.mark_for(report).is_some_and(|mark| self.is_older_by_wrong_date(report, mark))
            && (self.timing_in_cycle(report) != Some(Timing::Before)
                || self.has_no_real_date(report))
    }

    /// Its source's newest stamp in this attempt.
    fn mark_for(&self, report: &PlacedReport<'_>) -> Option<Stamp> {
        Some(self.memory.mark(report.source).filter(|_| report.mark_is_of_attempt)?.stamp)
    }

    /// Whether neither dates nor edges can tell which came first, and it matters.
    fn may_precede_our_move(&self, report: &PlacedReport<'_>) -> bool {
        let (machine, state) = (self.machine(), report.state);
        let ours = report.stamp.time.and_then(|_| self.our_state());
        ours.filter(|ours| ours.state != state && report.attempt == self.attempt()).is_some_and(
            |ours| {
                let in_attempt = !machine.is_terminal(state) && machine.follows(state, ours.state);
                (in_attempt && Self::timing_against(ours, report) == Some(Timing::Near))
                    || (machine.reaches(state, ours.state)
                        && self.timing_against_attempt(report) == Some(Timing::Near))
            },
        )
    }
}
