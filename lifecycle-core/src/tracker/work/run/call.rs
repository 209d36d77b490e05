//! What surrounds every named call: which others it is inside or beside, and how it fails.

use alloc::{
    boxed::Box,
    collections::BTreeMap,
    string::{String, ToString},
    vec::Vec,
};
use core::{
    future::poll_fn,
    pin::{Pin, pin},
    task::Waker,
    time::Duration,
};
use std::thread::{self, ThreadId};

use futures_lite::future::{or, yield_now};

use super::{
    Signals, Work,
    replay::{Name, Replay},
};
use crate::{
    Error, ErrorKind, Snapshot, Standard, StepSort, Written,
    base::{
        error::error,
        limits::{MAX_NAME, fit_text},
    },
    rules::standard::{FailedCall, Mishap},
    store::Store,
};

/// A call beside a failed one may never end, as when it needs a lock that the function holds.
const LONGEST_WAIT_FOR_OTHERS: Duration = Duration::from_secs(10 * 60);

/// The named calls of one run.
#[derive(Default)]
pub(super) struct Calls {
    /// Those in flight, in the order that they began.
    open: BTreeMap<u64, Open>,
    begun: u64,
    roll_calls: u64,
    pub replay: Replay,
}

struct Open {
    /// The place of the call that it is inside, or nothing.
    scope: String,
    /// Its scope again, if it has no name.
    place: String,
    /// Set while it is being polled, which is how a call inside it knows that it is.
    polled_on: Option<ThreadId>,
    /// `None` once it has failed.
    waker: Option<Waker>,
    /// The last roll call since which it has been polled.
    answered: u64,
}

impl Calls {
    /// The place of the innermost call that this thread is polling.
    pub fn scope(&self) -> &str {
        let here = Some(thread::current().id());
        self.open.values().rev().find(|it| it.polled_on == here).map_or("", |it| &it.place)
    }
}

/// A call in flight.
struct Call<'a> {
    signals: &'a Signals,
    number: u64,
    scope: String,
    place: String,
    has_returned: bool,
}

impl<'a> Call<'a> {
    fn begin(name: Option<Name<'_>>, signals: &'a Signals) -> Self {
        let mut calls = signals.named_calls();
        let (number, scope) = (calls.begun, String::from(calls.scope()));
        let place =
            name.map(|name| calls.replay.place_of(name, &scope)).unwrap_or_else(|| scope.clone());
        let open = Open {
            scope: scope.clone(),
            place: place.clone(),
            polled_on: None,
            waker: None,
            answered: 0,
        };
        calls.begun += 1;
        calls.open.insert(number, open);
        Self { signals, number, scope, place, has_returned: false }
    }

    fn change(&self, change: impl FnOnce(&mut Open)) {
        if let Some(open) = self.signals.named_calls().open.get_mut(&self.number) {
            change(open);
        }
    }

    async fn drive<F: Future>(&self, mut future: Pin<&mut F>) -> F::Output {
        poll_fn(|context| {
            let roll_call = self.signals.named_calls().roll_calls;
            self.change(|open| {
                (open.polled_on, open.answered) = (Some(thread::current().id()), roll_call);
                open.waker = Some(context.waker().clone());
            });
            let polled = future.as_mut().poll(context);
            self.change(|open| open.polled_on = None);
            polled
        })
        .await
    }

    /// Wakes the calls beside this one, to learn which are still being polled: those in a stream are
    /// not while the body of its loop runs. Gives the roll call's number, if there are any.
    fn call_the_roll(&self) -> Option<u64> {
        self.change(|open| open.waker = None);
        let (roll_call, wakers): (_, Vec<_>) = {
            let mut calls = self.signals.named_calls();
            calls.roll_calls += 1;
            let beside = calls.open.values().filter(|it| it.scope == self.scope);
            (calls.roll_calls, beside.filter_map(|it| it.waker.clone()).collect())
        };
        wakers.iter().for_each(Waker::wake_by_ref);
        self.signals.note_end_of_call();
        (!wakers.is_empty()).then_some(roll_call)
    }

    /// The calls beside it that are at work.
    fn others(&self, roll_call: u64) -> Vec<u64> {
        let calls = self.signals.named_calls();
        let beside = calls.open.iter().filter(|(_, it)| it.scope == self.scope);
        let at_work = beside.filter(|(_, it)| it.waker.is_some() && it.answered >= roll_call);
        at_work.map(|(number, _)| *number).collect()
    }

    /// Waits until no call beside it is at work.
    async fn be_alone(&self, roll_call: u64) {
        loop {
            // The others get a turn to answer, and those that have finished one to begin their next.
            yield_now().await;
            yield_now().await;
            let others = self.others(roll_call);
            if others.is_empty() {
                return;
            }
            let is_over = |number: &u64| {
                self.signals.named_calls().open.get(number).is_none_or(|it| it.waker.is_none())
            };
            self.signals.after_calls(|| others.iter().all(is_over)).await;
        }
    }
}

