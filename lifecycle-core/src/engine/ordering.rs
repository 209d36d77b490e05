//! The ordering rules: what a report means, given what is known. They are numbered as in the
//! manual, and the first that speaks decides.

use core::{cmp::Ordering, time::Duration};

use super::{
    Action, Change, Detail, Origin,
    Outcome::{self, Applied, Confirmed, Conflict, Duplicate, Illegal, Stale},
    Reason, Record, Stamp,
    evidence::Fingerprint,
};
use crate::{
    Error,
    error::error,
    limits::{MAX_ATTEMPT_JUMP, MAX_ID, check_text},
    machine::Tag,
};

/// A source time further ahead than this would silence its source, so it is no stamp.
pub(super) const CLOCK_TOLERANCE: Duration = Duration::from_secs(24 * 60 * 60);

/// A report, as far as ordering is concerned.
#[derive(Clone, Copy)]
pub(crate) struct Signal<'a> {
    pub state: Tag,
    pub attempt: Option<u32>,
    pub stamp: Stamp,
    pub source: &'a str,
    pub has_data: bool,
}

/// What the job's type and the layer above add to the machine.
#[derive(Clone, Copy)]
pub(crate) struct Rules {
    /// The ending that any attempt may deliver.
    pub speculative: Option<Tag>,
    /// Whether retry edges are closed, so that every ending is final.
    pub sealed: bool,
}

/// A report, placed against what is known of its source.
pub(crate) struct Reading {
    pub state: Tag,
    /// The attempt that it names, or else the current one.
    pub attempt: u32,
    names_attempt: bool,
    has_data: bool,
    source: Fingerprint,
    event: Option<Fingerprint>,
    stamp: Stamp,
    /// Its stamp against its source's mark, whichever attempt that was in.
    against_mark: Option<Ordering>,
    mark_is_of_attempt: bool,
    source_agrees: bool,
}

impl Reading {
    /// A mark counts only within its attempt.
    #[inline]
    fn order(&self) -> Option<Ordering> {
        self.against_mark.filter(|_| self.mark_is_of_attempt)
    }

    #[inline]
    fn is_older(&self) -> bool {
        self.order() == Some(Ordering::Less)
    }
}

impl Record {
    /// Checks a report and places it.
    #[inline]
    pub fn read(&self, signal: &Signal<'_>, origin: &Origin<'_>) -> Result<Reading, Error> {
        let cursor = &self.position.cursor;
        check_text("source", signal.source, MAX_ID)?;
        let attempt = signal.attempt.unwrap_or(cursor.attempt);
        if attempt == 0 || attempt.saturating_sub(cursor.attempt) > MAX_ATTEMPT_JUMP {
            return Err(absurd_attempt(attempt, cursor.attempt));
        }
        let time = signal.stamp.time.filter(|time| time.since(origin.now) <= CLOCK_TOLERANCE);
        let stamp = Stamp { time, ..signal.stamp };
        let source = Fingerprint::of_source(signal.source);
        let fingerprint = |id| Fingerprint::of_report(source, id, signal.state, signal.attempt);
        let mark = self.evidence.mark(source);
        Ok(Reading {
            state: signal.state,
            attempt,
            names_attempt: signal.attempt.is_some(),
            has_data: signal.has_data,
            source,
            event: origin.event.map(fingerprint),
            stamp,
            against_mark: mark.and_then(|mark| stamp.compare(mark.stamp)),
            mark_is_of_attempt: mark.is_some_and(|mark| mark.attempt == attempt),
            source_agrees: mark.is_some_and(|mark| mark.agreed_stay == cursor.stay),
        })
    }

    #[inline]
    pub fn judge(&self, report: &Reading, rules: Rules) -> Outcome {
        let outcome = self.apply_rules(report, rules);
        let fills_in = outcome == Duplicate(Reason::SameState)
            && report.has_data
            && report.attempt == self.deciding_attempt()
            && self.lacks_data();
        if fills_in { Confirmed(Reason::MissingData) } else { outcome }
    }

    /// Whether a stale report is of a state that this attempt passed through, whose data has not come.
    pub fn awaits_data_of(&self, report: &Reading, stale_for: Reason) -> bool {
        let (machine, here) = (self.machine, self.state());
        !matches!(stale_for, Reason::Amended | Reason::EarlierAttempt)
            && report.attempt == self.attempt()
            && !machine.is_terminal(report.state)
            && (report.state == here || machine.follows(report.state, here))
            && self.attempt_lacks_data(report.state)
    }

    #[inline]
    fn apply_rules(&self, report: &Reading, rules: Rules) -> Outcome {
        let (machine, cursor) = (self.machine, &self.position.cursor);
        // Rule 1.
        if report.event.is_some_and(|event| self.evidence.remembers(event)) {
            return Duplicate(Reason::KnownEvent);
        }
        if self.may_predate_amendment(report) {
            return Stale(Reason::Amended);
        }
        // Rule 2, with the speculative exception between its halves.
        let not_newer = report.against_mark.is_some_and(Ordering::is_le);
        if !report.names_attempt && !report.mark_is_of_attempt && not_newer {
            return Stale(Reason::EarlierAttempt);
        }
        let is_final = self.is_final(rules.sealed);
        if let Some(outcome) = rules.speculative.and_then(|win| self.race(report, win, is_final)) {
            return outcome;
        }
        if report.attempt < cursor.attempt {
            return Stale(Reason::EarlierAttempt);
        }
        // Rule 3.
        let (is_ending, is_later) =
            (machine.is_terminal(report.state), report.attempt > cursor.attempt);
        if is_final || (self.has_ended() && !is_later) {
            return if report.state == cursor.state {
                Duplicate(Reason::SameState)
            } else if is_ending
                || is_later
                || !(report.is_older() || machine.follows(report.state, cursor.state))
            {
                Conflict(Reason::AlreadyEnded)
            } else {
                Stale(Reason::AlreadyEnded)
            };
        }
        // Rule 4.
        if is_ending {
            let was_overtaken =
                !is_later && report.is_older() && !machine.follows(cursor.state, report.state);
            return if was_overtaken {
                Conflict(Reason::Unrelated)
            } else {
                Applied(Reason::Ending)
            };
        }
        if is_later {
            return self.in_new_attempt(report.state, Reason::LaterAttempt);
        }
        self.within_attempt(report)
    }

