//! The record of news that could not be put in order, and what clears it.
//!
//! Stores list an operation from its last `conflict` entry until a `dismiss` or an `amend`. So a
//! doubt is written as the first, and the news that clears it writes the second.

use alloc::vec::Vec;
use core::cmp::Ordering;

use super::{
    Engine, Fingerprint, Origin,
    Outcome::{self, Applied, Confirmed, Conflict, Duplicate, Stale},
    Period, PlacedReport, Reason, Slot, Stamp,
    history::Detail,
    timing::{Timing, is_clearly_after},
    unplaced::{Unplaced, Why},
};
use crate::{Action, Timestamp, base::wire::wire_struct, machine::Tag};

/// The most doubts that are kept. Each source has one about the state, and one for each `latest`.
const MAX_DOUBTS: usize = 64;

/// The newest of one source's reports that left the state, or one state's data, in doubt.
#[derive(Clone, Copy)]
struct Doubt {
    state: Tag,
    is_about_data: bool,
    source: Fingerprint,
    attempt: u32,
    stamp: Stamp,
    /// One that is settled is kept so that a redelivery does not raise it again.
    is_open: bool,
}

wire_struct!(Doubt { state, is_about_data, source, attempt, stamp, is_open });

impl Doubt {
    fn has_subject_of(&self, other: &Self) -> bool {
        (self.source, self.is_about_data) == (other.source, other.is_about_data)
            && (!self.is_about_data || self.state == other.state)
    }

    fn is_clearly_newer_than(&self, report: &PlacedReport<'_>) -> bool {
        (self.source, self.attempt) == (report.source, report.attempt)
            && self.stamp.is_clearly_newer_than(report.stamp)
    }

    fn is_older_than(&self, report: &PlacedReport<'_>) -> bool {
        if report.source != self.source {
            let times = report.stamp.time.zip(self.stamp.time);
            return times.is_some_and(|(theirs, own)| is_clearly_after(theirs, own));
        }
        if report.names_attempt() && report.attempt != self.attempt {
            return report.attempt > self.attempt;
        }
        report.stamp.compare(self.stamp) == Some(Ordering::Greater)
    }
}

#[derive(Default)]
struct Doubts {
    all: Vec<Doubt>,
    /// Whether a doubt's entry is listed in place of a conflict that is still open.
    covers_conflict: bool,
}

wire_struct!(Doubts { all, covers_conflict });

impl Doubts {
    fn any_open(&self) -> bool {
        self.all.iter().any(|doubt| doubt.is_open)
    }
}

impl Engine {
    fn doubts(&self) -> Option<Doubts> {
        self.values.note(Slot::DOUBTS)
    }

    fn set_doubts(&mut self, doubts: &Doubts) {
        self.values.set_note(Slot::DOUBTS, Some(doubts).filter(|it| !it.all.is_empty()));
    }

    pub fn has_open_doubt(&self) -> bool {
        self.doubts().is_some_and(|doubts| doubts.any_open())
    }

    /// Whether it is an answer that needs no path. That is one of two states between which their own
    /// source has left a doubt, as when the machine lacks an edge. An ending cannot be undone, so it
    /// always needs one.
    #[cold]
    pub(super) fn outranks_edges(&self, report: &PlacedReport<'_>) -> bool {
        let summary = self.summary();
        let disputes_state = |doubt: &Doubt| {
            let other =
                if doubt.state == self.state() { summary.previous() } else { Some(doubt.state) };
            doubt.is_open
                && !doubt.is_about_data
                && other == Some(report.state)
                && self.memory.mark(doubt.source).is_some_and(|it| it.agreed_stay == summary.stay())
        };
        report.action == Action::Refresh
            && !self.machine().is_terminal(report.state)
            && self.doubts().is_some_and(|doubts| doubts.all.iter().any(disputes_state))
    }

