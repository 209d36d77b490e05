//! Which reports of an own machine may be the newest, and cannot be put in order.

use core::cmp::Ordering;

use super::{
    Engine,
    Outcome::{self, Applied, Confirmed, Stale},
    PlacedReport, Reason,
    timing::Timing,
};
use crate::Action;

/// Why a report cannot be placed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Why {
    NearOurMove,
    Tied,
    Unproven,
    BeforeTimeout,
    NearOurData,
    TiedData,
}

impl Why {
    pub fn is_about_data(self) -> bool {
        matches!(self, Self::NearOurData | Self::TiedData)
    }

    pub fn text(self) -> &'static str {
        match self {
            Self::NearOurMove => "order in doubt: it is dated too near a move of ours",
            Self::Tied => "order in doubt: its source reported another state with the same stamp",
            Self::Unproven => "order in doubt: it goes back, and nothing proves it newer",
            Self::BeforeTimeout => {
                "order in doubt: had it come in time, there would have been no timeout"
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
