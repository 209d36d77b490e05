//! The steps that wait for nobody: a function's result, and a time.

use alloc::{boxed::Box, vec::Vec};
use core::time::Duration;

use serde::{Serialize, de::DeserializeOwned};

use super::{Work, replay::Name, suspend::Wait};
use crate::{
    BoxError, Error, Snapshot, Standard, Step, StepSort, Timestamp,
    base::{
        error::error,
        wire::{Reader, Wire},
    },
    store::Store,
};

impl<J: Standard, S: Store> Work<'_, J, S> {
    /// Runs `function` and stores its result under `name`. From then on, in any attempt, it returns
    /// that result and does not call `function`.
    ///
    /// A crash just before the result is stored runs it again, so use it for what is safe to repeat,
    /// such as a call to a model. For anything else, use [`effect`](Self::effect).
    ///
    /// If it fails and the job goes on to another step or effect, later runs get an error of the same
    /// kind and text at this point. A failure that is passed on is tried again by the retry.
    ///
    /// # Errors
    ///
    /// - [`Application`](crate::ErrorKind::Application) if `function` fails.
    ///   This library's own errors pass through as they are.
    /// - [`StepChanged`](crate::ErrorKind::StepChanged) if another sort of step has the name.
    /// - After a cancel request, a shutdown or a [suspension](crate::ErrorKind::Suspended), it fails
    ///   with that error in place of calling `function`.
    pub async fn step<R, Done>(
        &self,
        name: &str,
        function: impl FnOnce() -> Done,
    ) -> Result<R, Error>
    where
        R: Serialize + DeserializeOwned,
        Done: Future<Output = Result<R, BoxError>>,
    {
        self.call(Some(Name::Step(name)), false, Box::pin(self.run_step(name, function))).await
    }

    async fn run_step<R, Done>(
        &self,
        name: &str,
        function: impl FnOnce() -> Done,
    ) -> Result<R, Error>
    where
        R: Serialize + DeserializeOwned,
        Done: Future<Output = Result<R, BoxError>>,
    {
        if let Some(result) = self.recall(|op| result_of(op, name))? {
            return Ok(result);
        }
        if let Some(refusal) = self.signals.refusal_of_step() {
            return self.signals.tell(Err(refusal));
        }
        let result = function().await.map_err(|cause| match cause.downcast::<Error>() {
            Ok(ours) => *ours,
            Err(cause) => error!(Application, "step {name:?} failed").caused_by(cause),
        })?;
        let body = J::JOB.sibling().encode_in_any_codec(&result).or_else(|error| {
            let error = match !cfg!(feature = "json") && crate::value::needs_json::<R>() {
                true => error!(
                    Unencodable,
                    "only JSON can carry it; turn on lifecycle-core's `json` feature"
                ),
                false => error,
            };
            let subject = format_args!("cannot store the result of step {name:?}");
            self.signals.tell(Err(error.about(subject)))
        })?;
        let step = Step { name, sort: StepSort::Function, is_done: true, body: &body };
        let handled = {
            let calls = self.signals.named_calls();
            calls.replay.unstored(calls.scope())
        };
        let is_first = self.update_steps(|op| {
            op.standard_mut().remember_failures(&handled)?;
            // A result such as `()` cannot carry a decision.
            if size_of::<R>() > 0 {
                op.standard_mut().rest_on_failures();
            }
            let is_first = op.standard().step(name, step.sort)?.is_none();
            if is_first {
                op.record_step(step, self.claim().actor())?;
            }
            Ok(is_first)
        });
        let is_first = is_first.await?;
        self.signals.named_calls().replay.mark_stored(&handled);
        if is_first {
            return Ok(result);
        }
        // Two calls had one name at once. Both must return what a later attempt will get.
        Ok(self.recall(|op| result_of(op, name))?.unwrap_or(result))
    }

    /// Queues the job for `duration` from now, with no worker held and no retry spent. When the
    /// function runs again, this returns at once. [`expedite`](crate::Operation::expedite) ends the
    /// sleep early.
    ///
    /// # Errors
    ///
    /// [`Suspended`](crate::ErrorKind::Suspended) until the time has come: pass it on.
    /// [`StepChanged`](crate::ErrorKind::StepChanged) if another sort of step has the name.
    pub async fn sleep(&self, name: &str, duration: Duration) -> Result<(), Error> {
        self.call(None, false, Box::pin(self.await_time(name, duration))).await
    }

    async fn await_time(&self, name: &str, duration: Duration) -> Result<(), Error> {
        let (sort, now) = (StepSort::Sleep, self.tracker.now());
        let known = self.recall(|op| match op.standard().step(name, sort)? {
            Some(step) if step.is_done => Ok(Some(None)),
            Some(step) => Ok(Some(Some(Reader(step.body).read::<Timestamp>()?))),
            None => Ok(None),
        })?;
        let Some(until) = known.unwrap_or(Some(now + duration)) else { return Ok(()) };
        let is_done = until <= now;
        if is_done || known.is_none() {
            let mut body = Vec::new();
            until.put(&mut body);
            self.record_step(Step { name, sort, is_done, body: &body }).await?;
        }
        if is_done { Ok(()) } else { Err(self.suspend(name, sort, Wait::Time(until)).await) }
    }
}

fn result_of<J: Standard, R: Serialize + DeserializeOwned>(
    op: &Snapshot<J>,
    name: &str,
) -> Result<Option<R>, Error> {
    let stored = op.standard().step(name, StepSort::Function)?;
    let result = stored.map(|step| J::JOB.sibling().decode(step.body)).transpose();
    result.map_err(|error| error.about(format_args!("cannot read the result of step {name:?}")))
}
