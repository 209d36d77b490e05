//! Where an operation's time went.

use alloc::{collections::BTreeMap, string::String, vec::Vec};
use core::{array, fmt, time::Duration};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};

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
/// Such timings name the machine's states, so they can be read back only within a `Status`.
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
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema), schemars(transform = crate::base::schema::as_written))]
pub struct Timings {
    #[serde(flatten)]
    totals: Totals,
    #[serde(rename = "micros_by_state", default, skip_serializing_if = "ByState::is_standard")]
    #[cfg_attr(feature = "schemars", schemars(with = "ByName"))]
    by_state: ByState,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
struct Totals {
    age_micros: u64,
    queued_micros: u64,
    active_micros: u64,
    paused_micros: u64,
    #[cfg_attr(feature = "schemars", schemars(with = "ByName"))]
    paused_micros_by_reason: ByReason,
    unknown_micros: u64,
    ended_micros: u64,
    since_update_micros: u64,
}

/// Microseconds by a pause reason's code. It serializes as a map from the reasons' names.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(from = "ByName")]
struct ByReason([u64; PauseReason::ALL.len()]);

type ByName = BTreeMap<String, u64>;

/// Microseconds in each state of an own machine, by its position there.
#[derive(Clone, Copy)]
struct ByState {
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
        let totals = Totals {
            age_micros: end.micros_since(summary.created_at()),
            since_update_micros: now.micros_since(engine.updated_at()),
            ..Totals::default()
        };
        let mut timings = Self { totals, by_state: ByState::new(engine.machine()) };
        let current = (summary.state(), summary.substate(), end.since(summary.changed_at()));
        for (state, substate, stay) in summary.dwell().chain([current]) {
            timings.count(state, substate, stay);
        }
        timings
    }

    fn count(&mut self, state: Tag, substate: Substate, stay: Duration) {
        let (machine, totals, stay) = (self.by_state.machine, &mut self.totals, micros(stay));
        self.by_state.add(state, stay);
        let total = match (standard_state(machine, state), substate.read::<PauseReason>()) {
            (None, _) if machine.is_terminal(state) => &mut totals.ended_micros,
            (None | Some(State::Running), _) => &mut totals.active_micros,
            (Some(State::Accepted | State::Queued), _) => &mut totals.queued_micros,
            (Some(State::AwaitingApproval), Some(reason)) => {
                totals.paused_micros = totals.paused_micros.saturating_add(stay);
                &mut totals.paused_micros_by_reason.0[usize::from(reason.code())]
            }
            (Some(State::Completed | State::Failed | State::Canceled), _) => {
                &mut totals.ended_micros
            }
            (Some(State::AwaitingApproval | State::Unknown), _) => &mut totals.unknown_micros,
        };
        *total = total.saturating_add(stay);
    }

    /// Reads back timings whose states are those of `S`.
    pub(super) fn read_on<'de, S: States, R: Deserializer<'de>>(
        input: R,
    ) -> Result<Self, R::Error> {
        #[derive(Deserialize)]
        struct Named {
            #[serde(flatten)]
            totals: Totals,
            micros_by_state: Option<ByName>,
        }
        let Named { totals, micros_by_state } = Named::deserialize(input)?;
        let mut by_state = ByState::new(S::MACHINE);
        if micros_by_state.is_some() && by_state.is_standard() {
            return Err(R::Error::custom(
                "these timings name an own machine's states; read them within its `Status`",
            ));
        }
        for (name, stay) in micros_by_state.into_iter().flatten() {
            by_state.add(S::MACHINE.parse(&name).map_err(R::Error::custom)?, stay);
        }
        Ok(Self { totals, by_state })
    }

    /// The time from its creation to now or, if it has ended, to that ending.
    pub fn age(&self) -> Duration {
        Duration::from_micros(self.totals.age_micros)
    }

    /// The time spent in one state of the operation's own machine, over all its stays there.
    pub fn in_state(&self, state: impl OwnStates) -> Duration {
        self.by_state.of(Tag(state.tag()))
    }

    /// The time spent accepted or queued.
    pub fn queued(&self) -> Duration {
        Duration::from_micros(self.totals.queued_micros)
    }

    /// The time spent running.
    pub fn active(&self) -> Duration {
        Duration::from_micros(self.totals.active_micros)
    }

    /// The time spent awaiting approval, for any reason.
    pub fn paused(&self) -> Duration {
        Duration::from_micros(self.totals.paused_micros)
    }

    /// The part of [`paused`](Self::paused) that had this reason. A pause that a report or an import
    /// opened counts as [`HumanInput`](PauseReason::HumanInput).
    pub fn paused_for(&self, reason: PauseReason) -> Duration {
        Duration::from_micros(self.totals.paused_micros_by_reason.0[usize::from(reason.code())])
    }

    /// The time spent unknown.
    pub fn unknown(&self) -> Duration {
        Duration::from_micros(self.totals.unknown_micros)
    }

    /// The time spent in endings that were later reopened, such as from a failure to its retry.
    pub fn ended(&self) -> Duration {
        Duration::from_micros(self.totals.ended_micros)
    }

    /// The time since there was [real news](Operation::updated_at). It goes on after an ending.
    pub fn since_update(&self) -> Duration {
        Duration::from_micros(self.totals.since_update_micros)
    }
}

/// The age, and those of its parts that are not zero.
impl fmt::Display for Timings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "age {}", Span(self.age()))?;
        let standard = [
            ("queued", self.queued()),
            ("active", self.active()),
            ("paused", self.paused()),
            ("unknown", self.unknown()),
            ("ended", self.ended()),
        ];
        let parts: Vec<_> = if self.by_state.is_standard() {
            standard.into()
        } else {
            self.by_state.named().collect()
        };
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

impl<'de> Deserialize<'de> for Timings {
    fn deserialize<R: Deserializer<'de>>(input: R) -> Result<Self, R::Error> {
        Self::read_on::<State, R>(input)
    }
}

impl Serialize for ByReason {
    fn serialize<W: Serializer>(&self, serializer: W) -> Result<W::Ok, W::Error> {
        serializer.collect_map(PauseReason::ALL.iter().zip(self.0))
    }
}

impl From<ByName> for ByReason {
    fn from(by_name: ByName) -> Self {
        Self(array::from_fn(|at| by_name.get(PauseReason::ALL[at].name()).copied().unwrap_or(0)))
    }
}

impl Serialize for ByState {
    fn serialize<W: Serializer>(&self, serializer: W) -> Result<W::Ok, W::Error> {
        let by_name = self.named().map(|(name, time)| (name, micros(time)));
        by_name.collect::<BTreeMap<_, _>>().serialize(serializer)
    }
}

impl ByState {
    fn new(machine: &'static Machine) -> Self {
        Self { machine, micros: [0; _] }
    }

    fn add(&mut self, state: Tag, stay: u64) {
        if !self.is_standard()
            && let Some(total) = self.micros.get_mut(self.machine.position(state))
        {
            *total = total.saturating_add(stay);
        }
    }

    fn is_standard(&self) -> bool {
        self.machine.is_standard()
    }

    fn of(&self, state: Tag) -> Duration {
        Duration::from_micros(self.micros.get(self.machine.position(state)).copied().unwrap_or(0))
    }

    fn named(&self) -> impl Iterator<Item = (&'static str, Duration)> {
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
