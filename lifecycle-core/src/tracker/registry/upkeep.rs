//! The loops that look after a registry's job types.

use alloc::{string::String, sync::Arc};
use core::time::Duration;

use futures_buffered::join_all;
use futures_lite::future::{or, yield_now, zip};

use super::{Failures, Member};
#[cfg(feature = "tokio")]
use super::{crew, threads::Threads};
use crate::{
    By, Error, ErrorKind,
    base::error::error,
    tracker::{
        commit::Saved,
        outbox::Shift,
        sweep::{Pace, SweepCursor},
        timer,
        work::run::Signals,
    },
};

/// The rest between two rounds of purging, which grows with what they have to keep.
const BETWEEN_PURGES: Duration = Duration::from_secs(60);
const REST_PER_KEPT: Duration = Duration::from_millis(50);

type OnError<'a> = &'a (dyn Fn(Error) + Sync);

/// One call that looks after a registry.
pub(super) struct Upkeep<'a> {
    by: By<'a>,
    /// The pause between passes; `None` for a single pass.
    interval: Option<Duration>,
    shutdown: Arc<Signals>,
    on_error: OnError<'a>,
}

impl<'a> Upkeep<'a> {
    pub fn new(by: By<'a>, interval: Option<Duration>, on_error: OnError<'a>) -> Self {
        Self { by, interval, shutdown: Arc::default(), on_error }
    }

    pub async fn run(&self, members: &[Member], stop: impl Future) {
        let stop = async {
            stop.await;
            self.shutdown.shut_down();
        };
        let duties = join_all(members.iter().map(|member| {
            let timely = zip(self.sweep(member), zip(self.recover_all(member), self.work(member)));
            let tidy = zip(self.repair(member), zip(self.retain(member), self.gauge(member)));
            zip(zip(tidy, timely), self.deliver(member))
        }));
        // `zip` polls `stop` first, and does so each time that a duty yields.
        zip(stop, duties).await;
    }

    /// Does each duty once, in the order in which one leads to the next.
    pub async fn run_once(&self, members: &[Member]) {
        for member in members {
            self.repair(member).await;
            self.sweep(member).await;
            self.recover_all(member).await;
        }
        // One type's job may wait for another's.
        join_all(members.iter().map(|member| self.work(member))).await;
        for member in members {
            self.undo_in_turn(member).await;
            self.deliver(member).await;
            self.retain(member).await;
            self.gauge(member).await;
        }
    }

    fn is_stopped(&self) -> bool {
        self.shutdown.is_shutting_down()
    }

    pub(super) async fn stopped(&self) {
        self.shutdown.shutting_down().await;
    }

    pub(super) fn actor(&self) -> String {
        self.by.actor().into()
    }

    /// Waits for the next pass, and says whether there is to be one.
    pub(super) async fn rest_at_least(&self, least: Duration) -> bool {
        let Some(interval) = self.interval else { return false };
        or(self.stopped(), timer::sleep(interval.max(least))).await;
        !self.is_stopped()
    }

    /// Waits within a pass, for no longer than between two.
    pub(super) async fn pause(&self, duration: Duration) {
        match self.interval.map(|it| it.min(duration)).filter(|it| !it.is_zero()) {
            Some(duration) => timer::sleep(duration).await,
            None => yield_now().await,
        }
    }

    /// A single pass on a test's clock uses no threads, so that it goes the same way each time.
    #[cfg(feature = "tokio")]
    pub(super) fn is_simulated(&self, member: &Member) -> bool {
        self.interval.is_none() && member.tracker.job.has_own_clock()
    }

