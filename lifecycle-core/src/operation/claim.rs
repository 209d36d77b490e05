//! A worker's right to one segment.

use alloc::string::String;
use core::{fmt, marker::PhantomData};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::{
    AnyState, Lifecycle, Operation, Standard, Types,
    guard::{Object, ask_guard},
    untyped::Untyped,
};
use crate::{
    Action, By, ClaimOutcome, Error,
    base::error::error,
    rules::standard::{Fence, Segment, superseded},
};

/// One worker's right to write during one *segment* of an operation: one stay in `running`.
///
/// `Tracker::run` takes a claim, keeps it alive and records the result. Hold one yourself only when
/// the work does not fit in one function, as when it travels to another process.
///
/// It survives a cancel request and a spell of `unknown`. Once the segment is over, every write
/// through it is refused as [`Superseded`](crate::ErrorKind::Superseded), with one exception: if
/// the operation ended in this segment without an output or a reason, the worker may still supply
/// that.
///
/// It can be serialized, to travel with the work. Anyone who can read a claim can use it, so do
/// not treat it as a credential.
///
/// ```
/// use lifecycle_core::{ErrorKind, Lifecycle};
/// # #[derive(Lifecycle, serde::Serialize, serde::Deserialize)]
/// # #[lifecycle(kind = "export")]
/// # struct Export;
///
/// let mut op = Export.accept("export-42", "api")?.erase();
/// let claim = op.claim("worker-1")?.claimed().expect("nobody else has it");
/// op.retry("operator")?;
///
/// let late = op.with_claim(&claim, |op| op.complete((), "worker-1"));
/// assert_eq!(late.unwrap_err().kind(), ErrorKind::Superseded);
/// # Ok::<(), lifecycle_core::Error>(())
/// ```
pub struct Claim<J> {
    id: String,
    actor: String,
    segment: Segment,
    /// Tells the operation from an earlier one, where ids recur.
    name_offset: u64,
    job: Types<J>,
}

/// What tells a claim from every other on its id, with no job type.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Hold {
    segment: Segment,
    name_offset: u64,
}

impl Hold {
    pub fn fence(self, operation: &Untyped) -> Fence {
        let is_its_own = self.name_offset == operation.engine().name_offset();
        let standard = operation.standard().filter(|_| is_its_own);
        standard.map_or(Fence::Superseded, |it| it.fence_of(self.segment))
    }
}

impl<J> Claim<J> {
    pub(crate) fn hold(&self) -> Hold {
        Hold { segment: self.segment, name_offset: self.name_offset }
    }

    /// The operation's id.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// The actor that claimed it.
    pub fn actor(&self) -> &str {
        &self.actor
    }

    /// The attempt that the segment is in. Have a provider echo it in its reports.
    pub fn attempt(&self) -> u32 {
        self.segment.attempt
    }

    /// The number of the entry that began the segment.
    pub fn segment(&self) -> u64 {
        self.segment.number
    }
}

impl<J: Standard, H> Operation<J, AnyState, H> {
    /// Starts the work if it is free, and otherwise says why not. A worker calls it on each
    /// delivery from its queue; a duplicate delivery never gets a second claim. With a store,
    /// prefer `Tracker::run`, which also sends the heartbeats and records the result.
    ///
    /// It first resolves a pause that is due, and turns silent running work into unknown. If the
    /// job allows `takeover`, it then opens the next attempt of work that fell silent, unless an
    /// effect is in doubt. The guard sees it as [`Action::Start`].
    ///
    /// The state alone decides: an event id is recorded but makes no duplicate, so the message that
    /// led to one attempt can lead to the next.
    ///
    /// # Errors
    ///
    /// Those of [`job`](Self::job), for the checkpoint and the edits too, so that work is left for
    /// a host that can read it.
    pub fn claim<'a>(&mut self, by: impl Into<By<'a>>) -> Result<ClaimOutcome<Claim<J>>, Error> {
        let by = by.into();
        let origin = self.untyped.origin(&by)?;
        if !self.has_ended() {
            self.job()?;
            ask_guard::<J>(&self.untyped, Action::Start, Object::None, origin.actor)?;
            // Try the claim on a clone: unreadable values matter only if it would succeed.
            if let Err(unreadable) = self.read_as_worker()
                && self.clone().standard_mut().claim(&origin)?.claimed().is_some()
            {
                return Err(unreadable);
            }
        }
        let outcome = self.standard_mut().claim(&origin)?;
        Ok(outcome.map(|segment| Claim {
            id: self.id().into(),
            actor: origin.actor.into(),
            segment,
            name_offset: self.engine().name_offset(),
            job: PhantomData,
        }))
    }

    /// Decodes the values that a worker may go on to read. An effect's result has no known type
    /// here, so only its codec is checked.
    fn read_as_worker(&self) -> Result<(), Error> {
        self.last_checkpoint()?;
        self.edits()?;
        for (_, edits) in self.standard().question_edits() {
            super::job::decode(&J::EDITS, edits, "edits")?;
        }
        let mut results = self.untyped.ledger().results(self.engine());
        results.try_for_each(|result| {
            crate::value::check_codec(result)
                .map_err(|error| error.about(format_args!("cannot read an effect's result")))
        })
    }

    /// Gives the commands in `work` through a claim. If the operation is unknown, the first of them
    /// that is work (a heartbeat, a checkpoint, an ending and so on) brings it back to running.
    ///
    /// The claim is checked once, so `work` may end the segment and go on, as in fail, then retry.
    ///
    /// # Errors
    ///
    /// Those of `work`, whose commands fail with [`Superseded`](crate::ErrorKind::Superseded) once
    /// the segment is over; [`InvalidInput`](crate::ErrorKind::InvalidInput) for a claim on another
    /// operation.
    pub fn with_claim<T>(
        &mut self,
        claim: &Claim<J>,
        work: impl FnOnce(&mut Self) -> Result<T, Error>,
    ) -> Result<T, Error> {
        self.through(claim, work)
    }
}

