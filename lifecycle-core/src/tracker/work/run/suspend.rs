//! What every sort of step shares: looking up its record, and suspending the job.

use alloc::{string::String, vec::Vec};
use std::sync::{MutexGuard, PoisonError};

use futures_lite::future::yield_now;

use super::{Work, ending::Ending};
use crate::{
    Error, Join, Pause, Snapshot, Standard, Step, StepSort, Timestamp, base::error::error,
    rules::standard::step_changed, store::Store,
};

/// What one step waits for.
pub(super) enum Wait {
    Person(Pause),
    Children(Join),
    Time(Timestamp),
}

/// The steps at which one run of a function has stopped.
#[derive(Default)]
pub(super) struct Suspensions(Vec<(String, StepSort, Wait)>);

impl Suspensions {
    /// Adds a step, unless it is there, and gives the error for it to pass on.
    pub fn add(&mut self, name: &str, sort: StepSort, wait: Wait) -> Error {
        match self.0.iter().find(|(known, ..)| known == name) {
            Some((_, known, _)) if *known != sort => return step_changed(name, *known, sort),
            Some(_) => {}
            None => self.0.push((name.into(), sort, wait)),
        }
        suspended_at(name)
    }

    /// How the segment ends, if the job is suspended. An operation waits for one thing at a time.
    /// People come first, since children work and time passes meanwhile.
    pub fn into_ending(self) -> Option<Ending> {
        let (mut pause, mut join, mut times) = (None::<Pause>, None, Vec::new());
        for (name, _, wait) in self.0 {
            match wait {
                Wait::Person(asked) => match &mut pause {
                    Some(pause) => pause.share_with(asked),
                    None => pause = Some(asked),
                },
                Wait::Children(terms) => join = join.or(Some(terms)),
                Wait::Time(until) => times.push((until, name)),
            }
        }
        let sleep = || times.into_iter().min().map(|(until, step)| Ending::Sleep { until, step });
        pause.map(Ending::Pause).or(join.map(Ending::JoinAll)).or_else(sleep)
    }
}

fn suspended_at(name: &str) -> Error {
    error!(Suspended, "the job waits at step {name:?}; pass this error on")
}

impl<J: Standard, S: Store> Work<'_, J, S> {
    /// Reads the operation as of its last step. Only this worker changes the steps while it has the
    /// claim, so the store need not be asked.
    pub(super) fn recall<T>(
        &self,
        read: impl FnOnce(&Snapshot<J>) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let found = read(self.after_steps().as_ref().unwrap_or(self.operation()));
        // A success must not make the signals forget what went wrong before it.
        found.or_else(|error| self.signals.tell(Err(error)))
    }

    /// Like [`update`](Self::update), for a change that [`recall`](Self::recall) must see.
    pub(super) async fn update_steps<T>(
        &self,
        mut change: impl FnMut(&mut Snapshot<J>) -> Result<T, Error>,
    ) -> Result<T, Error> {
        // Not all that a step writes is a command, which would check the claim by itself.
        let change = |op: &mut Snapshot<J>| {
            op.standard_mut().refuse_closed_claim()?;
            change(op)
        };
        let (value, operation) = self.update(change).await?.into_parts();
        let mut latest = self.after_steps();
        // Steps that run side by side may come back in any order.
        if latest.as_ref().is_none_or(|known| known.version() < operation.version()) {
            *latest = Some(operation);
        }
        Ok(value)
    }

    pub(super) async fn record_step(&self, step: Step<'_>) -> Result<(), Error> {
        self.update_steps(|op| op.record_step(step, self.claim().actor())).await
    }

    /// Has the job wait, whatever its function goes on to return, and gives the error to pass on.
    ///
    /// `try_join!` drops every branch at the first error. So the others first get a turn to reach
    /// their own steps, and an effect that is out is waited for.
    pub(super) async fn suspend(&self, name: &str, sort: StepSort, wait: Wait) -> Error {
        let (error, is_inside_effect) =
            (self.signals.suspend(name, sort, wait), self.signals.is_acting());
        // A step or an effect yields once before it begins.
        yield_now().await;
        yield_now().await;
        if !is_inside_effect {
            self.signals.no_effect_out().await;
        }
        self.signals.tell_of_suspension(error)
    }

    fn after_steps(&self) -> MutexGuard<'_, Option<Snapshot<J>>> {
        self.after_steps.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
