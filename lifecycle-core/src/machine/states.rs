//! What every state enum can do by itself.

use super::{Machine, Marker, Tag, has, relates};
use crate::base::error::Error;

/// An enum of states with declared edges: the standard [`State`](crate::State), or your own
/// through `#[derive(States)]`.
///
/// It needs no operation around it, so it can guard a plain status column.
///
/// ```
/// use lifecycle_core::{State, States};
///
/// let mut status: State = "queued".parse()?;
/// assert!(status.advance(State::Completed)); // "running" was lost on the way
/// assert!(!status.advance(State::Running)); // and changes nothing when it turns up
/// assert_eq!(status.to_string(), "completed");
/// # Ok::<(), lifecycle_core::Error>(())
/// ```
///
/// Implement it with [`#[derive(States)]`](macro@crate::States), never by hand.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a state machine",
    note = "add `#[derive(States)]` to an enum, and declare its edges with `#[lifecycle(..)]`"
)]
pub trait States: Sized + Send + Sync + 'static {
    /// The states and edges, to list or to draw.
    const MACHINE: &'static Machine;

    #[doc(hidden)]
    type Initial: Marker<State = Self>;

    /// The position in the order of declaration. Unlike the tag, it is never stored.
    #[doc(hidden)]
    fn index(&self) -> usize;

    #[doc(hidden)]
    fn from_index(index: usize) -> Option<Self>;

    /// The state that operations begin in.
    fn initial() -> Self;

    /// The number that this state is stored as.
    #[inline]
    fn tag(&self) -> u8 {
        Self::MACHINE.rows[self.index()].tag
    }

    /// What it prints as: the variant's name in snake case, unless it is renamed.
    #[inline]
    fn name(&self) -> &'static str {
        Self::MACHINE.rows[self.index()].name
    }

    /// The state that is stored as `tag`, if there is one.
    #[inline]
    fn from_tag(tag: u8) -> Option<Self> {
        Self::from_index(Self::MACHINE.position(Tag(tag)))
    }

    /// Every state, in the order of declaration.
    fn all() -> impl Iterator<Item = Self> {
        (0..Self::MACHINE.rows.len()).filter_map(Self::from_index)
    }

    /// Whether an operation in this state has ended.
    #[inline]
    fn is_terminal(&self) -> bool {
        has(Self::MACHINE.terminal, self.index())
    }

    /// Whether one declared edge leads to `next`.
    #[inline]
    fn can_move_to(&self, next: Self) -> bool {
        relates(&Self::MACHINE.moves, self.index(), next.index())
    }

    /// Moves along one declared edge. Use it for your own decisions, where a skipped step is a bug.
    ///
    /// # Errors
    ///
    /// [`IllegalMove`](crate::ErrorKind::IllegalMove), naming the moves allowed, if there is no
    /// such edge. The state stays as it was.
    #[inline]
    fn move_to(&mut self, next: Self) -> Result<(), Error> {
        if !relates(&Self::MACHINE.moves, self.index(), next.index()) {
            return Err(Self::MACHINE.illegal_move(Tag(self.tag()), Tag(next.tag())));
        }
        *self = next;
        Ok(())
    }

    /// Moves to `next` if that is progress, and says whether it did. Use it for news from
    /// elsewhere, which may come late, twice or never.
    ///
    /// It may skip states along a path of edges. It never leaves an ending, and within a cycle goes
    /// only where forward edges lead. The standard [`State`](crate::State), and a machine with
    /// `strict = false`, take any ending.
    #[inline]
    fn advance(&mut self, next: Self) -> bool {
        let advances = relates(&Self::MACHINE.advances, self.index(), next.index());
        if advances {
            *self = next;
        }
        advances
    }

    /// The states from which [`advance`](Self::advance) reaches this one. They let a database
    /// make the same decision: `UPDATE jobs SET status = $1 WHERE id = $2 AND status = ANY($3)`.
    ///
    /// ```
    /// use lifecycle_core::{State, States};
    ///
    /// let names: Vec<_> = State::Running.predecessors().map(|state| state.name()).collect();
    /// assert_eq!(names, ["accepted", "queued"]);
    /// ```
    fn predecessors(&self) -> impl Iterator<Item = Self> {
        let to = self.index();
        Self::all().filter(move |from| relates(&Self::MACHINE.advances, from.index(), to))
    }
}

/// The [`States`] of an application's own machine, as opposed to the standard one. Only the
/// derive implements it.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a machine made with `#[derive(States)]`",
    note = "the standard lifecycle moves by its verbs, such as `enqueue`, `start` and `complete`"
)]
pub trait OwnStates: States {}