/// These take any machine, for generic callers. Only a standard job ever gives out a claim.
impl<J: Lifecycle, H> Operation<J, AnyState, H> {
    /// Whether the claim's segment is still going on.
    #[cfg(feature = "tracker")]
    pub(crate) fn is_held_by(&self, claim: &Claim<J>) -> bool {
        claim.hold().fence(&self.untyped) == Fence::Live
    }

    pub(crate) fn through<T>(
        &mut self,
        claim: &Claim<J>,
        work: impl FnOnce(&mut Self) -> Result<T, Error>,
    ) -> Result<T, Error> {
        if claim.id != self.id() {
            return Err(error!(
                InvalidInput,
                "the claim is on {:?}, not {:?}",
                claim.id,
                self.id()
            ));
        }
        let fence = claim.hold().fence(&self.untyped);
        let before = (fence != Fence::Live).then(|| self.untyped.clone());
        let outer = self.untyped.replace_fence(fence);
        let result = work(self);
        // A clone has no fence, so `work` could change a clone and assign it back. Undo that if the
        // claim is over.
        let was_replaced = self.untyped.replace_fence(outer) != fence;
        if let Some(before) = before.filter(|_| was_replaced) {
            self.untyped = before;
            return Err(superseded(self.engine()));
        }
        result
    }
}

impl<J> Clone for Claim<J> {
    fn clone(&self) -> Self {
        Self { id: self.id.clone(), actor: self.actor.clone(), ..*self }
    }
}

impl<J> PartialEq for Claim<J> {
    fn eq(&self, other: &Self) -> bool {
        (&self.id, self.segment, self.name_offset) == (&other.id, other.segment, other.name_offset)
    }
}

impl<J> Eq for Claim<J> {}

impl<J> fmt::Debug for Claim<J> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut claim = f.debug_struct("Claim");
        claim
            .field("id", &self.id)
            .field("actor", &self.actor)
            .field("segment", &self.segment)
            .finish()
    }
}

/// The tuple (kind, id, actor, segment, attempt), and with `recurring_ids` a sixth number.
impl<J: Lifecycle> Serialize for Claim<J> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (id, actor, Segment { number, attempt }) = (&self.id, &self.actor, self.segment);
        if J::POLICY.recurring_ids {
            (J::KIND, id, actor, number, attempt, self.name_offset).serialize(serializer)
        } else {
            (J::KIND, id, actor, number, attempt).serialize(serializer)
        }
    }
}

impl<'de, J: Lifecycle> Deserialize<'de> for Claim<J> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let (kind, id, actor, number, attempt, name_offset): (String, _, _, _, _, _) =
            if J::POLICY.recurring_ids {
                Deserialize::deserialize(deserializer)?
            } else {
                let (kind, id, actor, number, attempt) = Deserialize::deserialize(deserializer)?;
                (kind, id, actor, number, attempt, 0)
            };
        if kind != J::KIND {
            return Err(de::Error::custom(format_args!(
                "the claim is on a {kind:?}, not a {:?}",
                J::KIND
            )));
        }
        Ok(Self { id, actor, segment: Segment { number, attempt }, name_offset, job: PhantomData })
    }
}
