//! The ordering rules: what a report means, given what is known. The first that answers decides.

use core::cmp::Ordering;

use super::{
    Engine,
    Outcome::{self, Applied, Confirmed, Conflict, Duplicate, Illegal, Stale},
    PlacedReport, Reason, Slot,
    timing::Timing,
};
use crate::{Action, machine::Tag};

/// How an operation's endings stand, which depends on more than its machine.
#[derive(Clone, Copy)]
pub(crate) struct Finality {
    /// Whether it has ended, and no later attempt can follow.
    pub is_final: bool,
    /// The ending that any attempt may deliver, if attempts race.
    pub race_to: Option<Tag>,
}

impl Engine {
    #[inline(always)]
    pub fn judge(&self, report: &PlacedReport<'_>, finality: Finality) -> Outcome {
        let outcome = match report.action {
            Action::Refresh => self.judge_refresh(report, finality),
            _ => self.apply_rules(report, finality),
        };
        let fills_in = outcome == Duplicate(Reason::SameState)
            && report.data().is_some()
            && report.attempt == self.deciding_attempt()
            && self.lacks_data();
        if fills_in { Confirmed(Reason::MissingData) } else { outcome }
    }

    #[inline(always)]
    fn apply_rules(&self, report: &PlacedReport<'_>, finality: Finality) -> Outcome {
        macro_rules! first_answer {
            ($($rule:expr),+ $(,)?) => {$(
                if let Some(outcome) = $rule {
                    return outcome;
                }
            )+};
        }
        first_answer!(
            self.known_event_is_duplicate(report),
            self.amendment_stands(report),
            Self::old_stamp_is_of_earlier_attempt(report),
            self.old_date_is_of_earlier_attempt(report, finality),
            self.first_to_finish_wins(report, finality),
            self.earlier_attempt_is_stale(report),
            self.ending_stands(report, finality),
            self.ending_applies(report),
            self.later_attempt_applies(report),
            self.same_state_confirms(report),
            self.refresh_has_settled_ties(report),
            self.unknown_goes_by_stamps(report),
        );
        let Some(here) = self.summary().confirmed() else {
            return self.new_attempt_may_begin_in(report.state, Reason::FreshEvidence);
        };
        first_answer!(
            (here == report.state).then_some(Applied(Reason::FreshEvidence)),
            self.graph_decides(here, report.state),
        );
        self.going_back_needs_proof(here, report)
    }

    /// An answer that was asked for is newer than all that is known, so only an ending outranks it.
    #[cold]
    fn judge_refresh(&self, report: &PlacedReport<'_>, finality: Finality) -> Outcome {
        // An old date may only mean that nothing has changed, but an old failure is the one that
        // our retry answered.
        let machine = self.machine();
        let is_failure = machine.is_terminal(report.state) && machine.has_retry(report.state);
        let was_retried = is_failure && self.memory.amended != Some(self.attempt());
        let by_attempt = Self::old_stamp_is_of_earlier_attempt(report)
            .or(self.old_date_is_of_earlier_attempt(report, finality).filter(|_| was_retried))
            .or(self.first_to_finish_wins(report, finality))
            .or(self.earlier_attempt_is_stale(report));
        let (is_same, is_later) = (report.state == self.state(), report.attempt > self.attempt());
        by_attempt.unwrap_or(
            match (finality.is_final || (self.has_ended() && !is_later), is_same) {
                (true, true) => Duplicate(Reason::SameState),
                (true, false) => Conflict(Reason::AlreadyEnded),
                (false, true) if !is_later => Confirmed(Reason::FreshEvidence),
                (false, _) => Applied(Reason::FreshEvidence),
            },
        )
    }

    /// Turns away a repeat or a late copy of news whose state the edges cannot place.
    pub fn rule_out(&self, report: &PlacedReport<'_>) -> Option<Outcome> {
        if report.action == Action::Refresh {
            return Self::old_stamp_is_of_earlier_attempt(report)
                .or(self.earlier_attempt_is_stale(report));
        }
        let by_stamp = match report.order() {
            Some(Ordering::Less) => Some(Stale(Reason::OldStamp)),
            Some(Ordering::Equal) if report.event.is_none() => Some(Duplicate(Reason::SameState)),
            _ => None,
        };
        self.known_event_is_duplicate(report)
            .or(self.amendment_stands(report))
            .or(Self::old_stamp_is_of_earlier_attempt(report))
            .or(self.earlier_attempt_is_stale(report))
            .or(by_stamp)
    }

    /// After a refresh has moved or confirmed it, a stamp that its source had reached is no news.
    #[inline(always)]
    fn refresh_has_settled_ties(&self, report: &PlacedReport<'_>) -> Option<Outcome> {
        (report.order().is_some_and(Ordering::is_le) && self.was_refreshed())
            .then_some(Stale(Reason::OldStamp))
    }

    /// Whether a refresh began or confirmed the current stay.
    #[inline]
    pub(super) fn was_refreshed(&self) -> bool {
        self.summary().action() == Action::Refresh
            || self.values.note(Slot::REFRESHED_STAY) == Some(self.summary().stay())
    }

