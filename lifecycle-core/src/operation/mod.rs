//! The handles that applications hold: types around one untyped operation.

#[cfg(feature = "tracker")]
mod asking;
mod bytes;
mod claim;
mod command;
mod editor;
mod effect;
mod entry;
mod family;
mod guard;
mod job;
mod ledger;
mod own;
mod read;
mod report;
mod serialized;
mod step;
mod typed;
pub(crate) mod untyped;
mod verbs;

use alloc::boxed::Box;
use core::{fmt, marker::PhantomData};

pub use claim::Claim;
#[cfg(feature = "tracker")]
pub(crate) use claim::Hold;
pub use editor::Editor;
pub use effect::Effect;
pub use entry::Entry;
pub use guard::Command;
#[cfg(feature = "__console")]
pub(crate) use guard::{Object, ask_guard};
pub use job::{HasOutbox, Lifecycle, Standard};
#[cfg(feature = "tracker")]
pub(crate) use job::{create, descriptor, encode};
#[cfg(feature = "tracker")]
pub(crate) use read::CONVERSATION;
pub use report::{MaybeText, Report};
pub use typed::Typed;

use self::untyped::Untyped;
use crate::{
    Error, Marker, State, States,
    base::error::error,
    engine::Engine,
    machine::{Tag, state_of},
    rules::standard::{Fence, StandardEditor, StandardView},
};

/// One run of a job of type `J`: its state, its history and its values.
///
/// - `Operation<J, Running>` is a *typed handle*. It has only the moves that are legal in that
///   state, and each consumes it and returns the next. After a refusal,
///   [`Error::into_operation`] gives it back.
/// - `Operation<J>` has a state that is known at run time. The same verbs take `&mut self` and are
///   checked when called, and it takes [reports](Self::observe).
/// - [`Snapshot<J>`] is the same without the history, as a store returns it.
///
/// ```
/// use lifecycle_core::{ErrorKind, Lifecycle, Operation, State};
/// # #[derive(Lifecycle, serde::Serialize, serde::Deserialize)]
/// # #[lifecycle(kind = "export")]
/// # struct Export;
///
/// let running = Export.accept("export-42", "api")?.start("worker-1")?;
///
/// let mut op: Operation<Export> = running.erase();
/// op.fail("the disk is full", "worker-1")?;
/// assert_eq!(op.start("worker-2").unwrap_err().kind(), ErrorKind::IllegalMove);
/// op.retry("scheduler")?;
/// assert_eq!((op.state(), op.attempt()), (State::Queued, 2));
/// # Ok::<(), lifecycle_core::Error>(())
/// ```
///
/// # Errors
///
/// A verb that fails changes nothing. Besides the errors that it lists, any verb can fail with
/// [`InvalidInput`](crate::ErrorKind::InvalidInput) or [`Limit`](crate::ErrorKind::Limit) for its
/// text, [`IllegalMove`](crate::ErrorKind::IllegalMove) for the state,
/// [`Guard`](crate::ErrorKind::Guard), and [`Superseded`](crate::ErrorKind::Superseded) through a
/// claim. One that stores a value can fail with [`Unencodable`](crate::ErrorKind::Unencodable).
pub struct Operation<J, S = AnyState, H = WithHistory> {
    untyped: Box<Untyped>,
    types: Types<(J, S, H)>,
}

/// Names types without holding one, so that they decide nothing about `Send` and `Sync`.
type Types<T> = PhantomData<fn() -> T>;

/// An operation as a store returns it: everything but its history, so it has no `to_bytes`.
///
/// Changing one changes no store, except inside a tracker's `update` or through its `save`.
pub type Snapshot<J> = Operation<J, AnyState, WithoutHistory>;

/// Marks an [`Operation`] whose state is known at run time.
#[derive(Clone, Copy, Debug)]
pub enum AnyState {}

/// Marks an [`Operation`] that holds its history.
#[derive(Clone, Copy, Debug)]
pub enum WithHistory {}

/// Marks a [`Snapshot`].
#[derive(Clone, Copy, Debug)]
pub enum WithoutHistory {}

