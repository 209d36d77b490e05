//! The loops that repair and sweep a registry's job types and send their outboxes.

use alloc::string::String;
use core::{
    future::ready,
    sync::atomic::{AtomicBool, Ordering},
    time::Duration,
};

use event_listener::Event;
use futures_lite::{
    FutureExt,
    future::{or, yield_now, zip},
};

use super::Member;
use crate::{
    By, Error, ErrorKind,
    base::error::error,
    tracker::{commit::Saved, outbox::Shift, sweep::SweepCursor, timer},
};

type OnError<'a> = &'a (dyn Fn(Error) + Sync);

/// One call that looks after a registry.
pub(super) struct Upkeep<'a> {
    by: By<'a>,
    /// The pause between passes; `None` for a single pass.
    interval: Option<Duration>,
    is_stopped: AtomicBool,
    stopped: Event,
    on_error: OnError<'a>,
}

impl<'a> Upkeep<'a> {
    pub fn new(by: By<'a>, interval: Option<Duration>, on_error: OnError<'a>) -> Self {
        Self { by, interval, is_stopped: false.into(), stopped: Event::new(), on_error }
    }

    pub async fn run(&self, members: &[Member], stop: impl Future) {
        let stop = async {
            stop.await;
            self.is_stopped.store(true, Ordering::SeqCst);
            self.stopped.notify(usize::MAX);
        };
        let duties = members.iter().fold(ready(()).boxed(), |others, member| {
            let duties = zip(self.repair(member), zip(self.sweep(member), self.deliver(member)));
            #[cfg(feature = "metrics")]
            let duties = zip(duties, async {
                if member.has_gauges {
                    self.gauge(member).await;
                }
            });
            async { _ = zip(others, duties).await }.boxed()
        });
        // `zip` polls `stop` first, and does so each time that a duty yields.
        zip(stop, duties).await;
    }

    fn is_stopped(&self) -> bool {
        self.is_stopped.load(Ordering::SeqCst)
    }

    /// Waits for the next pass, and says whether there is to be one.
    async fn rest_at_least(&self, least: Duration) -> bool {
        let Some(interval) = self.interval else { return false };
        let stopped = self.stopped.listen();
        if !self.is_stopped() {
            or(stopped, timer::sleep(interval.max(least))).await;
        }
        !self.is_stopped()
    }

    fn report(
        &self,
        member: &Member,
        doing: &str,
        failures: impl IntoIterator<Item = (Option<String>, Error)>,
    ) {
        let kind = member.tracker.kind();
        for (id, error) in failures {
            (self.on_error)(match id {
                Some(id) => error.about(format_args!("cannot {doing} {kind} {id:?}")),
                None => error.about(format_args!("cannot {doing} {kind}")),
            });
        }
    }

    /// Keeps the gauges of open work up to date. Counting reads an index of all that is open, so it is
    /// done less often than a sweep may be.
    #[cfg(feature = "metrics")]
    pub async fn gauge(&self, member: &Member) {
        const MOST_OFTEN: Duration = Duration::from_secs(10);
        loop {
            let failure = member.tracker.gauge_open().await.err();
            self.report(member, "count the open", failure.map(|error| (None, error)));
            if !self.rest_at_least(MOST_OFTEN).await {
                return;
            }
        }
    }

    pub async fn repair(&self, member: &Member) {
        const DOING: &str = "repair the due time of";
        let on_failure = |id, error| self.report(member, DOING, [(Some(id), error)]);
        loop {
            if !member.rounds().is_resting(member.tracker.now()) {
                let mut rounds = core::mem::take(&mut *member.rounds());
                let is_stopped = || self.is_stopped();
                let round = member.tracker.repair(&mut rounds, &is_stopped, &on_failure).await;
                *member.rounds() = rounds;
                self.report(member, DOING, round.err().map(|error| (None, error)));
            }
            if !self.rest_at_least(Duration::ZERO).await {
                return;
            }
        }
    }

    pub async fn sweep(&self, member: &Member) {
        loop {
            self.hand_on_again(member).await;
            let mut cursor = SweepCursor::default();
            while !self.is_stopped() && self.sweep_page(member, &mut cursor).await {
                // A store that never makes it wait would otherwise keep the stop from being seen.
                yield_now().await;
            }
            if !self.rest_at_least(Duration::ZERO).await {
                return;
            }
        }
    }

    /// Says whether there may be another page.
    async fn sweep_page(&self, member: &Member, cursor: &mut SweepCursor) -> bool {
        let page = member.tracker.sweep_page(cursor, usize::MAX, &self.by).await;
        let Ok(Some(page)) = page.map_err(|error| self.report(member, "sweep", [(None, error)]))
        else {
            return false;
        };
        self.report(
            member,
            "sweep",
            page.failures.into_iter().map(|(id, error)| (Some(id), error)),
        );
        // No later sweep will return these, so note them before any await at which this future
        // could be dropped.
        let ids = page.written.iter().map(|saved| saved.operation.engine().id().into());
        member.not_handed_on().extend(ids.filter(|_| member.on_swept.is_some()));
        for saved in page.written {
            self.hand_on(member, saved).await;
        }
        true
    }

    /// Gives a swept operation to `on_swept`, and forgets its id once that succeeds.
    async fn hand_on(&self, member: &Member, saved: Saved) {
        let Some(on_swept) = &member.on_swept else { return };
        let id = String::from(saved.operation.engine().id());

        match on_swept(saved).await {
            Ok(()) => drop(member.not_handed_on().remove(&id)),
            Err(cause) => {
                let error = error!(Application, "its handler failed").caused_by(cause);
                self.report(member, "hand on the swept", [(Some(id), error)]);
            }
        }
    }

    /// Retries `on_swept` for the operations that it has failed on.
    async fn hand_on_again(&self, member: &Member) {
        let ids = member.not_handed_on().clone();
        for id in ids.into_iter().take_while(|_| !self.is_stopped()) {
            match member.tracker.get(&id).await {
                Ok(operation) => self.hand_on(member, Saved::unchanged(operation)).await,
                Err(error) if matches!(error.kind(), ErrorKind::Purged | ErrorKind::NotFound) => {
                    member.not_handed_on().remove(&id);
                }
                Err(error) => self.report(member, "hand on the swept", [(Some(id), error)]),
            }
        }
    }

    pub async fn deliver(&self, member: &Member) {
        let Some((delivery, send)) = &member.delivery else { return };
        let shift = Shift {
            interval: self.interval,
            is_stopped: &|| self.is_stopped(),
            on_failure: &|id, error| self.report(member, "deliver", [(Some(id), error)]),
        };
        loop {
            match member.tracker.deliver(*delivery, Some(shift), send).await {
                Ok(tally) => {
                    let failures = tally
                        .failures()
                        .iter()
                        .map(|(id, error)| (Some(id.clone()), error.clone()));
                    self.report(member, "deliver", failures);
                }
                Err(error) => self.report(member, "deliver", [(None, error)]),
            }
            if !self.rest_at_least(Duration::ZERO).await {
                return;
            }
        }
    }
}
