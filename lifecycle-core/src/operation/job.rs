//! What the derive says of a job type.

use alloc::vec::Vec;

use serde::{Serialize, de::DeserializeOwned};

use super::{Command, Operation, untyped::Untyped};
use crate::{
    BoxError, By, Error, Schema, State, States, Timestamp,
    machine::{
        Tag,
        descriptor::{Descriptor, Policy},
    },
};

type Guard<J> = fn(&Command<'_, J>) -> Result<(), BoxError>;

/// A type of job. Implement it with [`#[derive(Lifecycle)]`](macro@crate::Lifecycle), never by
/// hand.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a job type",
    note = "add `#[derive(Lifecycle)]` and `#[lifecycle(kind = \"...\")]` to it"
)]
pub trait Lifecycle: Sized + Serialize + DeserializeOwned {
    /// Its states: [`State`], unless it names its own.
    type State: States;

    /// The name that it is stored under.
    const KIND: &'static str;

    #[doc(hidden)]
    const JOB: Schema<Self>;
    #[doc(hidden)]
    const POLICY: &'static Policy;
    #[doc(hidden)]
    const GUARD: Option<Guard<Self>> = None;
    #[doc(hidden)]
    const EDITOR: Option<super::Editor> = None;

    /// Creates an operation for this job, in the initial state, under an id of the application's.
    ///
    /// # Errors
    ///
    /// [`Unencodable`](crate::ErrorKind::Unencodable) if the job would not read back;
    /// [`InvalidInput`](crate::ErrorKind::InvalidInput) or [`Limit`](crate::ErrorKind::Limit) for
    /// the id, the actor or the job's size.
    fn accept<'a>(
        &self,
        id: impl AsRef<str>,
        by: impl Into<By<'a>>,
    ) -> Result<Operation<Self, <Self::State as States>::Initial>, Error> {
        create(self, id.as_ref(), None, &by.into(), None)
    }

    /// Adopts existing work in any state. Its history begins here, at the time that `by` gives.
    ///
    /// # Errors
    ///
    /// As [`accept`](Self::accept).
    fn import<'a>(
        &self,
        id: impl AsRef<str>,
        state: Self::State,
        by: impl Into<By<'a>>,
    ) -> Result<Operation<Self>, Error> {
        create(self, id.as_ref(), Some(Tag(state.tag())), &by.into(), None)
    }
}

/// A job with the eight standard states. The derive implements it unless the job names its own;
/// never implement it by hand.
#[diagnostic::on_unimplemented(
    message = "`{Self}` does not have the standard lifecycle",
    label = "only the standard lifecycle has this",
    note = "a job with `states = ..` moves with `to::<Target>(data, by)`",
    note = "for a pause, declare a state with `after(..)`; for a claim or `run`, use `Tracker::effect`; for an output or a reason, a state's `data`"
)]
// For a missing method the compiler shows none of that, but quotes the next line.
pub trait Standard: Lifecycle<State = State> /* own machines use move_to, after(..), effect */ {
    /// What it completes with; `()` unless declared.
    type Output: Serialize + DeserializeOwned;
    /// The progress that a checkpoint saves; `()` unless declared.
    type Checkpoint: Serialize + DeserializeOwned;
    /// What a decision may carry; `()` unless declared.
    type Edits: Serialize + DeserializeOwned;
    /// What a [`Failure`](crate::Failure) may carry: the job's `error`, or `()` unless declared.
    // Not `Error`, which would make `J::Error` ambiguous wherever `J` is also `TryFrom`.
    type JobError: Serialize + DeserializeOwned;

    #[doc(hidden)]
    const OUTPUT: Schema<Self::Output>;
    #[doc(hidden)]
    const CHECKPOINT: Schema<Self::Checkpoint>;
    #[doc(hidden)]
    const EDITS: Schema<Self::Edits>;
    #[doc(hidden)]
    const JOB_ERROR: Schema<Self::JobError>;
}

/// A job with `#[lifecycle(outbox)]`: each move is put in the store's outbox, in the commit that
/// makes it. The derive implements it; never implement it by hand.
#[diagnostic::on_unimplemented(
    message = "`{Self}` puts nothing in the outbox, so there is nothing to deliver",
    note = "add `#[lifecycle(outbox)]` to it"
)]
pub trait HasOutbox: Lifecycle {}

pub(crate) const fn descriptor<J: Lifecycle>() -> Descriptor {
    let check_job = |bytes: &[u8]| decode(&J::JOB, bytes, "job").map(drop);
    Descriptor { kind: J::KIND, machine: J::State::MACHINE, policy: J::POLICY, check_job }
}

pub(crate) fn create<J: Lifecycle, S, H>(
    job: &J,
    id: &str,
    imported: Option<Tag>,
    by: &By<'_>,
    clock: Option<Timestamp>,
) -> Result<Operation<J, S, H>, Error> {
    let (origin, job) = (by.resolve(clock)?, encode(&J::JOB, job, "job")?);
    Untyped::create(descriptor::<J>(), id, job, imported, &origin).map(Operation::new)
}

pub(crate) fn encode<T>(schema: &Schema<T>, value: &T, what: &str) -> Result<Vec<u8>, Error>
where
    T: Serialize + DeserializeOwned,
{
    schema.encode(value).map_err(|error| error.about(format_args!("cannot store the {what}")))
}

pub(crate) fn decode<T>(schema: &Schema<T>, bytes: &[u8], what: &str) -> Result<T, Error>
where
    T: Serialize + DeserializeOwned,
{
    schema.decode(bytes).map_err(|error| error.about(format_args!("cannot read the {what}")))
}