    #[inline(always)]
    fn known_event_is_duplicate(&self, report: &PlacedReport<'_>) -> Option<Outcome> {
        self.remembers(report.event).then_some(Duplicate(Reason::KnownEvent))
    }

    /// A report that may predate an amendment must not undo it.
    #[inline(always)]
    fn amendment_stands(&self, report: &PlacedReport<'_>) -> Option<Outcome> {
        let opened = self.memory.amended?;
        let names_it = report.names_attempt() && report.attempt >= opened;
        let is_newer = match self.timing_against_attempt(report) {
            Some(Timing::After) => true,
            Some(Timing::Before) if opened == self.attempt() => false,
            _ => report.against_mark == Some(Ordering::Greater),
        };
        (!names_it && !is_newer).then_some(Stale(Reason::Amended))
    }

    /// With no attempt named, a stamp no newer than an earlier attempt's mark belongs to that one.
    #[inline(always)]
    fn old_stamp_is_of_earlier_attempt(report: &PlacedReport<'_>) -> Option<Outcome> {
        let is_no_newer = report.against_mark.is_some_and(Ordering::is_le);
        (!report.names_attempt() && !report.mark_is_of_attempt && is_no_newer)
            .then_some(Stale(Reason::EarlierAttempt))
    }

    /// With no attempt named, what is dated before we opened this one belongs to an earlier one.
    /// That does not matter to an ending which any attempt may deliver.
    #[inline(always)]
    fn old_date_is_of_earlier_attempt(
        &self,
        report: &PlacedReport<'_>,
        finality: Finality,
    ) -> Option<Outcome> {
        (self.timing_against_attempt(report) == Some(Timing::Before)
            && finality.race_to != Some(report.state))
        .then_some(Stale(Reason::EarlierAttempt))
    }

    /// Speculative attempts race, and the first to finish decides, whichever it is.
    #[inline(always)]
    fn first_to_finish_wins(
        &self,
        report: &PlacedReport<'_>,
        finality: Finality,
    ) -> Option<Outcome> {
        let finish = finality.race_to?;
        if self.state() != finish {
            let wins =
                report.state == finish && !finality.is_final && report.attempt != self.attempt();
            return wins.then_some(Applied(Reason::Ending));
        }
        let is_winner = report.attempt == self.deciding_attempt();
        Some(if report.state == finish {
            Duplicate(Reason::SameState)
        } else if is_winner && self.machine().is_terminal(report.state) {
            Conflict(Reason::AlreadyEnded)
        } else {
            Stale(Reason::AlreadyEnded)
        })
    }

    #[inline(always)]
    fn earlier_attempt_is_stale(&self, report: &PlacedReport<'_>) -> Option<Outcome> {
        (report.attempt < self.attempt()).then_some(Stale(Reason::EarlierAttempt))
    }

    /// After an ending, news is late only if it can have come before it. The rest contradicts it.
    #[inline(always)]
    fn ending_stands(&self, report: &PlacedReport<'_>, finality: Finality) -> Option<Outcome> {
        let (machine, is_later) = (self.machine(), report.attempt > self.attempt());
        if !finality.is_final && (is_later || !self.has_ended()) {
            return None;
        }
        // A timeout ended it in the state before, so whatever lies between never happened here.
        let last_lived = self.summary().previous().filter(|_| self.has_timed_out());
        let precedes = |state| report.state == state || machine.follows(report.state, state);
        let is_late = !is_later
            && !machine.is_terminal(report.state)
            && (report.is_older()
                || (precedes(last_lived.unwrap_or(self.state()))
                    && !self.outlives_our_ending(report)));
        Some(if report.state == self.state() {
            Duplicate(Reason::SameState)
        } else if is_late {
            Stale(Reason::AlreadyEnded)
        } else {
            Conflict(Reason::AlreadyEnded)
        })
    }

    /// Whether the source of an own machine holds the work open after we ended it. Newer `latest`
    /// data is no such thing: it is taken in any state.
    fn outlives_our_ending(&self, report: &PlacedReport<'_>) -> bool {
        let brings_latest = report.data().is_some() && self.keeps_latest(report.state);
        !self.machine().is_standard()
            && !brings_latest
            && self.our_stay().and_then(|ours| ours.period.timing(report)) == Some(Timing::After)
    }

    pub(super) fn has_timed_out(&self) -> bool {
        self.summary().action() == Action::Timeout
    }

    /// An ending applies whatever its stamp, unless its source has since said something that
    /// cannot lead to it.
    #[inline(always)]
    fn ending_applies(&self, report: &PlacedReport<'_>) -> Option<Outcome> {
        let machine = self.machine();
        machine.is_terminal(report.state).then(|| {
            let was_overtaken = report.attempt == self.attempt()
                && report.is_older()
                && !machine.follows(self.state(), report.state);
            if was_overtaken { Conflict(Reason::Unrelated) } else { Applied(Reason::Ending) }
        })
    }

