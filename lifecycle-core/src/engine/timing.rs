//! Our moves against their news: whether a dated report came before or after what we did ourselves.

use alloc::vec::Vec;
use core::time::Duration;

use super::{Engine, Fingerprint, PlacedReport, Slot, Stamp, history::OurMove};
use crate::{Timestamp, base::wire::wire_struct, machine::Tag};

/// How far a source's clock may be from ours.
const CLOCKS_DIFFER_BY: Duration = Duration::from_secs(60);

/// A date this long before the operation began is some system's zero, such as 1970.
const AN_AGE: Duration = Duration::from_secs(30 * 365 * 24 * 60 * 60);

/// Where a source's time falls against something that our clock dated.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Timing {
    Before,
    /// Too close to tell.
    Near,
    After,
}

/// When something happened, by our clock. An effect happened at some time between its intent and
/// its answer, and within its `takes_up_to`.
#[derive(Clone, Copy)]
pub(crate) struct Period {
    pub from: Timestamp,
    pub until: Timestamp,
}

wire_struct!(Period { from, until });

impl Period {
    pub fn instant(at: Timestamp) -> Self {
        Self { from: at, until: at }
    }

    pub(super) fn place(self, time: Timestamp, now: Timestamp) -> Timing {
        // What a fast clock dated in the future would otherwise silence all news until then.
        let is_credible = self.from.since(now) <= CLOCKS_DIFFER_BY;
        if is_clearly_after(time, self.until) {
            Timing::After
        } else if is_credible && is_clearly_after(self.from, time) {
            Timing::Before
        } else {
            Timing::Near
        }
    }

    /// `None` if the report has no date.
    pub(super) fn timing(self, report: &PlacedReport<'_>) -> Option<Timing> {
        Some(self.place(report.stamp.time?, report.received_at))
    }
}

/// Compares times from two clocks.
pub(crate) fn is_clearly_after(time: Timestamp, other: Timestamp) -> bool {
    time.since(other) > CLOCKS_DIFFER_BY
}

impl Stamp {
    /// Compares two stamps of one source, whose machines' clocks may differ too.
    pub(super) fn is_clearly_newer_than(self, other: Self) -> bool {
        match (self.sequence.zip(other.sequence), self.time.zip(other.time)) {
            (Some((own, other)), _) => own > other,
            (None, times) => times.is_some_and(|(own, other)| is_clearly_after(own, other)),
        }
    }
}

/// A time at which we knew the state without being sent it.
#[derive(Clone, Copy)]
pub(super) struct OurState {
    pub state: Tag,
    attempt: u32,
    pub stay: u64,
    pub period: Period,
    opened_attempt: bool,
}

wire_struct!(OurState { state, attempt, stay, period, opened_attempt });

/// The last `latest` data of one state that no report brought.
#[derive(Clone, Copy)]
pub(super) struct OurData {
    state: Tag,
    pub period: Period,
    pub fingerprint: Fingerprint,
    /// Whether a refresh brought it, and not a command or an effect.
    pub was_asked_for: bool,
}

wire_struct!(OurData { state, period, fingerprint, was_asked_for });

/// The dates that an own machine's moves do not give.
#[derive(Default)]
struct Dates {
    /// From an effect, or a command that kept the state and replaced its data.
    state: Option<OurState>,
    /// The last attempt that an effect opened.
    attempt: Option<(u32, Period)>,
    /// The stay that the last refresh found, and when.
    refresh: Option<(u64, Timestamp)>,
    data: Vec<OurData>,
    /// When the time ran out for the last effect that a sweep put in doubt.
    effect_over_by: Option<Timestamp>,
}

wire_struct!(Dates { state, attempt, refresh, data, effect_over_by });

impl Engine {
    fn dates(&self) -> Dates {
        self.values.note(Slot::DATES).unwrap_or_default()
    }

    fn change_dates(&mut self, change: impl FnOnce(&mut Dates)) {
        let mut dates = self.dates();
        change(&mut dates);
        self.values.set_note(Slot::DATES, Some(&dates));
        self.touch();
    }

    /// Outside a cycle the edges place all news, so no date need be kept.
    fn is_in_cycle(&self) -> bool {
        self.machine().reaches(self.state(), self.state())
    }

    /// Notes that we put the operation in its current state within `period`. `attempt` is the one
    /// that it was in before.
    pub fn date_state(&mut self, period: Period, attempt: u32) {
        let (state, stay, opened_attempt) =
            (self.state(), self.summary().stay(), self.attempt() != attempt);
        let ours = OurState { state, attempt: self.attempt(), stay, period, opened_attempt };
        if self.is_in_cycle() || opened_attempt {
            self.change_dates(|dates| {
                dates.state = Some(ours);
                dates.attempt = opened_attempt.then_some((ours.attempt, period)).or(dates.attempt);
            });
        }
    }

    /// Notes that we gave a state its data within `period`, if that is data which news can replace.
    pub fn date_data(&mut self, state: Tag, fingerprint: Fingerprint, period: Period) {
        self.keep_date_of_data(OurData { state, period, fingerprint, was_asked_for: false });
    }

    fn keep_date_of_data(&mut self, ours: OurData) {
        if self.keeps_latest(ours.state) {
            self.change_dates(|dates| {
                dates.data.retain(|known| known.state != ours.state);
                dates.data.push(ours);
            });
        }
    }

