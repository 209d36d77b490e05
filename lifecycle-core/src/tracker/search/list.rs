//! Finding operations.

use alloc::{string::String, vec, vec::Vec};
use core::{fmt, marker::PhantomData};

use super::{distinct_tags, page::UntypedPage};
use crate::{
    Cause, Error, Lifecycle, Snapshot, State, States, Timestamp,
    base::error::error,
    operation::CONVERSATION,
    store::{Query, Selector},
    tracker::{Tracker, commit::check_reference},
};

/// Which operations to list or count, in the order of their ids. `S` is the job's state enum.
/// Prefer a [`Search`](crate::Search), which combines conditions, orders by time, and asks about
/// several states at one moment.
///
/// A filter of several states asks about each in turn, so an operation that moves between them at
/// that moment can be missed, or counted twice. Sweeps use no filter, and miss nothing for this
/// reason.
#[must_use]
pub struct Filter<'a, S = State> {
    /// An operation passes if any of them selects it. No two select the same one.
    selectors: Vec<Selector<'a>>,
    /// Whether it also passes those in a state that their machine no longer has.
    takes_removed_states: bool,
    states: PhantomData<fn() -> S>,
}

impl<'a, S: States> Filter<'a, S> {
    fn of(selector: Selector<'a>) -> Self {
        Self { selectors: vec![selector], takes_removed_states: false, states: PhantomData }
    }

    /// Every operation.
    pub fn all() -> Self {
        Self::of(Selector::All)
    }

    /// Those in this state.
    pub fn state(state: S) -> Self {
        Self::states([state])
    }

    /// Those in any of these states.
    pub fn states(states: impl IntoIterator<Item = S>) -> Self {
        let tags = distinct_tags(states);
        Self { selectors: tags.into_iter().map(Selector::State).collect(), ..Self::all() }
    }

    /// Those that have not ended. One whose state was removed from its machine may not have, so it
    /// is listed too, as [unreadable](Page::unreadable).
    pub fn open() -> Self {
        Self {
            takes_removed_states: true,
            ..Self::states(S::all().filter(|state| !state.is_terminal()))
        }
    }

    /// Those that have ended.
    pub fn ended() -> Self {
        Self::states(S::all().filter(S::is_terminal))
    }

    /// Those with this [reference](crate::Operation::link).
    pub fn reference(name: &'a str, value: &'a str) -> Self {
        Self::of(Selector::Reference { name, value })
    }

    /// Those that were linked to this conversation.
    pub fn conversation(id: &'a str) -> Self {
        Self::reference(CONVERSATION, id)
    }

    fn check(&self) -> Result<&[Selector<'a>], Error> {
        if let [Selector::Reference { name, value }] = self.selectors[..] {
            check_reference(name, value)?;
        }
        Ok(&self.selectors)
    }
}

impl Filter<'_> {
    /// Those that were canceled for this cause.
    pub fn cause(cause: Cause) -> Self {
        Self::of(Selector::Cause(cause))
    }

    /// Those with an effect that is under way or in doubt, whether or not they have ended.
    ///
    /// For a job on an own machine, use
    /// [`Search::unsettled_effects`](crate::Search::unsettled_effects).
    pub fn unsettled_effects() -> Self {
        Self::of(Selector::UnsettledEffects)
    }
}

impl<S> Clone for Filter<'_, S> {
    fn clone(&self) -> Self {
        Self { selectors: self.selectors.clone(), ..*self }
    }
}

impl<S> fmt::Debug for Filter<'_, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Filter").field(&self.selectors).finish()
    }
}

/// One page from [`Tracker::search`], [`Tracker::list`] or [`Tracker::due`].
#[must_use]
pub struct Page<J> {
    operations: Vec<Snapshot<J>>,
    unreadable: Vec<(String, Error)>,
    next: Option<String>,
}

impl<J> Page<J> {
    pub(in crate::tracker) fn new(
        UntypedPage { operations, unreadable, next }: UntypedPage,
    ) -> Self {
        Self { operations: operations.into_iter().map(Snapshot::new).collect(), unreadable, next }
    }
    /// The operations. There may be fewer than were asked for even when more follow.
    pub fn operations(&self) -> &[Snapshot<J>] {
        &self.operations
    }

