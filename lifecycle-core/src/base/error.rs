//! The one error type.

use alloc::{boxed::Box, format, string::String, sync::Arc};
use core::{any::Any, fmt};

/// Any error of the application's or a driver's. Strings convert to it with `into`.
pub type BoxError = Box<dyn core::error::Error + Send + Sync>;

/// Why a call failed. Match on [`kind`](Self::kind); show the message to a person.
///
/// Nothing has changed after an error, with three exceptions. After
/// [`MaybeCommitted`](ErrorKind::MaybeCommitted), the write may have happened. An error that
/// reports how an effect went comes after that was recorded. A pass over many operations keeps what
/// it did before the error.
///
/// ```
/// use lifecycle_core::{ErrorKind, Lifecycle};
/// # #[derive(Lifecycle, serde::Serialize, serde::Deserialize)]
/// # #[lifecycle(kind = "export")]
/// # struct Export;
///
/// let mut op = Export.accept("export-42", "api")?.erase();
/// let error = op.complete((), "worker-1").unwrap_err();
/// assert_eq!(error.kind(), ErrorKind::IllegalMove);
/// # Ok::<(), lifecycle_core::Error>(())
/// ```
#[derive(Clone, thiserror::Error)]
#[error(transparent)]
pub struct Error(Box<Inner>);

#[derive(Clone, Debug)]
struct Inner {
    kind: ErrorKind,
    message: String,
    source: Option<Arc<dyn core::error::Error + Send + Sync>>,
    /// The operation that a typed verb consumed.
    consumed: Option<Arc<dyn Any + Send + Sync>>,
}

/// The cause of an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The command is not legal in the operation's state.
    IllegalMove,
    /// A typed verb or a cancel repeated an applied command's event id, so it cannot return the
    /// handle or the `Cancellation` that it promises. Any other verb answers `Outcome::Duplicate`.
    Duplicate,
    /// The job's guard refused the command.
    Guard,
    /// The application's own, from [`Error::application`].
    Application,
    /// The job's `max_retries` are used up.
    RetriesExhausted,
    /// A cancel request blocks the way back to work.
    CancelRequested,
    /// An argument is malformed: an empty id, a NUL, attempt 0, a name that no state has.
    InvalidInput,
    /// An argument is past one of the [`limits`](crate::limits).
    Limit,

    /// Only a decision gets past the pending pause.
    PausePending,
    /// The decision names a pause that is not the pending one.
    WrongPause,
    /// The decision's digest is not the pause's.
    WrongDigest,
    /// The pause has already been resolved.
    AlreadyResolved,
    /// The pause has no deadline, so it cannot expire; or the state has no timeout to set.
    NoDeadline,
    /// It is too early: the pause's deadline, the wait before a retry, or the time that an effect's
    /// call may take has not passed.
    NotDue,
    /// The effect needs an approval of these arguments, and has none.
    NotApproved,
    /// The effect was begun before with other arguments.
    EffectChanged,
    /// An effect may or may not have happened, and must be reconciled first.
    EffectInDoubt,
    /// The effect certainly did not happen, and may run again.
    EffectFailed,
    /// The spend would pass the budget.
    OverBudget,
    /// The claim is no longer valid: its segment is over, as after a pause, a retry or an ending.
    Superseded,
    /// The application's probe, which asks another system how the work stands, failed.
    Probe,
    /// The application's receiver did not take a notification.
    Undelivered,

    /// Stored bytes are truncated or damaged.
    Corrupt,
    /// Stored bytes were written by a newer release, machine or version of the type.
    Newer,
    /// Stored bytes belong to another kind of job.
    WrongKind,
    /// A stored value does not fit today's type, and no migration covers it.
    TypeChanged,
    /// A value could not be written so that it reads back.
    Unencodable,

    /// No operation has this id.
    NotFound,
    /// The operation ended and was purged.
    Purged,
    /// Other writers kept winning the race for the operation.
    Contended,
    /// The store failed, and nothing was written.
    Store(StoreFault),
    /// The store failed, and the write may or may not have happened. Repeat the call with the
    /// same event id: it applies once.
    MaybeCommitted(StoreFault),

    /// The failure was permanent, so there is no retry. [`rerun`](crate::Operation::rerun) gives it
    /// another go.
    PermanentFailure,
    /// The pause waits for a callback, so nobody can decide it.
    AwaitsCallback,
    /// The decision names no question of the pause.
    WrongQuestion,
    /// The question has already been decided.
    AlreadyDecided,
    /// The value that came with a decision does not fit the question's form, or is missing.
    WrongAnswer,
    /// This person has already said yes, and the others that are needed must differ.
    SameApprover,
    /// This person may not say yes.
    ExcludedApprover,
    /// A pause or an effect asks for 0 approvers.
    EmptyQuorum,
    /// A person said no to a step's question. Passed on, it cancels the job.
    Refused,
    /// Nobody answered a step's question in time. Passed on, it cancels the job.
    Expired,
    /// The other system said no to the effect. The next run gets a new key.
    EffectDeclined,
    /// The effect has not succeeded, so there is nothing to revoke.
    NotRevocable,
    /// The worker is shutting down, and its work should stop.
    ShuttingDown,
    /// The operation waits for its children, or has children that it must join first.
    JoinPending,
    /// A new child would exceed the number that its parent announced, or a number of children
    /// contradicts what is known.
    WrongCount,
    /// A worker has the operation, and would not learn of the change.
    Busy,
    /// A callback has answered the request that an effect made, so another attempt would wait for
    /// an answer that it never asked for.
    AlreadyAnswered,
    /// A step has to wait, as for a person or a time. Pass it on: the function runs again afterwards.
    Suspended,
    /// The name is already that of another sort of step.
    StepChanged,
    /// An effect has still to be [undone](crate::Effect::needs_undo), so the operation stays ended.
    UndoOwed,
}

