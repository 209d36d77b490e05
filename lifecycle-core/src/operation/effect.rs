//! Declaring effects.

use alloc::{borrow::Cow, format, string::String, vec::Vec};
use core::{fmt, marker::PhantomData, mem, time::Duration};

use serde::{Serialize, de::DeserializeOwned};

use super::{Lifecycle, Types, job::decode, own::encode_data, untyped::EffectAnswer};
use crate::{
    EffectOutcome, Error, Marker, OwnStates, Schema, State, States,
    base::error::error,
    machine::{StateSet, Tag},
    rules::{
        effects::{CALL_MARK, Terms, check_result, lost_result, typed_result, undo_name},
        own::Sequel,
    },
};

type EncodeData<R> = fn(&R) -> Result<Option<Vec<u8>>, Error>;

/// An external action that must not happen twice, such as a refund. `R` is its result, and `S` the
/// job's state enum.
///
/// Its name identifies it within one operation, in every attempt.
///
/// ```
/// use lifecycle_core::Effect;
///
/// const REFUND: Effect<String> = Effect::new("refund").needs_approval();
/// assert_eq!(REFUND.call(3).name(), "refund#3");
/// ```
///
/// On an own machine, say which state it begins [`during`](Self::during).
#[must_use]
pub struct Effect<R, S = State> {
    name: Cow<'static, str>,
    terms: Terms,
    schema: Option<Schema<R>>,
    /// Makes its result the data of the state that it leads to.
    as_data: Option<EncodeData<R>>,
    states: Types<S>,
}

impl<R> Effect<R> {
    /// An effect with a fixed name.
    pub const fn new(name: &'static str) -> Self {
        Self::plain(Cow::Borrowed(name))
    }

    /// An effect with a name that is made at run time. For many calls of one effect, use
    /// [`call`](Self::call).
    pub fn named(name: impl Into<String>) -> Self {
        Self::plain(Cow::Owned(name.into()))
    }

    const fn plain(name: Cow<'static, str>) -> Self {
        let terms = Terms {
            needs_approval: false,
            approvers: 1,
            cleans_up: false,
            needs_undo: false,
            is_point_of_no_return: false,
            is_undo: false,
            repeatable_for: None,
            during: StateSet::EMPTY,
            then: None,
            takes_up_to: Duration::from_secs(5 * 60),
        };
        Self { name, terms, schema: None, as_data: None, states: PhantomData }
    }

    /// Lets it run only after a pause with the [`Digest`](crate::Digest) of its arguments was
    /// approved. One approval serves one effect.
    pub const fn needs_approval(mut self) -> Self {
        self.terms.needs_approval = true;
        self
    }

    /// Like [`needs_approval`](Self::needs_approval), from at least this many
    /// [different people](crate::Pause::approvers). With 0 it never runs.
    pub const fn needs_approvers(mut self, count: u8) -> Self {
        self.terms.approvers = count;
        self.needs_approval()
    }

    /// Says that its success must be undone if the operation is canceled or fails for good. Give a
    /// registry the function that does it, with `undo`.
    ///
    /// Until then the undo is [owed](crate::Status::undos_owed), and the operation can be neither
    /// reopened nor purged.
    ///
    /// ```
    /// use lifecycle_core::{Effect, EffectOutcome, Lifecycle};
    /// # #[derive(Lifecycle, serde::Serialize, serde::Deserialize)]
    /// # #[lifecycle(kind = "booking")]
    /// # struct Booking;
    ///
    /// const CHARGE: Effect<String> = Effect::new("charge").needs_undo();
    ///
    /// let mut op = Booking.accept("booking-7", "api")?.start("worker-1")?.erase();
    /// let _key = op.begin_effect(&CHARGE, &2500, "worker-1")?;
    /// op.finish_effect(&CHARGE, &EffectOutcome::Succeeded("ch_1".into()), "worker-1")?;
    /// op.cancel("customer")?;
    /// assert_eq!(op.status(op.changed_at()).undos_owed(), ["charge"]);
    /// # Ok::<(), lifecycle_core::Error>(())
    /// ```
    pub const fn needs_undo(mut self) -> Self {
        self.terms.needs_undo = true;
        self
    }

