//! Data that newer news replaces, such as the total refunded so far.
//!
//! A source's mark says how far its states have got, not how new each state's data is. So the stamp
//! of the report that brought the data is kept beside it.

use alloc::vec::Vec;
use core::cmp::Ordering;

use super::{
    Engine, Fingerprint, Origin, Outcome, Period, PlacedReport, Reason, Slot, Stamp,
    history::Detail,
    timing::{OurData, Timing},
    unplaced::Why,
};
use crate::{Action, Error, base::wire::wire_struct, machine::Tag};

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

    /// A copy of all that news can replace with no move: the `latest` data, and the doubts.
    #[cfg(feature = "tracker")]
    pub fn replaceable_values(&self) -> Vec<Option<Vec<u8>>> {
        let states = self.machine().tags().filter(|state| self.keeps_latest(*state));
        let slots = states.map(Slot::data).chain([Slot::DOUBTS]);
        slots.map(|slot| self.values.get(slot).map(Vec::from)).collect()
    }

    fn provenances(&self) -> Vec<Provenance> {
        self.values.note(Slot::LATEST_DATA).unwrap_or_default()
    }

    fn provenance(&self, state: Tag) -> Option<Provenance> {
        self.provenances().into_iter().find(|known| known.state == state)
    }

    /// Whether the report with this stamp brought some state's data.
    pub(super) fn brought_latest(&self, source: Fingerprint, stamp: Stamp) -> bool {
        self.provenances().iter().any(|known| (known.source, known.stamp) == (source, stamp))
    }

    /// Dates the data that an effect begun in entry `begun_in` returned, and says whether to keep it.
    /// Data that a report brought meanwhile may cover later effects too, so that wins unless it is
    /// dated before this one.
    pub fn admit_data_of_effect(
        &mut self,
        (state, data): (Tag, &[u8]),
        (begun_in, effect): (u64, Period),
        origin: &Origin<'_>,
    ) -> bool {
        self.date_data(state, Fingerprint::of_data(data), effect);
        let Some(news) = self.provenance(state).filter(|known| known.taken_in >= begun_in) else {
            return true;
        };
        let timing = news.stamp.time.map(|time| effect.place(time, origin.now));
        if timing == Some(Timing::Near) && self.values.get(Slot::data(state)) != Some(data) {
            self.doubt_data((state, news.attempt), (news.source, news.stamp), origin);
        }
        timing == Some(Timing::Before)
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

    /// Takes a judged report that has data for a state which keeps its latest. Also says whether that
    /// data is now the one on record.
    pub(super) fn take_latest(
        &mut self,
        report: &PlacedReport<'_>,
        outcome: Outcome,
        origin: &Origin<'_>,
    ) -> Result<(Outcome, bool), Error> {
        let newest = report.data().filter(|_| self.brings_newest(report, outcome));
        let outcome = match (outcome, newest) {
            (Outcome::Applied(_), _) => {
                self.make_move(self.reported_change(report), newest.map(Into::into), origin)?;
                self.remember_report(report);
                outcome
            }
            (Outcome::Conflict(reason), _) => self.record_conflict(report, reason, origin),
            (Outcome::Confirmed(_), None) => {
                self.confirm_state(report, origin);
                outcome
            }
            (_, None) => outcome,
            (_, Some(data)) => {
                let replaced = self.replace_data(report.state, data, report.detail(), origin)?;
                // A late report says nothing of whether its source knows the current state.
                if !matches!(outcome, Outcome::Stale(_)) {
                    self.confirm_state(report, origin);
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
        Ok((outcome, newest.is_some()))
    }

    /// A report against the one that last brought its state's data, if the two can be compared.
    fn against_provenance(&self, report: &PlacedReport<'_>) -> Option<Ordering> {
        let known = self.provenance(report.state)?;
        if report.names_attempt() && report.attempt != known.attempt {
            return Some(report.attempt.cmp(&known.attempt));
        }
        report.stamp.compare(known.stamp).filter(|_| known.source == report.source)
    }

    /// Whether the data on record is still what a command, an effect or a refresh gave.
    fn holds(&self, state: Tag, ours: Option<OurData>) -> bool {
        let held = || self.values.get(Slot::data(state)).map(Fingerprint::of_data);
        ours.is_some_and(|ours| held() == Some(ours.fingerprint))
    }

    /// Why a report's data may be the newest or not, if nothing can tell.
    pub(super) fn doubt_of_data(&self, report: &PlacedReport<'_>, outcome: Outcome) -> Option<Why> {
        let data = report
            .data()
            .filter(|_| report.action != Action::Refresh && may_bring_data(outcome))?;
        let (order, ours) = (self.against_provenance(report), self.our_data(report.state));
        let timing = ours.and_then(|ours| ours.period.timing(report));
        if timing == Some(Timing::Before) {
            return None;
        }
        let is_other = self.values.get(Slot::data(report.state)) != Some(data);
        if order == Some(Ordering::Less) {
            let known = self.provenance(report.state).filter(|it| it.attempt == report.attempt)?;
            let is_misdated = is_other && self.is_older_by_wrong_date(report, known.stamp);
            return is_misdated.then_some(Why::MisdatedData);
        }
        let is_equal = order == Some(Ordering::Equal);
        // Two refunds in one second, from a provider that stamps in seconds.
        if is_equal && is_other && !self.holds(report.state, ours) {
            return Some(Why::TiedData);
        }
        let is_redelivery = is_equal && report.stamp.sequence.is_some();
        let differs =
            |ours: OurData| !ours.was_asked_for && ours.fingerprint != Fingerprint::of_data(data);
        (timing == Some(Timing::Near) && !is_redelivery && ours.is_some_and(differs))
            .then_some(Why::NearOurData)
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
        let ours = self.our_data(report.state);
        let timing = ours.and_then(|ours| ours.period.timing(report));
        if timing == Some(Timing::Before) {
            return false;
        }
        if let Some(order) = self.against_provenance(report) {
            return order.is_gt();
        }
        if timing == Some(Timing::After) && self.holds(report.state, ours) {
            return true;
        }
        // No report has brought data yet. The source will report what a command or an effect did,
        // so its newest report must win whether or not a later state has overtaken it.
        let is_stamped = !report.stamp.is_empty();
        if self.provenance(report.state).is_none() && is_stamped && outcome != Stale(EarlierAttempt)
        {
            return true;
        }
        // The two reports share no stamp. So this one's data wins if its state was taken as news.
        outcome.is_applied()
            || (!is_late && is_stamped && report.order().is_none_or(Ordering::is_gt))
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