    #[inline(always)]
    fn later_attempt_applies(&self, report: &PlacedReport<'_>) -> Option<Outcome> {
        (report.attempt > self.attempt())
            .then(|| self.new_attempt_may_begin_in(report.state, Reason::LaterAttempt))
    }

    /// An attempt can begin only in a state that edges lead back to.
    #[inline]
    fn new_attempt_may_begin_in(&self, state: Tag, reason: Reason) -> Outcome {
        let machine = self.machine();
        let from = self.summary().confirmed().unwrap_or(machine.initial());
        let is_reachable = machine.unknown() == Some(state) || machine.reaches(from, state);
        if is_reachable { Applied(reason) } else { Stale(Reason::NoWayBack) }
    }

    #[inline(always)]
    fn same_state_confirms(&self, report: &PlacedReport<'_>) -> Option<Outcome> {
        (report.state == self.state()).then(|| {
            let has_evidence = !report.stamp.is_empty() || report.event.is_some();
            match report.order() {
                Some(Ordering::Greater) => Confirmed(Reason::FreshEvidence),
                None if has_evidence => Confirmed(Reason::FreshEvidence),
                Some(Ordering::Less) => Stale(Reason::OldStamp),
                _ => Duplicate(Reason::SameState),
            }
        })
    }

    /// `unknown` joins every open state to every other, so only stamps can order a move in or out.
    #[inline(always)]
    fn unknown_goes_by_stamps(&self, report: &PlacedReport<'_>) -> Option<Outcome> {
        let unknown = self.machine().unknown()?;
        if report.state == unknown {
            return Some(if report.is_older() {
                Stale(Reason::OldStamp)
            } else {
                Applied(Reason::LostTrack)
            });
        }
        let is_no_newer = report.order().is_some_and(Ordering::is_le);
        (self.state() == unknown && is_no_newer).then_some(Stale(Reason::OldStamp))
    }

    /// Edges settle the order of two states, unless each can follow the other.
    #[inline(always)]
    fn graph_decides(&self, here: Tag, to: Tag) -> Option<Outcome> {
        match (self.machine().follows(here, to), self.machine().follows(to, here)) {
            (false, false) => Some(Illegal(Reason::Unrelated)),
            (false, true) => Some(Stale(Reason::Behind)),
            (true, false) => Some(Applied(Reason::Ahead)),
            (true, true) => None,
        }
    }

    /// Within a cycle a late message looks like a return, so a return takes proof: a newer stamp
    /// from a source that knew the current state, or a date after we ourselves set that state.
    #[inline(always)]
    fn going_back_needs_proof(&self, here: Tag, report: &PlacedReport<'_>) -> Outcome {
        let machine = self.machine();
        let never_left = self.summary().previous().is_none() && here == machine.initial();
        let has_rival = self.history.our_moves().last.is_some() || !machine.is_standard();
        let timing =
            report.stamp.time.filter(|_| has_rival).and_then(|_| self.timing_in_cycle(report));
        let is_proven = match report.order() {
            Some(Ordering::Greater) => report.source_agrees || timing == Some(Timing::After),
            None => timing == Some(Timing::After),
            Some(_) => false,
        };
        if report.is_older() || self.was_heard_before_our_move(report) {
            Stale(Reason::OldStamp)
        } else if timing == Some(Timing::Before) {
            Stale(Reason::Superseded)
        } else if machine.ahead(here, report.state) || never_left {
            Applied(Reason::Ahead)
        } else if is_proven {
            Applied(Reason::FreshEvidence)
        } else {
            Stale(Reason::Unproven)
        }
    }

    /// On an own machine, a redelivery of the number that we had when we moved must not undo the move.
    #[inline(always)]
    fn was_heard_before_our_move(&self, report: &PlacedReport<'_>) -> bool {
        report.order() == Some(Ordering::Equal)
            && report.stamp.sequence.is_some()
            && !report.source_agrees
            && !self.machine().is_standard()
            && self.our_stay().is_some()
    }

    /// On a strict machine, news that no path of edges explains contradicts the record.
    pub(super) fn news_follows_paths(
        &self,
        outcome: Outcome,
        report: &PlacedReport<'_>,
    ) -> Outcome {
        let (machine, here, is_later) =
            (self.machine(), self.state(), report.attempt > self.attempt());
        let lacks_path = match outcome {
            Applied(_) if is_later => !machine.reaches(here, report.state),
            Applied(_) => !machine.follows(here, report.state) && !self.outranks_edges(report),
            Illegal(_) | Stale(Reason::NoWayBack) => true,
            _ => false,
        };
        if machine.is_strict() && lacks_path { Conflict(Reason::NoPath) } else { outcome }
    }

    /// Whether a stale report is of a state that this attempt passed through, whose data has not come.
    pub(super) fn awaits_data_of(&self, report: &PlacedReport<'_>, stale_for: Reason) -> bool {
        let (machine, here) = (self.machine(), self.state());
        !matches!(stale_for, Reason::Amended | Reason::EarlierAttempt)
            && report.attempt == self.attempt()
            && !machine.is_terminal(report.state)
            && (report.state == here || machine.follows(report.state, here))
            && self.attempt_lacks_data(report.state)
    }
}
