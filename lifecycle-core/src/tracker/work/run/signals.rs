//! What a worker's function and its supervisor tell each other.

use alloc::{
    collections::BTreeMap,
    string::{String, ToString},
};
use std::sync::{Mutex, MutexGuard, PoisonError};

use event_listener::Event;

use super::{
    call::Calls,
    is_loss_of_claim,
    stop::is_incurable,
    suspend::{Suspensions, Wait},
};
use crate::{
    Answer, Error, ErrorKind, Snapshot, Standard, StepSort, base::error::error,
    tracker::work::outage::is_outage,
};

/// Why the function is to be dropped, as soon as no effect is under way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::tracker) enum Abort {
    Superseded,
    /// The `running` deadline has passed.
    Overdue,
    /// The time to stop for a shutdown has run out.
    Shutdown,
}

/// The state that one run's function and supervisor share, and a way to wait for it to change.
#[derive(Default)]
pub(in crate::tracker) struct Signals {
    news: Mutex<News>,
    changed: Event,
    named_calls: Mutex<Calls>,
    call_ended: Event,
}

#[derive(Default)]
struct News {
    is_canceling: bool,
    is_shutting_down: bool,
    abort: Option<Abort>,
    effects_out: usize,
    /// Whether a shutdown can wait no longer for those.
    gives_up_on_effects: bool,
    /// How many of the function's calls have been answered.
    calls: u64,
    /// Whether a write has shown an effect as revoked.
    has_seen_revocation: bool,
    /// Whether two effects were ever out at once.
    have_effects_overlapped: bool,
    /// The last error that the function was given, if that was not the job's fault. It is kept here
    /// since the function may wrap it, or turn it into text, before passing it on.
    excuse: Option<Error>,
    /// Whether the function asked to run an effect that is in doubt, and was refused.
    was_refused_a_repeat: bool,
    /// Whether the function's last call, clean-ups aside, was an effect that was declined.
    was_declined: bool,
    /// The last error that the function was given and no retry can cure.
    incurable: Option<Error>,
    /// Kept here for the same reason as the excuse.
    suspensions: Suspensions,
    /// The noes that steps have been given: each step's name and answer, by the error's message.
    refusals: BTreeMap<String, (String, Answer)>,
    /// The first suspension that the function was given. Nothing new begins after it.
    suspension: Option<Error>,
    /// How many effects' own functions are being polled.
    acting: usize,
}

/// Marks an effect as under way. The supervisor does not drop the function while one exists.
pub(in crate::tracker) struct EffectOut<'a>(&'a Signals);

impl Drop for EffectOut<'_> {
    fn drop(&mut self) {
        self.0.announce(|news| news.effects_out -= 1);
    }
}

impl News {
    fn request_to_stop(&self) -> Option<Error> {
        if self.is_canceling {
            return Some(error!(CancelRequested, "a cancel was requested"));
        }
        self.is_shutting_down.then(|| error!(ShuttingDown, "the worker is shutting down"))
    }
}

impl Signals {
    fn news(&self) -> MutexGuard<'_, News> {
        self.news.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn announce(&self, change: impl FnOnce(&mut News)) {
        change(&mut self.news());
        self.changed.notify(usize::MAX);
    }

    async fn until<T>(&self, found: impl Fn(&News) -> Option<T>) -> T {
        loop {
            // Listening first, so that a change just after the look is not missed.
            let change = self.changed.listen();
            if let Some(found) = found(&self.news()) {
                return found;
            }
            change.await;
        }
    }

    pub(super) fn named_calls(&self) -> MutexGuard<'_, Calls> {
        self.named_calls.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn note_end_of_call(&self) {
        self.call_ended.notify(usize::MAX);
    }

    /// Waits until enough calls have failed or ended.
    pub(super) async fn after_calls(&self, is_enough: impl Fn() -> bool) {
        loop {
            let ended = self.call_ended.listen();
            if is_enough() {
                return;
            }
            ended.await;
        }
    }

    pub fn shut_down(&self) {
        self.announce(|news| news.is_shutting_down = true);
    }

    pub fn is_shutting_down(&self) -> bool {
        self.news().is_shutting_down
    }

    pub async fn shutting_down(&self) {
        self.until(|news| news.is_shutting_down.then_some(())).await;
    }

    /// Has the function dropped. If there are several reasons, the first is kept.
    pub fn abort(&self, abort: Abort) {
        self.announce(|news| news.abort = news.abort.or(Some(abort)));
    }

    /// Has the function dropped now, which leaves any effect that is out in doubt.
    #[cfg(feature = "tokio")]
    pub fn give_up(&self) {
        self.news().gives_up_on_effects = true;
        self.abort(Abort::Shutdown);
    }

    pub fn request_cancel(&self) {
        self.announce(|news| news.is_canceling = true);
    }

    pub fn calls(&self) -> u64 {
        self.news().calls
    }

    pub fn aborted(&self) -> Option<Abort> {
        self.news().abort
    }

    /// Waits until the function must be dropped, and may be.
    pub async fn time_to_drop(&self) -> Abort {
        self.until(|news| news.abort.filter(|_| news.effects_out == 0 || news.gives_up_on_effects))
            .await
    }

    pub fn request_to_stop(&self) -> Option<Error> {
        self.news().request_to_stop()
    }

    pub async fn next_request_to_stop(&self) -> Error {
        self.until(News::request_to_stop).await
    }

