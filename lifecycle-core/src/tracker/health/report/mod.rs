//! The report that [`Tracker::health`](crate::Tracker::health) makes, and its parts.

mod backlog;
mod concern;
mod gather;
mod table;

use alloc::{borrow::Cow, vec::Vec};
use core::time::Duration;

pub use backlog::OutboxBacklog;
pub(crate) use concern::MAX_LISTED;
pub use concern::{
    Conflict, EffectInDoubt, FutureDated, Listing, MissedDeadline, OverdueUnknown, Stranded,
    UnreadableRow,
};

pub use crate::rules::standard::Obstacle;
use crate::{
    Cause, State, States, Timestamp,
    machine::views::view_of_states,
    machine::{NamedState, Tag},
};

/// Where each band of the age distribution begins.
const BANDS: [Duration; 6] = [
    Duration::ZERO,
    Duration::from_secs(60),
    Duration::from_secs(10 * 60),
    Duration::from_secs(60 * 60),
    Duration::from_secs(24 * 60 * 60),
    Duration::from_secs(7 * 24 * 60 * 60),
];

view_of_states! {
    /// How all the operations of one job type stand: how many there are, how old the open ones are,
    /// and which need a person.
    ///
    /// It serializes for a dashboard, and prints as a table. `S` is the job's state enum.
    #[derive(Clone, Debug)]
    pub struct Health<S = State> {
        kind: Cow<'static, str>,
        as_of: Timestamp,
        open: Vec<Open<S>>,
        ended: Vec<Ended<S>>,
        due_for_sweep: u64,
        overdue_unknowns: Listing<OverdueUnknown>,
        missed_deadlines: Listing<MissedDeadline<S>>,
        effects_in_doubt: Listing<EffectInDoubt<S>>,
        unreadable: Listing<UnreadableRow>,
        #[serde(default, skip_serializing_if = "Listing::is_empty")]
        future_dated: Listing<FutureDated<S>>,
        #[serde(default, skip_serializing_if = "Listing::is_empty")]
        stranded: Listing<Stranded>,
        #[serde(default, skip_serializing_if = "Listing::is_empty")]
        conflicts: Listing<Conflict<S>>,
        #[serde(default, skip_serializing_if = "is_zero")]
        joining: u64,
        #[serde(default, skip_serializing_if = "is_zero")]
        backing_off: u64,
        #[serde(default, skip_serializing_if = "is_zero")]
        awaiting_callbacks: u64,
        #[serde(default, skip_serializing_if = "is_zero")]
        open_questions: u64,
        #[serde(default, skip_serializing_if = "is_zero")]
        partly_approved: u64,
        #[serde(skip_serializing_if = "Option::is_none")]
        outbox: Option<OutboxBacklog>,
    }
}

view_of_states! {
    /// The operations in one open state.
    #[derive(Clone, Debug)]
    struct Open<S> {
        state: NamedState<S>,
        count: u64,
        ages: Vec<Band>,
        #[serde(skip_serializing_if = "Option::is_none")]
        oldest_micros: Option<u64>,
    }
}

impl<S> Open<S> {
    fn oldest(&self) -> Option<Duration> {
        self.oldest_micros.map(Duration::from_micros)
    }
}

/// The open operations of at least one age, and below the next band's.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema), schemars(transform = crate::base::schema::as_written))]
struct Band {
    from_micros: u64,
    count: u64,
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}

view_of_states! {
    /// The operations with one ending.
    #[derive(Clone, Debug)]
    struct Ended<S> {
        state: NamedState<S>,
        count: u64,
        #[serde(skip_serializing_if = "Option::is_none")]
        cause: Option<Cause>,
    }
}

impl<S> Health<S> {
    /// The job's kind.
    pub fn kind(&self) -> &str {
        &self.kind
    }

    /// The time that ages and deadlines were measured at.
    pub fn as_of(&self) -> Timestamp {
        self.as_of
    }

    /// How many operations are in this state. An open one whose row cannot be read is counted under
    /// [`unreadable`](Self::unreadable) instead.
    pub fn count(&self, state: S) -> u64
    where
        S: States,
    {
        self.count_and_oldest(Tag(state.tag())).0
    }

