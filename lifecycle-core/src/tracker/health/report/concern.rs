//! What needs a person.

use alloc::{
    borrow::Cow,
    string::{String, ToString},
    vec::Vec,
};

use crate::{
    Error, ErrorKind, Overdue, State, States, Timestamp, base::named::named_enum,
    machine::NamedState, machine::views::view_of_states, rules::standard::Obstacle,
};

pub(crate) const MAX_LISTED: usize = 100;

/// The first 100 items of a list, and the length of the whole list.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema), schemars(rename = "{T}Listing", transform = crate::base::schema::as_written))]
pub struct Listing<T> {
    total: u64,
    items: Vec<T>,
}

impl<T> Default for Listing<T> {
    fn default() -> Self {
        Self { total: 0, items: Vec::new() }
    }
}

impl<T> Listing<T> {
    /// How many there are, listed or not.
    pub fn total(&self) -> u64 {
        self.total
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.total == 0
    }

    /// Those that are listed.
    pub fn items(&self) -> &[T] {
        &self.items
    }

    /// Itself, unless it is empty: a rare concern is shown only when there is one.
    pub(super) fn filled(&self) -> Option<&Self> {
        (!self.is_empty()).then_some(self)
    }

    /// Says how many there are, when only the first were added.
    pub(super) fn set_total(&mut self, total: u64) {
        self.total = self.total.max(total);
    }

    /// Counts `item`, and keeps the earliest. Those with equal times stay in the order they came.
    pub(super) fn add(&mut self, item: T, time_of: impl Fn(&T) -> Timestamp) {
        self.total += 1;
        let place = self.items.partition_point(|listed| time_of(listed) <= time_of(&item));
        self.items.insert(place, item);
        self.items.truncate(MAX_LISTED);
    }
}

/// An operation that is still unknown after its reconcile-by time.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema), schemars(transform = crate::base::schema::as_written))]
pub struct OverdueUnknown {
    pub(super) id: String,
    pub(super) owner: String,
    pub(super) reconcile_by: Timestamp,
}

impl OverdueUnknown {
    /// The operation's id.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// Who must reconcile it.
    pub fn owner(&self) -> &str {
        &self.owner
    }

    /// When they were to have done so.
    pub fn reconcile_by(&self) -> Timestamp {
        self.reconcile_by
    }
}

view_of_states! {
    /// An operation that has been queued, running, parked, canceling, open or in one state for too long.
    #[derive(Clone, Debug, PartialEq, Eq)]
    pub struct MissedDeadline<S = State> {
        pub(super) id: String,
        pub(super) state: NamedState<S>,
        pub(super) overdue: Overdue,
        pub(super) deadline: Timestamp,
    }
}

impl<S> MissedDeadline<S> {
    /// The operation's id.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// The operation's state.
    pub fn state(&self) -> S
    where
        S: States,
    {
        self.state.get()
    }

    /// Which deadline it missed.
    pub fn overdue(&self) -> Overdue {
        self.overdue
    }

    /// When that deadline was.
    pub fn deadline(&self) -> Timestamp {
        self.deadline
    }
}

view_of_states! {
    /// An external action that may or may not have happened.
    #[derive(Clone, Debug, PartialEq, Eq)]
    pub struct EffectInDoubt<S = State> {
        pub(super) id: String,
        pub(super) state: NamedState<S>,
        pub(super) effect: String,
        pub(super) begun_at: Timestamp,
    }
}

impl<S> EffectInDoubt<S> {
    /// The operation's id.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// The operation's state.
    pub fn state(&self) -> S
    where
        S: States,
    {
        self.state.get()
    }

    /// The effect's name.
    pub fn effect(&self) -> &str {
        &self.effect
    }

    /// When the effect was first begun.
    pub fn begun_at(&self) -> Timestamp {
        self.begun_at
    }
}

view_of_states! {
    /// An open operation whose last news is dated in the future, so that its deadlines will be late.
    #[derive(Clone, Debug, PartialEq, Eq)]
    pub struct FutureDated<S = State> {
        pub(super) id: String,
        pub(super) state: NamedState<S>,
        pub(super) dated: Timestamp,
    }
}