impl Drop for Call<'_> {
    fn drop(&mut self) {
        let mut calls = self.signals.named_calls();
        calls.open.remove(&self.number);
        if self.place != self.scope {
            calls.replay.leave(&self.place, self.has_returned);
        }
        drop(calls);
        self.signals.note_end_of_call();
    }
}

impl<J: Standard, S: Store> Work<'_, J, S> {
    /// Makes a named call with `body`, unless it failed in an earlier run and that was handled. One
    /// that only waits, for a time, a person or children, has no `name`.
    ///
    /// `body` is boxed since it is large, and would otherwise be part of the future of the whole job.
    pub(super) async fn call<T>(
        &self,
        name: Option<Name<'_>>,
        cleans_up: bool,
        body: Pin<Box<impl Future<Output = Result<T, Error>>>>,
    ) -> Result<T, Error> {
        let loaded = self.signals.named_calls().replay.load(self.operation().standard());
        loaded.or_else(|error| self.signals.tell(Err(error)))?;
        // `body` refuses an overlong name, which must not be copied first.
        let name = name.filter(|(Name::Step(text) | Name::Effect(text))| text.len() <= MAX_NAME);
        let mut call = Call::begin(name, &self.signals);
        let attempt = async {
            self.go_on(&call.scope, cleans_up).await?;
            let Some(name) = name else { return body.await };
            // A loop over stored results would otherwise starve the heartbeats.
            yield_now().await;
            let repeated = self.signals.named_calls().replay.repeat(&call.place);
            if let Some(error) = repeated {
                return self.signals.tell_of_call(cleans_up, Err(error));
            }
            let declined = match name {
                Name::Effect(name) => self.signals.named_calls().replay.take_decline(name),
                Name::Step(_) => None,
            };
            let result = match declined {
                Some(it) => {
                    self.signals.tell_of_call(cleans_up, Err(error!(EffectDeclined, "{it}")))
                }
                None => body.await,
            };
            result.inspect_err(|error| self.note_failure(name, &call.place, error))
        };
        let result = call.drive(pin!(attempt)).await;
        if result.is_err()
            && let Some(roll_call) = call.call_the_roll()
        {
            Box::pin(self.let_others_finish(&call, roll_call)).await;
        }
        call.has_returned = true;
        result
    }

    /// Stores the failures that the function leaves behind by making another call.
    async fn go_on(&self, scope: &str, cleans_up: bool) -> Result<(), Error> {
        if !cleans_up {
            self.signals.go_on_from_decline();
        }
        let failures = self.signals.named_calls().replay.unstored(scope);
        // After a suspension nothing begins, so nothing can rest on them.
        if failures.is_empty() || self.signals.is_suspended() {
            return Ok(());
        }
        let remember = |op: &mut Snapshot<J>| op.standard_mut().remember_failures(&failures);
        let written = Box::pin(self.claim().update(&self.tracker, remember)).await;
        self.signals.learn(written.as_ref().map(Written::operation));
        written.map(drop).or_else(|error| self.signals.tell(Err(error)))?;
        self.signals.named_calls().replay.mark_stored(&failures);
        Ok(())
    }

    fn note_failure(&self, name: Name<'_>, place: &str, error: &Error) {
        let effect = match (name, error.kind()) {
            (Name::Effect(name), ErrorKind::EffectFailed | ErrorKind::EffectDeclined) => Some(name),
            // A step's function may have wrapped an error that is no fault of its own.
            (Name::Step(_), _) if self.signals.excuse().is_none() => None,
            _ => return,
        };
        let Some(mishap) = Mishap::of(error.kind()) else { return };
        let approval = effect.and_then(|name| {
            let step = self.operation().standard().step(name, StepSort::Approval);
            step.ok().flatten().map(|step| step.body.to_vec())
        });
        let message = fit_text(error.to_string().into()).into_owned();
        let (place, effect) = (place.into(), effect.map(String::from));
        let failure = FailedCall { place, mishap, message, effect, approval };
        self.signals.named_calls().replay.meet(failure);
    }

    /// `try_join!` drops every branch at the first error, so that waits for the calls beside it.
    /// Those further out are safe until the call that it is inside fails too.
    async fn let_others_finish(&self, call: &Call<'_>, roll_call: u64) {
        let clock = self.tracker.untyped.job.clock();
        let time_is_up = async { clock.alarm(clock.now() + LONGEST_WAIT_FOR_OTHERS).await };
        or(call.be_alone(roll_call), time_is_up).await;
    }
}