    /// Notes that the provider's answer covers all that happened before it was received.
    pub(super) fn date_refresh(&mut self, answer: &PlacedReport<'_>) {
        let (state, stay, now) = (answer.state, self.summary().stay(), answer.received_at);
        if self.has_ended() {
            return;
        }
        if self.is_in_cycle() {
            self.change_dates(|dates| dates.refresh = Some((stay, now)));
        }
        if let Some(fingerprint) = answer.data().map(Fingerprint::of_data) {
            let period = Period::instant(now);
            self.keep_date_of_data(OurData { state, period, fingerprint, was_asked_for: true });
        }
    }

    /// Notes that the effect which is out can have happened no later than `time`.
    pub fn date_end_of_effect(&mut self, time: Timestamp) {
        self.change_dates(|dates| dates.effect_over_by = Some(time));
    }

    pub fn effect_over_by(&self) -> Option<Timestamp> {
        self.dates().effect_over_by
    }

    /// Whether news that was taken is dated clearly after `period`.
    pub fn has_news_from_after(&self, period: Period) -> bool {
        let mut times = self.memory.marks.iter().filter_map(|mark| mark.stamp.time);
        times.any(|time| is_clearly_after(time, period.until))
    }

    /// The time of the newest report that was taken from a source, unless that cannot be right.
    pub fn newest_news_from(&self, source: &str) -> Option<Timestamp> {
        let time = self.memory.mark(Fingerprint::of_source(source))?.stamp.time;
        time.filter(|time| !self.is_after_its_arrival(*time))
    }

    /// Whether news that was taken with this date had come before it.
    fn is_after_its_arrival(&self, time: Timestamp) -> bool {
        is_clearly_after(time, self.updated_at())
    }

    pub(super) fn has_no_real_date(&self, report: &PlacedReport<'_>) -> bool {
        report.stamp.time.is_some_and(|time| self.summary().created_at().since(time) > AN_AGE)
    }

    /// Whether it is older than a stamp that was `taken` only because one of the two dates is wrong.
    /// A clock that dates both in the future is merely fast, and still orders them.
    pub(super) fn is_older_by_wrong_date(&self, report: &PlacedReport<'_>, taken: Stamp) -> bool {
        let is_numbered = report.stamp.sequence.and(taken.sequence).is_some();
        report.stamp.time.zip(taken.time).is_some_and(|(time, taken)| {
            let is_taken_wrong =
                self.is_after_its_arrival(taken) && !is_clearly_after(time, report.received_at);
            let is_own_wrong = self.has_no_real_date(report) && taken.since(time) > AN_AGE;
            !is_numbered && time < taken && (is_taken_wrong || is_own_wrong)
        })
    }

    pub(super) fn our_data(&self, state: Tag) -> Option<OurData> {
        self.dates().data.into_iter().find(|ours| ours.state == state)
    }

    /// Our last move in this attempt.
    pub(super) fn our_state(&self) -> Option<OurState> {
        let attempt = self.attempt();
        let moved =
            self.history.our_moves().last.map(|OurMove { state, stay, at, opened_attempt }| {
                OurState { state, attempt, stay, period: Period::instant(at), opened_attempt }
            });
        let is_last = |dated: &OurState| {
            dated.attempt == attempt && moved.is_none_or(|moved| moved.stay <= dated.stay)
        };
        self.dates().state.filter(is_last).or(moved)
    }

    /// A report against our last move. One that names the attempt which that move opened came after
    /// it, whatever its date.
    pub(super) fn timing_against(ours: OurState, report: &PlacedReport<'_>) -> Option<Timing> {
        let timing = ours.period.timing(report)?;
        Some(if ours.opened_attempt && report.names_attempt() { Timing::After } else { timing })
    }

    /// A report that names no attempt, against our opening of one.
    #[inline(always)]
    pub(super) fn timing_against_attempt(&self, report: &PlacedReport<'_>) -> Option<Timing> {
        let at = self.history.our_moves().attempt_opened_at?;
        report.stamp.time.filter(|_| !report.names_attempt())?;
        self.opening_of_attempt(at).timing(report)
    }

    #[cold]
    fn opening_of_attempt(&self, at: Timestamp) -> Period {
        let by_effect = self.dates().attempt.filter(|(attempt, _)| *attempt == self.attempt());
        by_effect.map_or(Period::instant(at), |(_, period)| period)
    }

    /// A report of another state of the current cycle, against our last move and the last refresh.
    /// It is `After` only if the current state is one that those gave.
    pub(super) fn timing_in_cycle(&self, report: &PlacedReport<'_>) -> Option<Timing> {
        let ours = self.our_state().filter(|ours| self.machine().follows(report.state, ours.state));
        let moved = ours.and_then(|ours| Some((ours.stay, Self::timing_against(ours, report)?)));
        let refresh = self.dates().refresh;
        let asked =
            refresh.and_then(|(stay, at)| Some((stay, Period::instant(at).timing(report)?)));
        let mut known = moved.into_iter().chain(asked);
        if known.clone().any(|(_, timing)| timing == Timing::Before) {
            Some(Timing::Before)
        } else if known.clone().any(|(_, timing)| timing == Timing::Near) {
            Some(Timing::Near)
        } else {
            known.any(|(stay, _)| stay == self.summary().stay()).then_some(Timing::After)
        }
    }

    /// Our last move, if the current stay is the one that it began or confirmed.
    pub(super) fn our_stay(&self) -> Option<OurState> {
        self.our_state().filter(|ours| ours.stay == self.summary().stay())
    }
}