/// What went wrong in a store.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, thiserror::Error)]
#[non_exhaustive]
pub enum StoreFault {
    /// Someone else held a lock for longer than the store waits.
    #[error("the database is locked")]
    Locked,
    /// The disk or the database is full.
    #[error("the database is full")]
    Full,
    /// The database takes no writes.
    #[error("the database is read-only")]
    ReadOnly,
    /// The file or the tables were not made by this library.
    #[error("the database is not a lifecycle store")]
    Foreign,
    /// The database is damaged.
    #[error("the database is corrupt")]
    Corrupt,
    /// A newer release made the tables.
    #[error("the database's schema is newer than this release")]
    NewerSchema,
    /// The database could not be opened or reached, or the connection was lost.
    #[error("there is no connection to the database")]
    Disconnected,
    /// The database gave up the caller's transaction, which must start again.
    #[error("the transaction was aborted and must start again")]
    Aborted,
    /// The store did not answer within its time limit.
    #[error("the store did not answer in time")]
    TimedOut,
    /// Anything else; the message says what.
    #[error("the store failed")]
    Other,
}

impl Error {
    #[cold]
    pub(crate) fn new(kind: ErrorKind, message: fmt::Arguments<'_>) -> Self {
        let message = alloc::fmt::format(message);
        Self(Box::new(Inner { kind, message, source: None, consumed: None }))
    }

    /// Wraps an error of the application's, to give up an `update` from inside its closure.
    /// `source` gives it back.
    pub fn application(source: impl Into<BoxError>) -> Self {
        Self::new(ErrorKind::Application, format_args!("the application refused"))
            .caused_by(source.into())
    }

    /// For a store to say that it failed and certainly wrote nothing.
    pub fn store(fault: StoreFault, source: impl Into<BoxError>) -> Self {
        let message = format_args!("{fault}, and nothing was written");
        Self::new(ErrorKind::Store(fault), message).caused_by(source.into())
    }

    /// For a store to say that it failed and cannot tell whether the write happened.
    pub fn maybe_committed(fault: StoreFault, source: impl Into<BoxError>) -> Self {
        let message = format_args!("{fault}, and the write may have been committed");
        Self::new(ErrorKind::MaybeCommitted(fault), message).caused_by(source.into())
    }

    /// The cause, to match on.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// Attaches a source. Its text joins the message, since most logs print nothing else.
    pub(crate) fn caused_by(mut self, source: BoxError) -> Self {
        self.0.message = format!("{}: {}", self.0.message, Printable(&format!("{source}")));
        self.0.source = Some(source.into());
        self
    }

    /// Says what was being handled, ahead of the message.
    pub(crate) fn about(mut self, subject: fmt::Arguments<'_>) -> Self {
        self.0.message = format!("{subject}: {}", self.0.message);
        self
    }

    pub(crate) fn holding(mut self, consumed: impl Any + Send + Sync) -> Self {
        self.0.consumed = Some(Arc::new(consumed));
        self
    }

    pub(crate) fn held<T: Any>(&self) -> Option<&T> {
        self.0.consumed.as_deref()?.downcast_ref()
    }
}

/// Builds an [`Error`] from a kind and a format string.
macro_rules! error {
    ($kind:ident, $($message:tt)+) => {
        $crate::Error::new($crate::ErrorKind::$kind, format_args!($($message)+))
    };
}
pub(crate) use error;

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {}", self.0.kind, self.0.message)
    }
}

impl fmt::Display for Inner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl core::error::Error for Inner {
    fn source(&self) -> Option<&(dyn core::error::Error + 'static)> {
        Some(self.source.as_deref()?)
    }
}

/// Shows a user's text with everything escaped that could steer a terminal or forge a log line.
pub(crate) struct Printable<'a>(pub &'a str);

impl fmt::Display for Printable<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.chars().try_for_each(|c| {
            let steers =
                c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
            if steers { write!(f, "{}", c.escape_default()) } else { write!(f, "{c}") }
        })
    }
}
