//! Finding operations by several conditions, newest or oldest first.

mod choose;
mod criteria;
mod page;

use alloc::{string::String, vec::Vec};
use core::{
    fmt,
    marker::PhantomData,
    ops::{Bound, RangeBounds, RangeInclusive},
    time::Duration,
};

use serde::{Serialize, Serializer};

pub(super) use criteria::{Criteria, any_of, ended_in, open_in};
pub use page::Page;

use super::Tracker;
use crate::{
    Cause, Error, Lifecycle, PauseReason, Snapshot, Standard, State, States, Timestamp,
    base::error::error,
    machine::{Machine, Tag},
    operation::CONVERSATION,
    store::{Condition, Order, Query},
};

/// Which operations to [find](Tracker::search) or [count](Tracker::count_by_state), and in what
/// order. `S` is the job's state enum. An operation must satisfy every condition that is added.
///
/// ```
/// use lifecycle_core::{PauseReason, Search, State};
///
/// let of_tenant = Search::newest().reference("tenant", "acme").state(State::Failed);
/// let inbox = Search::oldest().paused_for(PauseReason::HumanInput);
/// ```
#[must_use]
pub struct Search<S = State> {
    pub(super) criteria: Criteria,
    states: PhantomData<fn() -> S>,
}

impl<S: States> Search<S> {
    /// Every operation, the last to be created first.
    pub fn newest() -> Self {
        Self::all(Order::Newest)
    }

    /// Every operation, the first to be created first.
    pub fn oldest() -> Self {
        Self::all(Order::Oldest)
    }

    fn all(order: Order) -> Self {
        Self { criteria: Criteria::new(order, Vec::new()), states: PhantomData }
    }

    pub(super) fn and(mut self, condition: Condition) -> Self {
        self.criteria.conditions.push(condition);
        self
    }

    /// Those in this state.
    pub fn state(self, state: S) -> Self {
        self.states([state])
    }

    /// Those in any of these states.
    pub fn states(self, states: impl IntoIterator<Item = S>) -> Self {
        self.and(any_of(states.into_iter().map(|state| Tag(state.tag()))))
    }

    /// Those that have not ended. One whose state was removed from its machine may not have, so it
    /// is found too, as [unreadable](Page::unreadable).
    pub fn open(self) -> Self {
        self.open_on(S::MACHINE)
    }

    pub(super) fn open_on(mut self, machine: &Machine) -> Self {
        self.criteria.takes_removed_states = true;
        self.and(open_in(machine))
    }

    /// Those that have ended.
    pub fn ended(self) -> Self {
        self.and(ended_in(S::MACHINE))
    }

    /// Those with this [reference](crate::Operation::link).
    pub fn reference(self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.and(Condition::Reference { name: name.into(), value: value.into() })
    }

    /// Those that were [linked](crate::Operation::link_conversation) to this conversation.
    pub fn conversation(self, id: impl Into<String>) -> Self {
        self.reference(CONVERSATION, id)
    }

    /// The children of the operation with this id, whose job type is `P`.
    pub fn children_of<P: Standard>(self, id: impl Into<String>) -> Self {
        self.and(Condition::Parent { kind: P::KIND.into(), id: id.into() })
    }

    /// Those that were created in this range, such as `yesterday..`.
    pub fn created(self, range: impl RangeBounds<Timestamp>) -> Self {
        self.and(Condition::Created(inclusive(&range)))
    }

    /// Those whose last move was in this range.
    pub fn changed(self, range: impl RangeBounds<Timestamp>) -> Self {
        self.and(Condition::Changed(inclusive(&range)))
    }

    /// Those that have [missed a deadline](crate::Operation::overdue), whether or not a sweep has
    /// flagged it. While one is still to be flagged, the search may read every open operation.
    ///
    /// A deadline that was added or shortened counts for stored work once a [`Registry`](crate::Registry)'s
    /// upkeep, or [`reschedule`](Tracker::reschedule), has reached it.
    pub fn overdue(mut self) -> Self {
        self.criteria.is_overdue = true;
        self
    }

    /// Those that failed or were canceled after an effect had succeeded, such as an order that was
    /// charged and never shipped. No index covers this, so the search may read every such ending.
    pub fn ended_badly_after_effect(mut self) -> Self {
        self.criteria.has_effects_left = true;
        self
    }

    /// Those with a conflict that nobody has [dealt with](Tracker::dismiss_conflicts).
    pub fn conflicted(self) -> Self {
        self.and(Condition::Conflicted)
    }

    /// Those with an effect that is under way or in doubt, whether or not they have ended, and
    /// those that failed or were canceled with an effect still [to undo](crate::Effect::needs_undo).
    pub fn unsettled_effects(self) -> Self {
        self.and(Condition::UnsettledEffects)
    }
}

impl Search {
    /// Those that a worker could claim now: accepted or queued, and not waiting for a retry's time. The
    /// one that has been ready for longest comes first.
    pub fn ready() -> Self {
        let mut search = Self::oldest();
        search.criteria.is_ready = true;
        search
    }

    /// Those that were canceled for this cause.
    pub fn cause(self, cause: Cause) -> Self {
        self.and(Condition::Cause(cause))
    }

    /// Those that are paused for this reason. A pause that a report opened counts as one for a person.
    pub fn paused_for(self, reason: PauseReason) -> Self {
        self.and(Condition::PauseReason(reason))
    }
}