impl<S> FutureDated<S> {
    /// The operation's id.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// The operation's state.
    pub fn state(&self) -> S
    where
        S: States,
    {
        self.state.get()
    }

    /// The time that has not come yet.
    pub fn dated(&self) -> Timestamp {
        self.dated
    }
}

/// An open operation that will not go on by itself, though it has missed no deadline of its own, or
/// an ended one whose undo is late.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema), schemars(transform = crate::base::schema::as_written))]
pub struct Stranded {
    pub(super) id: String,
    pub(super) obstacle: Obstacle,
    pub(super) since: Timestamp,
    pub(super) way_out: Cow<'static, str>,
}

impl Stranded {
    /// The operation's id.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// What holds it up.
    pub fn obstacle(&self) -> Obstacle {
        self.obstacle
    }

    /// When it last got any further.
    pub fn since(&self) -> Timestamp {
        self.since
    }

    /// What to do about it, in English.
    pub fn way_out(&self) -> &str {
        &self.way_out
    }
}

view_of_states! {
    /// News that contradicts the record, and that nobody has dealt with. An amendment deals with it, and
    /// so does [`dismiss_conflicts`](crate::Tracker::dismiss_conflicts).
    #[derive(Clone, Debug, PartialEq, Eq)]
    pub struct Conflict<S = State> {
        pub(super) id: String,
        pub(super) entry: u64,
        pub(super) at: Timestamp,
        pub(super) state: NamedState<S>,
        pub(super) claimed: NamedState<S>,
    }
}

impl<S> Conflict<S> {
    /// The operation's id.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// The number of the entry that records it.
    pub fn entry(&self) -> u64 {
        self.entry
    }

    /// When it was recorded.
    pub fn at(&self) -> Timestamp {
        self.at
    }

    /// The state that the operation was in, and kept.
    pub fn state(&self) -> S
    where
        S: States,
    {
        self.state.get()
    }

    /// The state that the news claimed.
    pub fn claimed(&self) -> S
    where
        S: States,
    {
        self.claimed.get()
    }
}

/// A stored operation that could not be read.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema), schemars(transform = crate::base::schema::as_written))]
#[serde(from = "UnreadableText", into = "UnreadableText")]
pub struct UnreadableRow {
    pub(super) id: String,
    pub(super) error: Error,
}

impl UnreadableRow {
    /// The operation's id.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// Why not. It serializes as its message.
    pub fn error(&self) -> &Error {
        &self.error
    }
}

/// An [`UnreadableRow`] whose error is reduced to its message and its kind.
#[derive(serde::Serialize, serde::Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema), schemars(inline))]
struct UnreadableText {
    id: String,
    error: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    mismatch: Option<Mismatch>,
}

named_enum! {
    /// Why a row that is not corrupt cannot be read.
    pub enum Mismatch {
        Newer = 0 "newer",
        WrongKind = 1 "wrong_kind",
        TypeChanged = 2 "type_changed",
    }
}

impl Mismatch {
    fn kind(self) -> ErrorKind {
        match self {
            Self::Newer => ErrorKind::Newer,
            Self::WrongKind => ErrorKind::WrongKind,
            Self::TypeChanged => ErrorKind::TypeChanged,
        }
    }
}

impl From<UnreadableRow> for UnreadableText {
    fn from(UnreadableRow { id, error }: UnreadableRow) -> Self {
        let mismatch = Mismatch::ALL.iter().copied().find(|it| it.kind() == error.kind());
        Self { id, error: error.to_string(), mismatch }
    }
}

impl From<UnreadableText> for UnreadableRow {
    fn from(UnreadableText { id, error, mismatch }: UnreadableText) -> Self {
        let kind = mismatch.map_or(ErrorKind::Corrupt, Mismatch::kind);
        Self { id, error: Error::new(kind, format_args!("{error}")) }
    }
}
