//! Data that newer news replaces, such as the total refunded so far.
//!
//! A source's mark says how far its states have got, not how new each state's data is. So the stamp
//! of the report that brought the data is kept beside it.

use alloc::vec::Vec;
use core::cmp::Ordering;

use super::{Engine, Fingerprint, Origin, Outcome, PlacedReport, Reason, Slot, Stamp};
use crate::{Action, Error, history::Detail, machine::Tag, wire::wire_struct};

/// The newest report that has brought one state's data.
#[derive(Clone, Copy)]
struct Provenance {
    state: Tag,
    source: Fingerprint,
    attempt: u32,
    stamp: Stamp,
    /// The number of the last entry once it had been taken.
    taken_in: u64,
}

wire_struct!(Provenance { state, source, attempt, stamp, taken_in });

fn may_bring_data(outcome: Outcome) -> bool {
    use {Outcome::*, Reason::*};
    !matches!(
        outcome,
        Conflict(_) | Illegal(_) | Stale(Amended | NoWayBack) | Duplicate(KnownEvent)
    )
}

impl Engine {
    pub fn keeps_latest(&self, state: Tag) -> bool {
        self.machine().rules(state).latest
    }

    /// A copy of all that can be replaced with no move.
    #[cfg(feature = "std")]
    pub fn latest_data(&self) -> Vec<Option<Vec<u8>>> {
        let states = self.machine().tags().filter(|state| self.keeps_latest(*state));
        states.map(|state| self.values.get(Slot::data(state)).map(Vec::from)).collect()
    }

    fn provenances(&self) -> Vec<Provenance> {
        self.values.note(Slot::LATEST_DATA).unwrap_or_default()
    }

    fn provenance(&self, state: Tag) -> Option<Provenance> {
        self.provenances().into_iter().find(|known| known.state == state)
    }

    /// Whether a report has brought a state's data since this entry was written.
    pub fn has_had_news_of_data(&self, state: Tag, since_entry: u64) -> bool {
        self.provenance(state).is_some_and(|known| known.taken_in >= since_entry)
    }

    /// Replaces a state's data, with an entry, unless it is the same.
    pub fn replace_data(
        &mut self,
        state: Tag,
        data: &[u8],
        detail: Detail<&str>,
        origin: &Origin<'_>,
    ) -> Result<Outcome, Error> {
        if self.values.get(Slot::data(state)) == Some(data) {
            return Ok(Outcome::Duplicate(Reason::SameState));
        }
        self.values.set(Slot::data(state), data.into())?;
        let change = super::Change { detail, ..self.stay(Action::ReplaceData) };
        self.append(change.with_code(state.0), origin);
        Ok(Outcome::Applied(Reason::NewerData))
    }

    /// Takes a judged report that has data for a state which keeps its latest.
    pub(super) fn take_latest(
        &mut self,
        report: &PlacedReport<'_>,
        outcome: Outcome,
        origin: &Origin<'_>,
    ) -> Result<Outcome, Error> {
        let newest = report.data().filter(|_| self.brings_newest(report, outcome));
        let outcome = match (outcome, newest) {
            (Outcome::Applied(_), _) => {
                self.make_move(self.reported_change(report), newest.map(Into::into), origin)?;
                self.remember_report(report);
                outcome
            }
            (Outcome::Conflict(reason), _) => self.record_conflict(report, reason, origin),
            (_, None) if self.is_tied(report, outcome) => {
                self.record_conflict(report, Reason::TiedData, origin)
            }
            (Outcome::Confirmed(_), None) => {
                self.remember_report(report);
                self.hear(origin.now);
                outcome
            }
            (_, None) => outcome,
            (_, Some(data)) => {
                let replaced = self.replace_data(report.state, data, report.detail(), origin)?;
                // A late report says nothing of whether its source knows the current state.
                if !matches!(outcome, Outcome::Stale(_)) {
                    self.remember_report(report);
                    self.hear(origin.now);
                }
                if replaced.is_applied() {
                    replaced
                } else {
                    Outcome::Confirmed(Reason::FreshEvidence)
                }
            }
        };
        if newest.is_some() {
            self.note_provenance(report);
        }
        Ok(outcome)
    }

    /// Two refunds in one second, from a provider that stamps in seconds, cannot be put in order.
    fn is_tied(&self, report: &PlacedReport<'_>, outcome: Outcome) -> bool {
        let has_its_stamp = |known: Provenance| {
            (known.source, known.attempt) == (report.source, report.attempt)
                && report.stamp.compare(known.stamp).is_some_and(Ordering::is_eq)
        };
        may_bring_data(outcome)
            && report.event.is_some()
            && self.provenance(report.state).is_some_and(has_its_stamp)
            && self.values.get(Slot::data(report.state)) != report.data()
    }

    fn brings_newest(&self, report: &PlacedReport<'_>, outcome: Outcome) -> bool {
        use {Outcome::*, Reason::*};
        if !may_bring_data(outcome) {
            return false;
        }
        let is_late = matches!(outcome, Stale(_));
        if self.values.get(Slot::data(report.state)).is_none()
            || (report.action == Action::Refresh && !is_late)
        {
            return true;
        }
        let known = self.provenance(report.state);
        let order = known.and_then(|known| {
            if report.names_attempt() && report.attempt != known.attempt {
                return Some(report.attempt.cmp(&known.attempt));
            }
            report.stamp.compare(known.stamp).filter(|_| known.source == report.source)
        });
        // What a command or an effect gave has no stamp. Its source will report that too, so the
        // newest report must win whether or not a later state has overtaken it.
        if known.is_none() && !report.stamp.is_empty() && outcome != Stale(EarlierAttempt) {
            return true;
        }
        // With no stamp of the data's to go by, it is as new as the report's state is.
        let is_fresh =
            || !is_late && !report.stamp.is_empty() && report.order().is_none_or(|it| it.is_gt());
        order.map_or_else(|| outcome.is_applied() || is_fresh(), |order| order.is_gt())
    }

    fn note_provenance(&mut self, report: &PlacedReport<'_>) {
        let (state, taken_in) = (report.state, self.summary().last_entry());
        let reported = Provenance {
            state,
            source: report.source,
            attempt: report.attempt,
            stamp: report.stamp,
            taken_in,
        };
        // An answer with no stamp must not let an older report back in.
        let kept = self
            .provenance(state)
            .filter(|known| report.stamp.is_empty() && known.attempt == report.attempt);
        let mut all = self.provenances();
        all.retain(|known| known.state != state);
        all.push(kept.map_or(reported, |known| Provenance { taken_in, ..known }));
        self.values.set_note(Slot::LATEST_DATA, Some(&all));
        self.touch();
    }
}