    pub(crate) fn count_and_oldest(&self, state: Tag) -> (u64, Option<Duration>) {
        let ended = self.ended.iter().filter(|ended| ended.state.tag() == state);
        match self.open.iter().find(|open| open.state.tag() == state) {
            Some(open) => (open.count, open.oldest()),
            None => (ended.map(|ended| ended.count).fold(0, u64::saturating_add), None),
        }
    }

    /// How many were canceled for this cause.
    pub fn canceled(&self, cause: Cause) -> u64 {
        self.ended.iter().find(|ended| ended.cause == Some(cause)).map_or(0, |ended| ended.count)
    }

    /// The ages, since their creation, of the operations in an open state: the least age of each
    /// band, and how many are in it. The bands begin at zero, a minute, ten minutes, an hour, a day
    /// and a week.
    pub fn ages(&self, state: S) -> impl Iterator<Item = (Duration, u64)>
    where
        S: States,
    {
        let bands = self.open_in(&state).into_iter().flat_map(|open| &open.ages);
        bands.map(|band| (Duration::from_micros(band.from_micros), band.count))
    }

    /// The age of the oldest operation in an open state, if there is one.
    pub fn oldest(&self, state: S) -> Option<Duration>
    where
        S: States,
    {
        self.open_in(&state)?.oldest()
    }

    /// How many operations a sweep has something to do for. It stays high if nothing is sweeping.
    pub fn due_for_sweep(&self) -> u64 {
        self.due_for_sweep
    }

    /// How many of the queued operations are waiting for the time of their next try.
    pub fn backing_off(&self) -> u64 {
        self.backing_off
    }

    /// How many of the operations that are awaiting approval wait for a callback, not for a decision.
    pub fn awaiting_callbacks(&self) -> u64 {
        self.awaiting_callbacks
    }

    /// How many [questions](crate::Pause::question) wait for a decision.
    pub fn open_questions(&self) -> u64 {
        self.open_questions
    }

    /// How many operations have some of the [approvers](crate::Pause::approvers) that they need.
    pub fn partly_approved(&self) -> u64 {
        self.partly_approved
    }

    /// How many of the running operations are waiting for their children.
    pub fn joining(&self) -> u64 {
        self.joining
    }

    /// The conflicts that nobody has dealt with: the last of each operation, the oldest first. It
    /// is empty if the store cannot [search](crate::Tracker::search).
    pub fn conflicts(&self) -> &Listing<Conflict<S>> {
        &self.conflicts
    }

    /// The unknown operations that are past their reconcile-by time, the longest overdue first.
    pub fn overdue_unknowns(&self) -> &Listing<OverdueUnknown> {
        &self.overdue_unknowns
    }

    /// The other deadlines that were missed, the longest overdue first.
    pub fn missed_deadlines(&self) -> &Listing<MissedDeadline<S>> {
        &self.missed_deadlines
    }

    /// The effects that may or may not have happened, of ended operations too, the oldest first.
    pub fn effects_in_doubt(&self) -> &Listing<EffectInDoubt<S>> {
        &self.effects_in_doubt
    }

    /// The open operations whose last news is dated in the future, the soonest first. Some clock is
    /// wrong. A [`Registry`](crate::Registry) sees to it that their deadlines still come.
    pub fn future_dated(&self) -> &Listing<FutureDated<S>> {
        &self.future_dated
    }

    /// The open operations that will not go on by themselves, and the ended ones whose undo is late,
    /// the longest held up first.
    pub fn stranded(&self) -> &Listing<Stranded> {
        &self.stranded
    }

    /// The rows that the report had to read and could not, and the open operations whose job does
    /// not fit today's type, by id.
    pub fn unreadable(&self) -> &Listing<UnreadableRow> {
        &self.unreadable
    }

    /// What is in the outbox; `None` if it is empty, or the store cannot tell.
    pub fn outbox(&self) -> Option<&OutboxBacklog> {
        self.outbox.as_ref()
    }

    fn open_in(&self, state: &S) -> Option<&Open<S>>
    where
        S: States,
    {
        self.open.iter().find(|open| open.state.tag() == Tag(state.tag()))
    }
}