    /// Records the doubts that a report raises, and clears those that it settles. Call it once the
    /// report has been taken, with how its state was `judged` and the `outcome` so far.
    pub(super) fn follow_doubts(
        &mut self,
        report: &PlacedReport<'_>,
        (judged, mut outcome): (Outcome, Outcome),
        unplaced: Unplaced,
        brought_data: bool,
        origin: &Origin<'_>,
    ) -> Outcome {
        for why in [unplaced.state, unplaced.data].into_iter().flatten() {
            let PlacedReport { state, source, attempt, stamp, .. } = *report;
            let is_about_data = why.is_about_data();
            let doubt = Doubt { state, is_about_data, source, attempt, stamp, is_open: true };
            let is_tied_event =
                matches!(why, Why::TiedData | Why::TiedAfterAnswer) && report.event.is_some();
            let was_taken = if is_about_data { brought_data } else { judged.is_applied() };
            if !(was_taken || is_tied_event || self.is_new_doubt(&doubt)) {
                continue;
            }
            self.raise(doubt, why, origin);
            // Or its redelivery would be taken for a new event, once a refresh has settled this.
            let is_unremembered = is_tied_event || !(is_about_data || self.remembers(report.event));
            self.remember(report.event.filter(|_| is_unremembered));
            if matches!(outcome, Stale(_) | Duplicate(_)) {
                outcome = Conflict(if why == Why::TiedData {
                    Reason::TiedData
                } else {
                    Reason::Unproven
                });
            }
        }
        let Some(doubts) = self.doubts() else { return outcome };
        let is_answer = report.action == Action::Refresh;
        if is_answer && self.has_ended() && matches!(judged, Conflict(_)) {
            // Asking again would not undo the ending, so it stays listed for a person.
            let was_open = doubts.any_open();
            self.close_doubts();
            if was_open {
                self.touch();
            }
            return outcome;
        }
        let is_placed = unplaced.state.is_none()
            && (matches!(judged, Applied(_) | Confirmed(_))
                || (is_answer && judged == Duplicate(Reason::SameState)));
        let has_placed_data = brought_data && unplaced.data.is_none();
        let before = self.revision;
        self.settle(doubts, report, (is_placed, has_placed_data), origin);
        match outcome {
            Duplicate(_) if self.revision != before => Confirmed(Reason::FreshEvidence),
            outcome => outcome,
        }
    }

    fn is_new_doubt(&self, doubt: &Doubt) -> bool {
        let covers = |known: &Doubt| {
            known.has_subject_of(doubt)
                && known.attempt >= doubt.attempt
                && doubt.stamp.compare(known.stamp).is_some_and(Ordering::is_le)
        };
        !self.doubts().is_some_and(|doubts| doubts.all.iter().any(covers))
    }

    fn raise(&mut self, mut doubt: Doubt, why: Why, origin: &Origin<'_>) {
        let detail =
            Detail { source_time: doubt.stamp.time, text: Some(why.text()), ..Detail::NONE };
        self.append_claim((doubt.state, doubt.attempt), detail, origin);
        let mut doubts = self.doubts().unwrap_or_default();
        if let Some(index) = doubts.all.iter().position(|known| known.has_subject_of(&doubt)) {
            let known = doubts.all.remove(index);
            if known.attempt == doubt.attempt
                && doubt.stamp.compare(known.stamp) == Some(Ordering::Less)
            {
                doubt.stamp = known.stamp;
            }
        }
        doubts.all.drain(..doubts.all.len().saturating_sub(MAX_DOUBTS - 1));
        doubts.all.push(doubt);
        doubts.covers_conflict = self.open_conflict().is_some();
        self.set_doubts(&doubts);
    }