    /// Says that once it has succeeded, the effects before it stand however the operation ends. A
    /// cancel that comes just too late to stop a shipment then refunds nothing.
    pub const fn point_of_no_return(mut self) -> Self {
        self.terms.is_point_of_no_return = true;
        self
    }

    /// The effect that [undoes](Self::needs_undo) this one, to probe it, reconcile it or run it by
    /// hand. Its name is `undo:` and this one's.
    ///
    /// It goes to the same system, so it has this one's [`takes_up_to`](Self::takes_up_to) and
    /// [`repeatable_for`](Self::repeatable_for). It can begin only while it is the next that is owed.
    pub fn undo(&self) -> Effect<()> {
        let mut undo = Effect::named(undo_name(&self.name)).takes_up_to(self.terms.takes_up_to);
        (undo.terms.is_undo, undo.terms.repeatable_for) = (true, self.terms.repeatable_for);
        undo
    }

    /// Marks it as tidying up, so that it may run after a cancel request or an ending.
    pub const fn clean_up(mut self) -> Self {
        self.terms.cleans_up = true;
        self
    }

    /// Makes it an effect of an own machine, which may begin only in state `M`. Until its outcome is
    /// known, no command or timeout moves the operation, and no other effect begins.
    ///
    /// ```
    /// use lifecycle_core::{Effect, States};
    ///
    /// #[derive(States)]
    /// enum Payment {
    ///     #[lifecycle(tag = 0, initial, to(Captured, Expired), after(7d, to = Expired))]
    ///     Authorized,
    ///     #[lifecycle(tag = 1, terminal, data = String)]
    ///     Captured,
    ///     #[lifecycle(tag = 2, terminal)]
    ///     Expired,
    /// }
    ///
    /// const CAPTURE: Effect<String, Payment> = Effect::new("capture")
    ///     .during::<payment::Authorized>()
    ///     .then_with_result::<payment::Captured>();
    /// ```
    pub const fn during<M: Marker<State: OwnStates>>(mut self) -> Effect<R, M::State> {
        // A `const fn` cannot move a field out of a value that has a destructor.
        let name = mem::replace(&mut self.name, Cow::Borrowed(""));
        let effect = Effect {
            name,
            terms: self.terms,
            schema: self.schema,
            as_data: None,
            states: PhantomData,
        };
        mem::forget(self);
        effect.or_during::<M>()
    }
}

impl<R, S: OwnStates> Effect<R, S> {
    /// Lets it begin in state `M` too.
    pub const fn or_during<M: Marker<State = S>>(mut self) -> Self {
        self.terms.during = self.terms.during.with(S::MACHINE, Tag(M::TAG));
        self
    }

    /// Moves the operation to state `M` in the same write that records the effect's success,
    /// whether the caller records it or it is reconciled. If a report has meanwhile moved the
    /// operation to a state that neither leads to `M` nor comes after it, a conflict is recorded
    /// instead.
    pub const fn then<M: Marker<State = S>>(mut self) -> Self {
        (self.terms.then, self.as_data) = (Some(Tag(M::TAG)), None);
        self
    }

    /// Like [`then`](Self::then), with its result as the state's data. If the state's data is
    /// declared `latest`, the result replaces it, unless a report has brought data since the effect
    /// began.
    pub const fn then_with_result<M: Marker<State = S, Data = R>>(mut self) -> Self {
        self.terms.then = Some(Tag(M::TAG));
        self.as_data = Some(encode_data::<M>);
        self
    }
}

impl<R, S> Effect<R, S> {
    /// Sets how long its request may take to land; five minutes by default. Until then nobody can
    /// find that it did not happen. On an own machine it is in doubt from then on.
    ///
    /// It counts from the intent, and the call is made within the first tenth of it or not at all.
    pub const fn takes_up_to(mut self, time: Duration) -> Self {
        self.terms.takes_up_to = time;
        self
    }

    /// Lets it run again while in doubt, for this long after its first try. Give no more than the
    /// time that the other system remembers an idempotency key.
    pub const fn repeatable_for(mut self, window: Duration) -> Self {
        self.terms.repeatable_for = Some(window);
        self
    }