fn inclusive(range: &impl RangeBounds<Timestamp>) -> RangeInclusive<Timestamp> {
    const TICK: Duration = Duration::from_micros(1);
    let start = match range.start_bound() {
        Bound::Included(time) => *time,
        Bound::Excluded(time) => *time + TICK,
        Bound::Unbounded => Timestamp::MIN,
    };
    let end = match range.end_bound() {
        Bound::Included(time) => *time,
        Bound::Excluded(time) => *time - TICK,
        Bound::Unbounded => Timestamp::MAX,
    };
    start..=end
}

impl<S> Clone for Search<S> {
    fn clone(&self) -> Self {
        Self { criteria: self.criteria.clone(), states: PhantomData }
    }
}

impl<S> fmt::Debug for Search<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Search").field(&self.criteria).finish()
    }
}

/// How many operations are in each state. It serializes as a map from each state's name.
pub struct StateCounts<S = State> {
    counts: Vec<(Tag, u64)>,
    states: PhantomData<fn() -> S>,
}

impl<S: States> StateCounts<S> {
    /// How many are in this state.
    pub fn of(&self, state: S) -> u64 {
        self.of_tag(Tag(state.tag()))
    }

    fn of_tag(&self, state: Tag) -> u64 {
        self.counts.iter().find(|(tag, _)| *tag == state).map_or(0, |(_, count)| *count)
    }

    /// How many there are in all, those in a state that their machine no longer has included.
    pub fn total(&self) -> u64 {
        self.counts.iter().map(|(_, count)| count).sum()
    }

    fn named(&self) -> impl Iterator<Item = (&'static str, u64)> {
        S::MACHINE.tags().map(|tag| (S::MACHINE.name_of(tag), self.of_tag(tag)))
    }
}

impl<S> Clone for StateCounts<S> {
    fn clone(&self) -> Self {
        Self { counts: self.counts.clone(), states: PhantomData }
    }
}

impl<S: States> fmt::Debug for StateCounts<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.named()).finish()
    }
}

impl<S: States> Serialize for StateCounts<S> {
    fn serialize<W: Serializer>(&self, serializer: W) -> Result<W::Ok, W::Error> {
        serializer.collect_map(self.named())
    }
}

impl<J: Lifecycle, S: Query> Tracker<J, S> {
    /// Finds up to `limit` operations. For the next page, pass the same search and the page's
    /// [`next`](Page::next), which is safe to hand to a browser.
    ///
    /// ```
    /// # use lifecycle_core::{Lifecycle, MemoryStore, Search, Tracker, block_on};
    /// # #[derive(Lifecycle, serde::Serialize, serde::Deserialize)]
    /// # #[lifecycle(kind = "export")]
    /// # struct Export;
    /// # let exports = Tracker::new(MemoryStore::default());
    /// # block_on(async {
    /// # for id in ["a", "b", "c"] { exports.create(id, &Export, "api").await?; }
    /// let search = Search::oldest().open();
    /// let first = exports.search(&search, None, 2).await?;
    /// let second = exports.search(&search, first.next(), 2).await?;
    /// assert_eq!((second.operations().len(), second.next()), (1, None));
    /// # Ok::<(), lifecycle_core::Error>(()) }).unwrap();
    /// ```
    ///
    /// # Errors
    ///
    /// [`InvalidInput`](crate::ErrorKind::InvalidInput) if `limit` is 0, or `after` is damaged or
    /// comes from another search.
    pub async fn search(
        &self,
        search: &Search<J::State>,
        after: Option<&str>,
        limit: usize,
    ) -> Result<Page<J>, Error> {
        self.untyped.search(&search.criteria, after, limit).await.map(Page::new)
    }

    /// Counts what a search would find, by state.
    pub async fn count_by_state(
        &self,
        search: &Search<J::State>,
    ) -> Result<StateCounts<J::State>, Error> {
        Ok(StateCounts {
            counts: self.untyped.count_by_state(&search.criteria).await?,
            states: PhantomData,
        })
    }

    /// Reads the one operation that has this [reference](crate::Operation::link), such as a
    /// provider's id for the work.
    ///
    /// # Errors
    ///
    /// [`NotFound`](crate::ErrorKind::NotFound) if there is none, and
    /// [`InvalidInput`](crate::ErrorKind::InvalidInput) if there are several.
    pub async fn find(&self, name: &str, value: &str) -> Result<Snapshot<J>, Error> {
        let page = self.search(&Search::oldest().reference(name, value), None, 1).await?;
        let (mut operations, mut unreadable, next) = page.into_parts();
        let kind = J::KIND;
        if next.is_some() {
            return Err(error!(
                InvalidInput,
                "more than one {kind} has the {name:?} {value:?}; search for them"
            ));
        }
        match unreadable.pop() {
            Some((_, error)) => Err(error),
            None => operations
                .pop()
                .ok_or_else(|| error!(NotFound, "no {kind} has the {name:?} {value:?}")),
        }
    }

    /// Lists the first `limit` operations that a sweep at `time` would have something to do for,
    /// the longest due first. It has no next page. It reads on past rows that cannot be read, and
    /// names the first `limit` of them.
    pub async fn due(&self, time: Timestamp, limit: usize) -> Result<Page<J>, Error> {
        self.untyped.due(time, limit).await.map(Page::new)
    }
}
