//! News that contradicts the record: each is written once, and remembered until it is dealt with.

use core::cmp::Ordering;

use super::{Change, Engine, Origin, Outcome, PlacedReport, Reason, history::Detail};
use crate::{Action, machine::Tag};

/// In place of a remembered conflict's attempt, it says that the earlier ones about that state were
/// dismissed.
const DISMISSED: u32 = 0;

impl Engine {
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

    pub fn knows_conflict(&self, state: Tag, attempt: u32) -> bool {
        self.memory.conflicts.contains(&(state, attempt))
    }

    /// Makes any later conflict about this state and attempt a duplicate.
    pub fn remember_conflict(&mut self, state: Tag, attempt: u32) {
        self.memory.conflicts.push((state, attempt));
    }

    /// Appends a conflict that only a person can clear.
    pub fn append_conflict(
        &mut self,
        claimed: (Tag, u32),
        detail: Detail<&str>,
        origin: &Origin<'_>,
    ) {
        self.uncover_conflict();
        self.append_claim(claimed, detail, origin);
    }

    /// Appends the entry that says which state and attempt were `claimed`.
    pub(super) fn append_claim(
        &mut self,
        claimed: (Tag, u32),
        detail: Detail<&str>,
        origin: &Origin<'_>,
    ) {
        let (Tag(state), attempt) = claimed;
        let detail = Detail { code: Some(state), number: Some(attempt.into()), ..detail };
        self.append(Change { detail, ..self.stay(Action::Conflict) }, origin);
    }

    /// The newest conflict that nobody has dismissed or amended away. Only an own machine can tell:
    /// the standard rules remember some pairs that no entry records.
    pub(super) fn open_conflict(&self) -> Option<(Tag, u32)> {
        let (all, since) = (&*self.memory.conflicts, self.memory.amended.unwrap_or(1));
        let is_open = |(index, (state, attempt)): &(usize, &(Tag, u32))| {
            *attempt >= since && !all[*index..].contains(&(*state, DISMISSED))
        };
        all.iter().enumerate().rfind(is_open).map(|(_, claimed)| *claimed)
    }

    #[cfg(feature = "tracker")]
    pub(super) fn mark_conflicts_dismissed(&mut self) {
        let known = self.memory.conflicts.to_vec();
        self.memory.conflicts.remove_all(|(_, attempt)| *attempt == DISMISSED);
        for (state, _) in known {
            if !self.knows_conflict(state, DISMISSED) {
                self.remember_conflict(state, DISMISSED);
            }
        }
    }
}
