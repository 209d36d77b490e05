//! Where an operation's time went.

use alloc::vec::Vec;
use core::{fmt, time::Duration};

use super::{micros, text::Span};
use crate::{
    Lifecycle, Operation, OwnStates, PauseReason, State, States, Timestamp,
    base::named::Coded,
    engine::{Engine, history::Substate, is_ahead},
    machine::{MAX_STATES, Machine, Tag},
    rules::standard::standard_state,
};

/// An operation's age, split by where it was spent, across all of its attempts.
///
/// [`queued`](Self::queued), [`active`](Self::active), [`paused`](Self::paused),
/// [`unknown`](Self::unknown) and [`ended`](Self::ended) add up to [`age`](Self::age) exactly. It
/// serializes as whole microseconds.
///
/// On an own machine all time in open states is active, and [`in_state`](Self::in_state) splits it.
///
/// ```
/// use lifecycle_core::{By, Lifecycle, Timestamp};
/// use std::time::Duration;
/// # #[derive(Lifecycle, serde::Serialize, serde::Deserialize)]
/// # #[lifecycle(kind = "export")]
/// # struct Export;
///
/// let second = |n| Timestamp::UNIX_EPOCH + Duration::from_secs(n);
/// let op = Export.accept("export-42", By::new("api").at(second(0)))?;
/// let op = op.start(By::new("worker-1").at(second(20)))?;
///
/// let timings = op.timings(second(90));
/// assert_eq!(timings.active(), Duration::from_secs(70));
/// assert_eq!(timings.to_string(), "age 1m 30s: queued 20s, active 1m 10s");
/// # Ok::<(), lifecycle_core::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Timings {
    pub(super) age: Duration,
    pub(super) queued: Duration,
    pub(super) active: Duration,
    /// By the reason's code.
    pub(super) paused: [Duration; PauseReason::ALL.len()],
    pub(super) unknown: Duration,
    pub(super) ended: Duration,
    pub(super) since_update: Duration,
    pub(super) by_state: ByState,
}

/// Microseconds in each state of an own machine, by its position there.
#[derive(Clone, Copy)]
pub(super) struct ByState {
    machine: &'static Machine,
    micros: [u64; MAX_STATES],
}

impl<J: Lifecycle, S, H> Operation<J, S, H> {
    /// Splits its age at `now`. It needs no history, so capping that changes nothing.
    ///
    /// A `now` before the last entry counts as that entry's time.
    pub fn timings(&self, now: Timestamp) -> Timings {
        Timings::of(self.engine(), now)
    }
}

impl Timings {
    pub(super) fn of(engine: &Engine, now: Timestamp) -> Self {
        let summary = engine.summary();
        let latest = now.max(summary.last_entry_at());
        let end = if engine.has_ended() { summary.changed_at() } else { latest };
        // If a fast clock dated the last entry, measure the silence by the caller's clock.
        let now = if is_ahead(latest, now) { now } else { latest };
        let mut timings = Self {
            age: end.since(summary.created_at()),
            since_update: now.since(engine.updated_at()),
            by_state: ByState::new(engine.machine()),
            ..Self::default()
        };
        let current = (summary.state(), summary.substate(), end.since(summary.changed_at()));
        for (state, substate, stay) in summary.dwell().chain([current]) {
            timings.count(state, substate, stay);
        }
        timings
    }

    fn count(&mut self, state: Tag, substate: Substate, stay: Duration) {
        let machine = self.by_state.machine;
        self.by_state.add(state, stay);
        let total = match standard_state(machine, state) {
            None if machine.is_terminal(state) => &mut self.ended,
            None => &mut self.active,
            Some(State::Accepted | State::Queued) => &mut self.queued,
            Some(State::Running) => &mut self.active,
            Some(State::AwaitingApproval) => {
                let reason = substate.read().map(|reason: PauseReason| usize::from(reason.code()));
                reason.and_then(|code| self.paused.get_mut(code)).unwrap_or(&mut self.unknown)
            }
            Some(State::Completed | State::Failed | State::Canceled) => &mut self.ended,
            Some(State::Unknown) => &mut self.unknown,
        };
        *total = total.saturating_add(stay);
    }

    /// The time from its creation to now or, if it has ended, to that ending.
    pub fn age(&self) -> Duration {
        self.age
    }

    /// The time spent in one state of the operation's own machine, over all its stays there.
    pub fn in_state(&self, state: impl OwnStates) -> Duration {
        self.by_state.of(Tag(state.tag()))
    }

    /// The time spent accepted or queued.
    pub fn queued(&self) -> Duration {
        self.queued
    }

    /// The time spent running.
    pub fn active(&self) -> Duration {
        self.active
    }

    /// The time spent awaiting approval, for any reason.
    pub fn paused(&self) -> Duration {
        self.paused.into_iter().fold(Duration::ZERO, Duration::saturating_add)
    }

    /// The part of [`paused`](Self::paused) that had this reason. A pause that a report or an import
    /// opened counts as [`HumanInput`](PauseReason::HumanInput).
    pub fn paused_for(&self, reason: PauseReason) -> Duration {
        self.paused.get(usize::from(reason.code())).copied().unwrap_or_default()
    }

    /// The time spent unknown.
    pub fn unknown(&self) -> Duration {
        self.unknown
    }

    /// The time spent in endings that were later reopened, such as from a failure to its retry.
    pub fn ended(&self) -> Duration {
        self.ended
    }

    /// The time since there was [real news](Operation::updated_at). It goes on after an ending.
    pub fn since_update(&self) -> Duration {
        self.since_update
    }
}

/// The age, and those of its parts that are not zero.
impl fmt::Display for Timings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "age {}", Span(self.age))?;
        let standard = [
            ("queued", self.queued),
            ("active", self.active),
            ("paused", self.paused()),
            ("unknown", self.unknown),
            ("ended", self.ended),
        ];
        let parts: Vec<_> =
            if self.by_state.is_own() { self.by_state.named().collect() } else { standard.into() };
        let mut separator = ':';
        for (name, time) in parts {
            if !time.is_zero() {
                write!(f, "{separator} {name} {}", Span(time))?;
                separator = ',';
            }
        }
        Ok(())
    }
}

impl ByState {
    pub fn new(machine: &'static Machine) -> Self {
        Self { machine, micros: [0; _] }
    }

    pub fn add(&mut self, state: Tag, stay: Duration) {
        if self.is_own()
            && let Some(total) = self.micros.get_mut(self.machine.position(state))
        {
            *total = total.saturating_add(micros(stay));
        }
    }

    pub fn is_own(&self) -> bool {
        !self.machine.is_standard()
    }

    fn of(&self, state: Tag) -> Duration {
        Duration::from_micros(self.micros.get(self.machine.position(state)).copied().unwrap_or(0))
    }

    pub fn named(&self) -> impl Iterator<Item = (&'static str, Duration)> {
        self.machine.tags().map(|state| (self.machine.name_of(state), self.of(state)))
    }
}

impl Default for ByState {
    fn default() -> Self {
        Self::new(State::MACHINE)
    }
}

impl PartialEq for ByState {
    fn eq(&self, other: &Self) -> bool {
        self.micros == other.micros
    }
}

impl Eq for ByState {}

impl fmt::Debug for ByState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.named()).finish()
    }
}
