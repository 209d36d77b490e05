//! The steps that wait for a person.

use alloc::{
    boxed::Box,
    format,
    string::{String, ToString},
};

use futures_lite::future::yield_now;
use serde::{Serialize, de::DeserializeOwned};

use super::{Work, suspend::Wait};
use crate::{
    Digest, Effect, EffectState, Error, Form, Pause, Resolution, Snapshot, Standard, StepSort,
    base::{
        error::{Printable, error},
        wire::Reader,
    },
    rules::{
        effects::{EffectCall, Terms},
        standard::Response,
    },
    store::Store,
    value::Datum,
};

/// What a step has been told so far.
enum Heard {
    Nothing,
    /// A yes, with the value that it came with.
    Yes(Option<Datum>),
}

impl<'t, J: Standard, S: Store> Work<'t, J, S> {
    /// Asks a person whether `effect` may run with `arguments`, and returns the arguments to run it
    /// with: those, or the [value](crate::Decision::value) that the person put in their place.
    ///
    /// The first call suspends the job. The question has the effect's name, and is asked again if
    /// the arguments change, or if the effect is declined or taken back. `prompt` is the text to
    /// show, or a [`Pause::approval`] that also sets a timeout or who must approve.
    ///
    /// ```
    /// use lifecycle_core::{Effect, MemoryStore, Stop, Work};
    /// # #[derive(lifecycle_core::Lifecycle, serde::Serialize, serde::Deserialize)]
    /// # #[lifecycle(kind = "refund")]
    /// # struct Refund { cents: u64 }
    /// # async fn pay(_: lifecycle_core::IdempotencyKey, _: u64) -> std::io::Result<()> { Ok(()) }
    ///
    /// const PAY: Effect<()> = Effect::new("pay").needs_approval();
    ///
    /// async fn refund(work: Work<'_, Refund, MemoryStore>) -> Result<(), Stop<Refund>> {
    ///     let cents = work.approval(&PAY, work.job().cents, "Refund this order?").await?;
    ///     Ok(work.effect(&PAY, &cents, async |key| Ok(pay(key, cents).await?)).await?)
    /// }
    /// ```
    ///
    /// # Errors
    ///
    /// - [`Suspended`](crate::ErrorKind::Suspended) until it is answered: pass it on.
    /// - [`Refused`](crate::ErrorKind::Refused) or [`Expired`](crate::ErrorKind::Expired), which
    ///   cancel the job if they are passed on.
    /// - [`EffectChanged`](crate::ErrorKind::EffectChanged) if the effect may have happened with
    ///   other arguments.
    /// - [`StepChanged`](crate::ErrorKind::StepChanged) if another sort of step has the name.
    pub fn approval<'w, R, A: Serialize + DeserializeOwned, P: Into<Pause>>(
        &'w self,
        effect: &Effect<R>,
        arguments: A,
        prompt: P,
    ) -> impl Future<Output = Result<A, Error>> + use<'w, 't, J, S, R, A, P> {
        // A borrowed constant does not outlive its statement, so the future could not be joined.
        let (name, terms, pause) = (String::from(effect.name()), effect.terms(), prompt.into());
        async move {
            self.call(None, false, Box::pin(self.await_approval(&name, terms, arguments, pause)))
                .await
        }
    }

    async fn await_approval<A: Serialize + DeserializeOwned>(
        &self,
        name: &str,
        terms: Terms,
        arguments: A,
        pause: Pause,
    ) -> Result<A, Error> {
        let (pause, proposed) =
            self.recall(|_| Ok((pause.for_step(terms.approvers)?, Digest::of(&arguments)?)))?;
        let (sort, terms) =
            (StepSort::Approval, Terms { approvers: pause.approvers_needed(), ..terms });

        if let Some(edits) = self.approval_of_failure(name)? {
            return Ok(edits.and_then(|value| value.decode().ok()).unwrap_or(arguments));
        }
        let mut misfit = None;
        let edits = match self.heard(name, sort, Some(proposed))? {
            Heard::Yes(Some(value)) => {
                let given = Digest::of(&value)?;
                let read = value.decode::<A>().map_err(|error| misfit = Some(error));
                read.ok().map(|edits| (edits, given))
            }
            _ => None,
        };
        let (arguments, given) = edits.unwrap_or((arguments, proposed));
        let call = EffectCall { name, arguments: self.recall(|_| Digest::of(&arguments))?, terms };
        if misfit.is_none() && self.is_cleared(call, given).await? {
            return Ok(arguments);
        }
        self.recall(|op| refuse_to_ask_in_vain(op, call))?;
        let pause = pause.after_misfit(misfit).asking(name, sort, proposed, Form::of::<A>());
        Err(self.suspend(name, sort, Wait::Person(pause)).await)
    }

    /// If the effect is about to repeat a failure, the value that it was approved with then. Nobody is
    /// asked about a call that will not be made.
    fn approval_of_failure(&self, name: &str) -> Result<Option<Option<Datum>>, Error> {
        let (kept, is_declined) = {
            let calls = self.signals.named_calls();
            let failure = calls.replay.next_of(name, calls.scope());
            (failure.map(|it| it.approval.clone()), calls.replay.has_decline(name))
        };
        self.recall(|op| {
            let response: Option<Response<'_>> = match &kept {
                Some(body) => body.as_deref().map(|it| Reader(it).read()).transpose()?,
                None if is_declined => op.standard().response(name, StepSort::Approval)?,
                None => None,
            };
            let yes = response.filter(|it| it.answer.resolution() == Resolution::Approved);
            yes.map(|it| it.value()).transpose()
        })
    }

    /// Asks a person for a value, and returns it. It approves nothing.
    ///
    /// The first call suspends the job. The question carries the [form](Form) of `T`, and a
    /// [value](crate::Decision::value) that does not fit is refused when it is given. If it fits
    /// and `T` still does not take it, the question is asked again. `prompt` is as for
    /// [`approval`](Self::approval).
    ///
    /// To have several questions open at once, await them all before passing on an error, or use
    /// `try_join!`. Those with different timeouts are asked one after the other.
    ///
    /// # Errors
    ///
    /// As [`approval`](Self::approval).
    pub async fn ask<T: DeserializeOwned>(
        &self,
        name: &str,
        prompt: impl Into<Pause>,
    ) -> Result<T, Error> {
        self.call(None, false, Box::pin(self.await_answer(name, prompt.into()))).await
    }

    async fn await_answer<T: DeserializeOwned>(
        &self,
        name: &str,
        prompt: Pause,
    ) -> Result<T, Error> {
        let (sort, pause) = (StepSort::Ask, self.recall(|_| prompt.for_step(1))?);
        let misfit = match self.heard(name, sort, None)? {
            Heard::Yes(Some(value)) => match value.decode() {
                Ok(answer) => return Ok(answer),
                Err(misfit) => Some(misfit),
            },
            _ => None,
        };
        let pause =
            pause.after_misfit(misfit).asking(name, sort, Digest::of(name)?, Form::of::<T>());
        Err(self.suspend(name, sort, Wait::Person(pause)).await)
    }

    /// What was said to this step, unless that was about other arguments. A no is an error.
    fn heard(&self, name: &str, sort: StepSort, proposed: Option<Digest>) -> Result<Heard, Error> {
        self.recall(|op| {
            let response = op.standard().response(name, sort)?;
            match response.filter(|it| proposed.is_none_or(|digest| digest == it.proposed)) {
                None => Ok(Heard::Nothing),
                Some(yes) if yes.answer.resolution() == Resolution::Approved => {
                    yes.value().map(Heard::Yes)
                }
                Some(no) => {
                    let error = refusal(name, &no);
                    self.signals.note_refusal(name, no.answer, error.to_string());
                    Err(error)
                }
            }
        })
    }

    /// Whether the call may go ahead. `given` is the digest of its arguments as the person gave them.
    async fn is_cleared(&self, call: EffectCall<'_>, given: Digest) -> Result<bool, Error> {
        let (has_happened, was_cleared) = self.recall(|op| {
            let (op, as_given) = (op.standard(), EffectCall { arguments: given, ..call });
            let state = op.ledger().get(call.name).map(|effect| effect.state());
            let is_cleared = op.is_cleared(call);
            let has_happened = is_cleared && state == Some(EffectState::Succeeded);
            Ok((has_happened, is_cleared || op.is_cleared(as_given)))
        })?;
        if has_happened {
            // A loop over stored steps would otherwise starve the heartbeats.
            yield_now().await;
        }
        if has_happened || !was_cleared {
            return Ok(has_happened);
        }
        // A decline in this very run may have used the approval up.
        self.update_steps(|op| {
            op.respell_approval(call.name, given, call.arguments);
            Ok(op.standard().is_cleared(call))
        })
        .await
    }
}

fn refusal(name: &str, response: &Response<'_>) -> Error {
    if response.answer.resolution() == Resolution::Expired {
        return error!(Expired, "nobody answered question {name:?} in time");
    }
    let comment = response.comment.map(|it| format!(": {}", Printable(it))).unwrap_or_default();
    error!(Refused, "question {name:?} was refused by {:?}{comment}", response.answer.actor())
}

/// No answer could let an effect run that may have happened with other arguments.
fn refuse_to_ask_in_vain<J: Standard>(op: &Snapshot<J>, call: EffectCall<'_>) -> Result<(), Error> {
    match op.standard().ledger().get(call.name) {
        Some(it) if it.state() != EffectState::Failed => {
            op.standard().ledger().recall(call, op.engine()).map(drop)
        }
        _ => Ok(()),
    }
}
