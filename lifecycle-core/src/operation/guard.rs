//! What a job's guard sees of a command, and how it is asked.

use alloc::string::String;
use core::{fmt, marker::PhantomData};

use serde::de::DeserializeOwned;

use super::{
    Lifecycle, Standard, Types, job::decode, read::decode_job, state_of, untyped::Untyped,
};
use crate::{
    Action, Error, PendingPause, Question, Quorum, Resolution, base::error::error, machine::Tag,
    rules::standard::EncodedDecision,
};

/// A command that is about to run, as a job's guard sees it. Reports and sweeps pass no guard.
///
/// ```
/// use lifecycle_core::{Action, BoxError, Command, ErrorKind, Lifecycle};
///
/// #[derive(Lifecycle, serde::Serialize, serde::Deserialize)]
/// #[lifecycle(kind = "export", guard = owner_cancels)]
/// struct Export {
///     owner: String,
/// }
///
/// fn owner_cancels(command: &Command<Export>) -> Result<(), BoxError> {
///     let stops = matches!(command.action(), Action::Cancel | Action::RequestCancel);
///     if stops && command.actor() != command.job()?.owner {
///         return Err("only the owner may cancel".into());
///     }
///     Ok(())
/// }
///
/// let op = Export { owner: "finance".into() }.accept("export-42", "api")?;
/// assert_eq!(op.cancel("sales").unwrap_err().kind(), ErrorKind::Guard);
/// # Ok::<(), lifecycle_core::Error>(())
/// ```
pub struct Command<'a, J> {
    untyped: &'a Untyped,
    action: Action,
    object: Object<'a>,
    actor: &'a str,
    job: Types<J>,
}

/// What a command names besides its verb.
#[derive(Clone, Copy)]
pub(crate) enum Object<'a> {
    None,
    State(Tag),
    /// The job that is to replace the operation's, encoded.
    Job(&'a [u8]),
    Decision(&'a EncodedDecision),
}

impl<J: Lifecycle> Command<'_, J> {
    /// The verb.
    pub fn action(&self) -> Action {
        self.action
    }

    /// Who gives the command.
    pub fn actor(&self) -> &str {
        self.actor
    }

    /// The operation's id.
    pub fn id(&self) -> &str {
        self.untyped.engine().id()
    }

    /// The operation's state now.
    pub fn state(&self) -> J::State {
        state_of(self.untyped.engine().state())
    }

    /// The operation's attempt now.
    pub fn attempt(&self) -> u32 {
        self.untyped.engine().attempt()
    }

    /// The state that an amendment names, or that a move or an effect of an own machine leads to.
    pub fn target(&self) -> Option<J::State> {
        let Object::State(state) = self.object else { return None };
        Some(state_of(state))
    }

    /// Decodes the job that a [revision](crate::Operation::revise) would put in place of the operation's.
    ///
    /// # Errors
    ///
    /// As [`Operation::job`](crate::Operation::job).
    pub fn revised_job(&self) -> Result<Option<J>, Error> {
        let Object::Job(bytes) = self.object else { return Ok(None) };
        decode(&J::JOB, bytes, "revised job").map(Some)
    }

    /// Decodes the job. Call it only for the commands that need it, so that a host that cannot
    /// read a newer job can still give the others.
    ///
    /// # Errors
    ///
    /// As [`Operation::job`](crate::Operation::job).
    pub fn job(&self) -> Result<J, Error> {
        decode_job(self.untyped)
    }
}

/// What a guard sees of a decision. For any other command, the decision's parts are absent.
impl<J: Standard> Command<'_, J> {
    /// Whether the decision approves or refuses.
    pub fn resolution(&self) -> Option<Resolution> {
        self.decision().map(|decision| decision.resolution)
    }

    /// The pending pause, with the answers that its questions have had so far.
    pub fn pending_pause(&self) -> Option<&PendingPause> {
        self.untyped.standard()?.pending_pause()
    }

    /// The question that the decision names.
    pub fn question(&self) -> Option<&Question> {
        self.pending_pause()?.question(self.decision()?.question.as_deref()?)
    }

    /// Who has already said yes to the same pause or question.
    pub fn approvers(&self) -> &[String] {
        let of_pause = || self.decision().and(self.pending_pause()?.quorum());
        self.question().map_or_else(of_pause, Question::quorum).map_or(&[], Quorum::approvers)
    }

    /// Decodes the decision's [value](crate::Decision::value), if it has one.
    ///
    /// # Errors
    ///
    /// [`WrongAnswer`](crate::ErrorKind::WrongAnswer) if it does not fit the question, or is no `T`.
    pub fn value<T: DeserializeOwned>(&self) -> Result<Option<T>, Error> {
        let given = self.question().zip(self.decision().and_then(|it| it.value.as_ref()));
        let Some((question, value)) = given else { return Ok(None) };
        question.fit(Some(value))?.map(|value| value.decode()).transpose()
    }

    /// Decodes the decision's [edits](crate::Decision::edits), unless they are to a step's question.
    /// Those are its [value](Self::value).
    ///
    /// # Errors
    ///
    /// As [`Operation::job`](crate::Operation::job).
    pub fn edits(&self) -> Result<Option<J::Edits>, Error> {
        let edits = self.decision().and_then(|it| it.edits.as_ref());
        edits.map(|(bytes, _)| decode(&J::EDITS, bytes, "edits")).transpose()
    }

    fn decision(&self) -> Option<&EncodedDecision> {
        let Object::Decision(decision) = self.object else { return None };
        Some(decision)
    }
}

impl<J> fmt::Debug for Command<'_, J> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut command = f.debug_struct("Command");
        command.field("action", &self.action).field("actor", &self.actor).finish_non_exhaustive()
    }
}

#[inline]
pub(crate) fn ask_guard<J: Lifecycle>(
    untyped: &Untyped,
    action: Action,
    object: Object<'_>,
    actor: &str,
) -> Result<(), Error> {
    let Some(guard) = J::GUARD else { return Ok(()) };
    let command = Command { untyped, action, object, actor, job: PhantomData };
    guard(&command).map_err(|reason| error!(Guard, "the guard refused {action}").caused_by(reason))
}