    #[inline]
    fn may_predate_amendment(&self, report: &Reading) -> bool {
        self.evidence.amended.is_some_and(|opened| {
            let names_it = report.names_attempt && report.attempt >= opened;
            !names_it && report.against_mark != Some(Ordering::Greater)
        })
    }

    /// Speculative attempts race, and the first to reach `win` decides.
    #[inline(always)]
    fn race(&self, report: &Reading, win: Tag, is_final: bool) -> Option<Outcome> {
        let cursor = &self.position.cursor;
        if cursor.state != win {
            let wins = report.state == win && !is_final && report.attempt != cursor.attempt;
            return wins.then_some(Applied(Reason::Ending));
        }
        let is_winner = report.attempt == self.deciding_attempt();
        Some(if report.state == win {
            Duplicate(Reason::SameState)
        } else if is_winner && self.machine.is_terminal(report.state) {
            Conflict(Reason::AlreadyEnded)
        } else {
            Stale(Reason::AlreadyEnded)
        })
    }

    #[inline]
    fn in_new_attempt(&self, state: Tag, reason: Reason) -> Outcome {
        let machine = self.machine;
        let from = self.position.cursor.confirmed.unwrap_or(machine.initial());
        let reachable = machine.unknown() == Some(state) || machine.reaches(from, state);
        if reachable { Applied(reason) } else { Stale(Reason::NoWayBack) }
    }

    #[inline(always)]
    fn within_attempt(&self, report: &Reading) -> Outcome {
        let (machine, cursor) = (self.machine, &self.position.cursor);
        let (to, order) = (report.state, report.order());
        let is_older = report.is_older();
        // Rule 5.
        if to == cursor.state {
            let has_evidence = !report.stamp.is_empty() || report.event.is_some();
            return match order {
                Some(Ordering::Greater) => Confirmed(Reason::FreshEvidence),
                None if has_evidence => Confirmed(Reason::FreshEvidence),
                Some(Ordering::Less) => Stale(Reason::OldStamp),
                _ => Duplicate(Reason::SameState),
            };
        }
        // Rule 6.
        if machine.unknown() == Some(to) {
            return if is_older { Stale(Reason::OldStamp) } else { Applied(Reason::LostTrack) };
        }
        if machine.unknown() == Some(cursor.state) && order.is_some_and(Ordering::is_le) {
            return Stale(Reason::OldStamp);
        }
        let here = match cursor.confirmed {
            None => return self.in_new_attempt(to, Reason::FreshEvidence),
            Some(here) if here == to => return Applied(Reason::FreshEvidence),
            Some(here) => here,
        };
        // Rule 7.
        match (machine.follows(here, to), machine.follows(to, here)) {
            (false, false) => return Illegal(Reason::Unrelated),
            (false, true) => return Stale(Reason::Behind),
            (true, false) => return Applied(Reason::Ahead),
            (true, true) => {}
        }
        // Rule 8.
        let never_left = self.position.previous.is_none() && here == machine.initial();
        if is_older {
            Stale(Reason::OldStamp)
        } else if machine.ahead(here, to) || never_left {
            Applied(Reason::Ahead)
        } else if order == Some(Ordering::Greater) && report.source_agrees {
            Applied(Reason::FreshEvidence)
        } else {
            Stale(Reason::Unproven)
        }
    }

    /// Remembers an applied or confirmed report. Call it after the move, if there is one.
    #[inline(always)]
    pub fn absorb(&mut self, report: &Reading) {
        self.remember(report.event);
        let cursor = &self.position.cursor;
        if let Some(mark) = self.evidence.hear_from(report.source) {
            if self.machine.unknown() != Some(report.state) {
                mark.agreed_stay = cursor.stay;
            }
            if !report.stamp.is_empty() && report.order().is_none_or(Ordering::is_gt) {
                (mark.stamp, mark.attempt) = (report.stamp, report.attempt);
            }
        }
        if report.attempt < cursor.attempt {
            self.evidence.winner = Some(report.attempt);
        }
        self.is_changed = true;
    }

    /// Puts a conflict on record, once for each state and attempt.
    pub fn record_conflict(
        &mut self,
        report: &Reading,
        reason: Reason,
        detail: Detail<'_>,
        origin: &Origin<'_>,
    ) -> Outcome {
        let claimed = (report.state, report.attempt);
        if self.evidence.conflicts.contains(&claimed) {
            return Duplicate(Reason::KnownConflict);
        }
        self.evidence.conflicts.push(claimed);
        // One that a pause held back is forgotten, so that it can apply after the decision.
        self.remember(report.event.filter(|_| reason != Reason::PausePending));
        self.note_conflict(claimed, detail, origin);
        Conflict(reason)
    }

    pub fn note_conflict(&mut self, claimed: (Tag, u32), detail: Detail<'_>, origin: &Origin<'_>) {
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