impl<J, S, H> Operation<J, S, H> {
    #[inline]
    pub(crate) fn new(untyped: Box<Untyped>) -> Self {
        Self { untyped, types: PhantomData }
    }

    pub(crate) fn untyped(&self) -> &Untyped {
        &self.untyped
    }

    #[cfg(feature = "tracker")]
    pub(crate) fn untyped_mut(&mut self) -> &mut Untyped {
        &mut self.untyped
    }

    #[cfg(feature = "tracker")]
    pub(crate) fn engine_mut(&mut self) -> &mut Engine {
        self.untyped.engine_mut()
    }

    #[cfg(feature = "tracker")]
    pub(crate) fn into_untyped(self) -> Box<Untyped> {
        self.untyped
    }

    #[inline]
    pub(crate) fn engine(&self) -> &Engine {
        self.untyped.engine()
    }
}

impl<J: Standard, S, H> Operation<J, S, H> {
    #[inline]
    pub(crate) fn standard(&self) -> StandardView<'_> {
        self.untyped.as_standard(PhantomData::<J::State>)
    }

    #[inline]
    pub(crate) fn standard_mut(&mut self) -> StandardEditor<'_> {
        self.untyped.as_standard_mut(PhantomData::<J::State>)
    }
}

impl<J: Lifecycle, S: Marker> Operation<J, S> {
    /// Forgets the state's type, for a handle that is checked at run time.
    #[inline]
    #[must_use]
    pub fn erase(self) -> Operation<J> {
        Operation::new(self.untyped)
    }
}

impl<J: Lifecycle, S: Marker> From<Operation<J, S>> for Operation<J> {
    fn from(operation: Operation<J, S>) -> Self {
        operation.erase()
    }
}

impl<J: Lifecycle> Operation<J> {
    /// Gives the typed handle for state `S`. For the standard lifecycle there is also
    /// [`typed`](Self::typed), to `match` on.
    ///
    /// # Errors
    ///
    /// [`IllegalMove`](crate::ErrorKind::IllegalMove) in any other state.
    /// [`Error::into_operation`] gives the operation back.
    pub fn narrow<S: Marker<State = J::State>>(self) -> Result<Operation<J, S>, Error> {
        let (state, is_canceling) = (self.engine().state(), self.is_canceling());
        if (state.0, is_canceling) == (S::TAG, S::IS_CANCELING) {
            return Ok(Operation::new(self.untyped));
        }
        let name =
            |tag, canceling| if canceling { "canceling" } else { J::State::MACHINE.name_of(tag) };
        let (found, wanted) = (name(state, is_canceling), name(Tag(S::TAG), S::IS_CANCELING));
        Err(error!(IllegalMove, "the operation is {found}, not {wanted}").holding(self.untyped))
    }

    fn is_canceling(&self) -> bool {
        self.untyped
            .standard()
            .is_some_and(|it| it.cancel_request().is_some() && it.state() == State::Running)
    }
}

impl Error {
    /// The operation, unchanged, that a refused typed verb consumed. `None` if this error came
    /// from something else, or from a job that is not a `J`.
    pub fn into_operation<J: Lifecycle>(self) -> Option<Operation<J>> {
        let untyped = self.held::<Box<Untyped>>()?;
        let is_of_type = untyped.engine().kind() == J::KIND
            && untyped.engine().machine().name() == J::State::MACHINE.name();
        is_of_type.then(|| Operation::new(untyped.clone()))
    }
}

impl<J, S, H> Clone for Operation<J, S, H> {
    fn clone(&self) -> Self {
        let mut untyped = self.untyped.clone();
        // A claim covers only the handle that `with_claim` was called on.
        untyped.replace_fence(Fence::None);
        Self::new(untyped)
    }
}

/// Shows no value of the application's.
impl<J, S, H> fmt::Debug for Operation<J, S, H> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let engine = self.engine();
        f.debug_struct("Operation")
            .field("kind", &engine.kind())
            .field("id", &engine.id())
            .field("state", &engine.machine().name_of(engine.state()))
            .field("attempt", &engine.attempt())
            .field("actor", &engine.summary().actor())
            .finish_non_exhaustive()
    }
}