    pub(super) fn report(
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

    #[cfg(feature = "tokio")]
    async fn work(&self, member: &Member) {
        let Some(worker) = &member.worker else { return };
        let concurrency = match &member.concurrency {
            Ok(concurrency) => *concurrency,
            Err(refusal) => return self.report(member, "work", [(None, refusal.clone())]),
        };
        let threads = || Threads::new().unless(self.is_simulated(member));
        let (troubles, mut told) = tokio::sync::mpsc::unbounded_channel();
        let crew = worker(crew::Shift {
            actor: self.actor(),
            concurrency,
            interval: self.interval,
            threads: threads(),
            shutdown: self.shutdown.clone(),
            troubles,
        });
        // On a thread of its own, its heartbeats go out even while a handler blocks this task.
        zip(threads().run(crew), async {
            while let Some(trouble) = told.recv().await {
                self.report(member, "work", [trouble]);
            }
        })
        .await;
    }

    #[cfg(not(feature = "tokio"))]
    async fn work(&self, _: &Member) {}

    async fn recover_all(&self, member: &Member) {
        self.report(member, "undo", member.idle_undos.iter().map(|error| (None, error.clone())));
        join_all(member.patrols.iter().map(|patrol| self.recover(member, patrol))).await;
    }

    async fn retain(&self, member: &Member) {
        let Some(retention) = member.retention else { return };
        let on_failure = |id, error| self.report(member, "purge", [(Some(id), error)]);
        loop {
            let now = member.tracker.now();
            if !member.purge_rest().as_ref().is_some_and(|rest| rest.contains(&now)) {
                let round = member.tracker.purge_final(now - retention, &on_failure);
                let stopped = async {
                    self.stopped().await;
                    Ok(0)
                };
                let round = or(stopped, round).await;
                let kept = round.map_err(|error| self.report(member, "purge", [(None, error)]));
                let rest = BETWEEN_PURGES.min(retention).max(REST_PER_KEPT * kept.unwrap_or(1));
                *member.purge_rest() = Some(now..now + rest);
            }
            if !self.rest_at_least(Duration::ZERO).await {
                return;
            }
        }
    }

    #[cfg(not(feature = "metrics"))]
    async fn gauge(&self, _: &Member) {}

    /// Keeps the gauges of open work up to date. Counting reads an index of all that is open, so it is
    /// done less often than a sweep may be.
    #[cfg(feature = "metrics")]
    async fn gauge(&self, member: &Member) {
        const MOST_OFTEN: Duration = Duration::from_secs(10);
        while member.has_gauges && !self.is_stopped() {
            let failure = member.tracker.gauge_open().await.err();
            self.report(member, "count the open", failure.map(|error| (None, error)));
            if !self.rest_at_least(MOST_OFTEN).await {
                return;
            }
        }
    }

    async fn repair(&self, member: &Member) {
        const DOING: &str = "repair the due time of";
        let on_failure = |id, error| self.report(member, DOING, [(Some(id), error)]);
        loop {
            if !member.rounds().is_resting(member.tracker.now()) {
                let mut rounds = core::mem::take(&mut *member.rounds());
                let is_stopped = || self.is_stopped();
                let pace = if self.interval.is_some() { Pace::Gentle } else { Pace::Full };
                let round =
                    member.tracker.repair(&mut rounds, pace, &is_stopped, &on_failure).await;
                *member.rounds() = rounds;
                self.report(member, DOING, round.err().map(|error| (None, error)));
            }
            if !self.rest_at_least(Duration::ZERO).await {
                return;
            }
        }
    }

    async fn sweep(&self, member: &Member) {
        let mut failures = Failures::default();
        loop {
            self.hand_on_again(member).await;
            let mut cursor = SweepCursor::default();
            while !self.is_stopped() && self.sweep_page(member, &mut cursor, &mut failures).await {
                // A store that never makes it wait would otherwise keep the stop from being seen.
                yield_now().await;
            }
            if !self.rest_at_least(failures.rest()).await {
                return;
            }
        }
    }

    /// Says whether there may be another page.
    async fn sweep_page(
        &self,
        member: &Member,
        cursor: &mut SweepCursor,
        failures: &mut Failures,
    ) -> bool {
        let page = member.tracker.sweep_page(cursor, usize::MAX, &self.by).await;
        failures.note(page.is_err());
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
            self.hand_on_by_id(member, id).await;
        }
    }

    pub(super) async fn hand_on_by_id(&self, member: &Member, id: String) {
        match member.tracker.get(&id).await {
            Ok(operation) => self.hand_on(member, Saved::unchanged(operation)).await,
            Err(error) if matches!(error.kind(), ErrorKind::Purged | ErrorKind::NotFound) => {
                member.not_handed_on().remove(&id);
            }
            Err(error) => self.report(member, "hand on the swept", [(Some(id), error)]),
        }
    }

    async fn deliver(&self, member: &Member) {
        let Some((delivery, send)) = &member.delivery else { return };
        let shift = Shift {
            interval: self.interval,
            is_stopped: &|| self.is_stopped(),
            on_failure: &|id, error| self.report(member, "deliver", [(Some(id), error)]),
        };
        let mut failures = Failures::default();
        loop {
            let delivered = member.tracker.deliver(*delivery, Some(shift), send).await;
            failures.note(delivered.is_err());
            match delivered {
                Ok(tally) => {
                    let failures = tally
                        .failures()
                        .iter()
                        .map(|(id, error)| (Some(id.clone()), error.clone()));
                    self.report(member, "deliver", failures);
                }
                Err(error) => self.report(member, "deliver", [(None, error)]),
            }
            if !self.rest_at_least(failures.rest()).await {
                return;
            }
        }
    }
}