    /// Looks in the result of a write for a cancel request or the loss of the claim.
    pub fn learn<J: Standard>(&self, written: Result<&Snapshot<J>, &Error>) {
        if written.is_ok_and(|operation| operation.untyped().ledger().has_revoked()) {
            self.news().has_seen_revocation = true;
        }
        match written {
            Ok(operation) if operation.cancel_request().is_some() => self.request_cancel(),
            Err(error) if is_loss_of_claim(error) => self.abort(Abort::Superseded),
            _ => {}
        }
    }

    /// Lets an effect begin, unless the work is stopping. A clean-up is part of stopping.
    pub fn admit_effect(&self, cleans_up: bool) -> Result<EffectOut<'_>, Error> {
        let mut news = self.news();
        if news.abort.is_some() {
            return Err(error!(Superseded, "this worker's time with the job is over"));
        }
        if let Some(request) = news.request_to_stop().filter(|_| !cleans_up) {
            return Err(request);
        }
        // Not even a clean-up: the function has taken a wait for a failure.
        if let Some(suspension) = news.suspension.clone() {
            return Err(suspension);
        }
        news.have_effects_overlapped |= news.effects_out > 0;
        news.effects_out += 1;
        Ok(EffectOut(self))
    }

    pub async fn no_effect_out(&self) {
        self.until(|news| (news.effects_out == 0).then_some(())).await;
    }

    /// Polls an effect's own function, inside which no step can wait for that effect.
    pub fn acting<T>(&self, poll: impl FnOnce() -> T) -> T {
        self.news().acting += 1;
        let polled = poll();
        self.news().acting -= 1;
        polled
    }

    pub fn is_acting(&self) -> bool {
        self.news().acting > 0
    }

    /// Why a step may not begin its work, if it may not.
    pub fn refusal_of_step(&self) -> Option<Error> {
        let news = self.news();
        news.request_to_stop().or_else(|| news.suspension.clone())
    }

    pub(super) fn suspend(&self, name: &str, sort: StepSort, wait: Wait) -> Error {
        self.news().suspensions.add(name, sort, wait)
    }

    pub fn tell_of_suspension(&self, error: Error) -> Error {
        self.news().suspension.get_or_insert_with(|| error.clone());
        error
    }

    pub fn is_suspended(&self) -> bool {
        self.news().suspension.is_some()
    }

    pub(super) fn take_suspensions(&self) -> Suspensions {
        core::mem::take(&mut self.news().suspensions)
    }

    pub fn note_refusal(&self, step: &str, answer: Answer, message: String) {
        self.news().refusals.insert(message, (step.into(), answer));
    }

    /// The step and the answer, if the error that the function passed on quotes a no. A function
    /// may well go on after a no, so any other error is a failure of its own.
    pub fn refusal_in(&self, reason: &str) -> Option<(String, Answer)> {
        let news = self.news();
        news.refusals.iter().find(|(message, _)| reason.contains(*message)).map(|it| it.1.clone())
    }

    pub fn has_seen_revocation(&self) -> bool {
        self.news().has_seen_revocation
    }

    pub fn have_effects_overlapped(&self) -> bool {
        self.news().have_effects_overlapped
    }

    /// Passes a result on to the function, and remembers an error that is not the job's fault.
    ///
    /// The next result replaces that excuse, since the function has gone on. Only a request to stop
    /// is kept, because the function may make more calls to tidy up before it returns.
    pub fn tell<T>(&self, result: Result<T, Error>) -> Result<T, Error> {
        self.tell_of_call(false, result)
    }

    pub fn go_on_from_decline(&self) {
        self.news().was_declined = false;
    }

    /// Like [`tell`](Self::tell), for a call that may be tidying up after whatever came before it.
    pub fn tell_of_call<T>(&self, cleans_up: bool, result: Result<T, Error>) -> Result<T, Error> {
        use ErrorKind::{CancelRequested, Newer, ShuttingDown, TypeChanged};
        let is_request = |error: &Error| matches!(error.kind(), CancelRequested | ShuttingDown);
        let is_unreadable = |error: &Error| matches!(error.kind(), Newer | TypeChanged);
        let error = result.as_ref().err();
        let excuse = error.filter(|it| is_request(it) || is_unreadable(it) || is_outage(it));
        let mut news = self.news();
        news.calls += 1;
        if !cleans_up {
            news.was_declined = error.is_some_and(|it| it.kind() == ErrorKind::EffectDeclined);
        }
        news.incurable = error.filter(|it| is_incurable(it)).cloned().or(news.incurable.take());
        news.excuse = news.excuse.take().filter(is_request).or_else(|| excuse.cloned());
        result
    }

    pub fn excuse(&self) -> Option<Error> {
        self.news().excuse.clone()
    }

    /// Whether the error that the function passed on is one that no retry can cure, though it was
    /// turned into text.
    pub fn is_incurable(&self, reason: &str) -> bool {
        let news = self.news();
        news.was_declined
            || news.incurable.as_ref().is_some_and(|it| reason.contains(&it.to_string()))
    }

    /// Notes that an effect in doubt was refused another run. A next attempt would be refused too,
    /// so there must be no retry.
    pub fn refuse_repeat(&self) {
        self.news().was_refused_a_repeat = true;
    }

    pub fn was_refused_a_repeat(&self) -> bool {
        self.news().was_refused_a_repeat
    }
}