    /// Gives its result a version, a migration or a codec. Otherwise the result is version 1, in
    /// the job's codec or, if only JSON can carry it, in that.
    pub const fn schema(mut self, schema: Schema<R>) -> Self {
        self.schema = Some(schema);
        self
    }

    /// One of many calls of this effect, such as that of one turn or one tool call. Each is an effect
    /// of its own, named `name#id`, and the probe and the undo that were given for this one serve all.
    pub fn call(&self, id: impl fmt::Display) -> Self {
        self.renamed(format!("{}{CALL_MARK}{id}", self.name))
    }

    pub(crate) fn renamed(&self, name: String) -> Self {
        Self { name: Cow::Owned(name), ..*self }
    }

    /// Its name.
    pub fn name(&self) -> &str {
        &self.name
    }

    pub(crate) fn terms(&self) -> Terms {
        self.terms
    }
}

impl<R: Serialize + DeserializeOwned, S: States> Effect<R, S> {
    fn schema_in<J: Lifecycle>(&self) -> Schema<R> {
        self.schema.unwrap_or(J::JOB.sibling())
    }

    #[cfg(feature = "tracker")]
    pub(crate) fn declaration(&self) -> crate::rules::effects::Declaration {
        let is_unit = size_of::<R>() == 0 && crate::value::Datum::Nothing.decode::<R>().is_ok();
        crate::rules::effects::Declaration {
            name: self.name().into(),
            takes_up_to: self.terms.takes_up_to,
            then: self.terms.then,
            is_data: self.as_data.is_some(),
            result: (!is_unit).then(crate::Form::in_brief::<R>),
        }
    }

    /// Refuses, before the call is made, a type of result that this build could never keep.
    pub(super) fn check_result_type(&self) -> Result<(), Error> {
        if cfg!(feature = "json") || !crate::value::needs_json::<R>() {
            return Ok(());
        }
        Err(error!(
            Unencodable,
            "the result of effect {:?} can be kept only as JSON; turn on lifecycle-core's `json` feature",
            self.name
        ))
    }

    pub(crate) fn decode<J: Lifecycle>(&self, bytes: &[u8]) -> Result<R, Error> {
        check_result(&self.name, bytes)?;
        if let Some(typed) = typed_result(bytes) {
            let name = &self.name;
            return typed.decode().map_err(|cause| {
                error!(
                    TypeChanged,
                    "the result that was typed for effect {name:?} does not fit: {cause}"
                )
            });
        }
        decode(&self.schema_in::<J>(), bytes, "effect's result")
    }

    /// It cannot fail: an effect has happened whether or not its result can be kept.
    pub(crate) fn encode_success<J: Lifecycle>(&self, result: &R) -> EffectAnswer {
        let encoded = self.schema_in::<J>().encode_in_any_codec(result);
        let encoded = encoded.unwrap_or_else(|error| lost_result(&error));
        let data = self.as_data.and_then(|encode| encode(result).ok().flatten());
        EffectAnswer {
            outcome: EffectOutcome::Succeeded(encoded),
            sequel: self.terms.then.map(|state| Sequel { state, data }),
            takes_up_to: self.terms.takes_up_to,
        }
    }

    pub(crate) fn encode<J: Lifecycle>(&self, outcome: &EffectOutcome<R>) -> EffectAnswer {
        let outcome = match outcome {
            EffectOutcome::Succeeded(result) => return self.encode_success::<J>(result),
            EffectOutcome::Failed => EffectOutcome::Failed,
            EffectOutcome::InDoubt => EffectOutcome::InDoubt,
            EffectOutcome::Declined => EffectOutcome::Declined,
        };
        EffectAnswer { outcome, sequel: None, takes_up_to: self.terms.takes_up_to }
    }
}

impl<R, S> Clone for Effect<R, S> {
    fn clone(&self) -> Self {
        Self { name: self.name.clone(), ..*self }
    }
}

impl<R, S> fmt::Debug for Effect<R, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Effect").field("name", &self.name).field("terms", &self.terms).finish()
    }
}