    /// Clears the doubts that a report settles, given whether its state and its data were placed.
    fn settle(
        &mut self,
        mut doubts: Doubts,
        report: &PlacedReport<'_>,
        (is_placed, has_placed_data): (bool, bool),
        origin: &Origin<'_>,
    ) {
        let (was_open, is_answer) = (doubts.any_open(), report.action == Action::Refresh);
        let mut is_changed = false;
        doubts.all.retain_mut(|doubt| {
            let is_out_of_reach = !self.machine().reaches(report.state, doubt.state);
            let (bears_on_it, is_left_behind) = if doubt.is_about_data {
                (has_placed_data && doubt.state == report.state, false)
            } else {
                (is_placed, is_out_of_reach && !doubt.is_clearly_newer_than(report))
            };
            let is_newer = doubt.is_older_than(report);
            if !(bears_on_it && (is_answer || is_newer || is_left_behind)) {
                return true;
            }
            // A date that is still to come would silence its source, and here the edges suffice.
            let is_ahead = |time| is_clearly_after(time, report.received_at);
            let spares_mark = is_out_of_reach && doubt.stamp.time.is_some_and(is_ahead);
            if is_answer && !doubt.is_about_data && !spares_mark {
                // The answer is newer than that report, so a redelivery must not undo it.
                self.advance_mark(doubt.source, doubt.attempt, doubt.stamp);
            }
            // Once its source's own newer report is on record, a redelivery is stale anyway.
            let is_kept = !is_newer || doubt.source != report.source;
            is_changed |= core::mem::take(&mut doubt.is_open) || !is_kept;
            is_kept
        });
        if !is_changed {
            return;
        }
        if was_open && !doubts.any_open() {
            let (origin, was_covered) =
                (origin.bare(), core::mem::take(&mut doubts.covers_conflict));
            match self.open_conflict() {
                Some(claimed) if was_covered => {
                    let text = Some("an earlier conflict, which still stands");
                    self.append_claim(claimed, Detail { text, ..Detail::NONE }, &origin);
                }
                Some(_) => {}
                None => {
                    let text = if is_answer {
                        "the provider's answer settled the order"
                    } else {
                        "newer news settled the order"
                    };
                    self.append(self.stay(Action::Dismiss).with_text(text), &origin);
                }
            }
        }
        self.set_doubts(&doubts);
        self.touch();
    }

    fn advance_mark(&mut self, source: Fingerprint, attempt: u32, stamp: Stamp) {
        if let Some(mark) = self.memory.hear_from(source)
            && (attempt > mark.attempt
                || (attempt == mark.attempt
                    && stamp.compare(mark.stamp).is_none_or(Ordering::is_gt)))
        {
            (mark.stamp, mark.attempt) = (stamp, attempt);
        }
    }

    /// Call it when a person has dealt with all that is listed.
    pub(super) fn close_doubts(&mut self) {
        if let Some(mut doubts) = self.doubts() {
            doubts.all.iter_mut().for_each(|doubt| doubt.is_open = false);
            self.set_doubts(&Doubts { covers_conflict: false, ..doubts });
        }
    }

    /// Call it when a conflict becomes the entry that is listed.
    pub(super) fn uncover_conflict(&mut self) {
        if let Some(doubts) = self.doubts() {
            self.set_doubts(&Doubts { covers_conflict: false, ..doubts });
        }
    }

    /// Call it when an effect has moved the operation on from `reported`, although news of that state
    /// came while the effect was out. The news may be the later of the two.
    pub fn doubt_overridden_news(&mut self, reported: Tag, effect: Period, origin: &Origin<'_>) {
        let is_rival = |time| effect.place(time, origin.now) != Timing::Before;
        let newest = self.memory.marks.last().filter(|mark| mark.stamp.time.is_some_and(is_rival));
        if let Some(mark) = newest.filter(|_| self.machine().follows(self.state(), reported)) {
            let (source, attempt, stamp) = (mark.source, self.attempt(), mark.stamp);
            let doubt = Doubt {
                state: reported,
                is_about_data: false,
                source,
                attempt,
                stamp,
                is_open: true,
            };
            self.raise(doubt, Why::NearOurMove, origin);
        }
    }

    /// Whether this source has itself reported the current state.
    #[cfg(feature = "tracker")]
    pub fn is_state_known_to(&self, source: &str) -> bool {
        let mark = self.memory.mark(Fingerprint::of_source(source));
        mark.is_some_and(|it| it.agreed_stay == self.summary().stay())
    }

    /// Whether some source but this one has itself reported the current state.
    #[cfg(feature = "tracker")]
    pub fn is_state_known_beyond(&self, source: &str) -> bool {
        let (source, stay) = (Fingerprint::of_source(source), self.summary().stay());
        self.memory.marks.iter().any(|mark| mark.source != source && mark.agreed_stay == stay)
    }

    /// Whether a report has confirmed the state since `time`.
    pub fn has_heard_since(&self, time: Timestamp) -> bool {
        self.memory.heard_at.is_some_and(|heard| heard > time)
    }

    pub(super) fn doubt_data(
        &mut self,
        (state, attempt): (Tag, u32),
        (source, stamp): (Fingerprint, Stamp),
        origin: &Origin<'_>,
    ) {
        let doubt = Doubt { state, is_about_data: true, source, attempt, stamp, is_open: true };
        self.raise(doubt, Why::NearOurData, origin);
    }
}