    /// Takes the operations, the rows that could not be read, and [`next`](Self::next).
    #[expect(clippy::type_complexity, reason = "an alias would be one more public name")]
    pub fn into_parts(self) -> (Vec<Snapshot<J>>, Vec<(String, Error)>, Option<String>) {
        (self.operations, self.unreadable, self.next)
    }

    /// The rows of this page that could not be read, by id.
    pub fn unreadable(&self) -> &[(String, Error)] {
        &self.unreadable
    }

    /// What to pass as `after` for the next page; `None` on the last.
    pub fn next(&self) -> Option<&str> {
        self.next.as_deref()
    }
}

impl<J> fmt::Debug for Page<J> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Page")
            .field("operations", &self.operations)
            .field("unreadable", &self.unreadable)
            .field("next", &self.next)
            .finish()
    }
}

impl<J: Lifecycle, S: Query> Tracker<J, S> {
    async fn selectors<'a>(
        &self,
        filter: &Filter<'a, J::State>,
    ) -> Result<Vec<Selector<'a>>, Error> {
        let mut selectors = filter.check()?.to_vec();
        if filter.takes_removed_states {
            selectors.extend(self.untyped.removed_states().await?);
        }
        Ok(selectors)
    }
    /// Lists up to `limit` operations in the order of their ids, starting above `after`.
    ///
    /// To combine conditions, or to list the newest or oldest first, use [`search`](Self::search).
    ///
    /// ```
    /// # use lifecycle_core::{Filter, Lifecycle, MemoryStore, Tracker, block_on};
    /// # #[derive(Lifecycle, serde::Serialize, serde::Deserialize)]
    /// # #[lifecycle(kind = "export")]
    /// # struct Export;
    /// # let exports = Tracker::new(MemoryStore::default());
    /// # block_on(async {
    /// # for id in ["a", "b", "c"] { exports.create(id, &Export, "api").await?; }
    /// let first = exports.list(&Filter::open(), None, 2).await?;
    /// let second = exports.list(&Filter::open(), first.next(), 2).await?;
    /// assert_eq!((second.operations()[0].id(), second.next()), ("c", None));
    /// # Ok::<(), lifecycle_core::Error>(()) }).unwrap();
    /// ```
    ///
    /// # Errors
    ///
    /// [`InvalidInput`](crate::ErrorKind::InvalidInput) if `limit` is 0.
    pub async fn list(
        &self,
        filter: &Filter<'_, J::State>,
        after: Option<&str>,
        limit: usize,
    ) -> Result<Page<J>, Error> {
        self.untyped.list(&self.selectors(filter).await?, after, limit).await.map(Page::new)
    }

    /// Reads the one operation that has this [reference](crate::Operation::link), such as a
    /// provider's id for the work.
    ///
    /// # Errors
    ///
    /// [`NotFound`](crate::ErrorKind::NotFound) if there is none, and
    /// [`InvalidInput`](crate::ErrorKind::InvalidInput) if there are several.
    pub async fn find(&self, name: &str, value: &str) -> Result<Snapshot<J>, Error> {
        let mut page = self.list(&Filter::reference(name, value), None, 1).await?;
        let kind = J::KIND;
        if page.next.is_some() {
            return Err(error!(
                InvalidInput,
                "more than one {kind} has the {name:?} {value:?}; list them"
            ));
        }
        match page.unreadable.pop() {
            Some((_, error)) => Err(error),
            None => page
                .operations
                .pop()
                .ok_or_else(|| error!(NotFound, "no {kind} has the {name:?} {value:?}")),
        }
    }

    /// Counts the operations that pass a filter.
    ///
    /// To combine conditions, or to count every state in one call, use
    /// [`count_by_state`](Self::count_by_state).
    pub async fn count(&self, filter: &Filter<'_, J::State>) -> Result<u64, Error> {
        self.untyped.count(&self.selectors(filter).await?).await
    }

    /// Lists the first `limit` operations that a sweep at `time` would have something to do for,
    /// the longest due first. It has no next page. It reads on past rows that cannot be read, and
    /// names the first `limit` of them.
    pub async fn due(&self, time: Timestamp, limit: usize) -> Result<Page<J>, Error> {
        self.untyped.due(time, limit).await.map(Page::new)
    }
}
