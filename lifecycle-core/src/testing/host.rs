//! The application under test, and the passing of time.

use alloc::{boxed::Box, format, rc::Rc, string::ToString, sync::Arc, vec::Vec};
use core::{fmt, pin::Pin, time::Duration};
use std::panic::resume_unwind;

use futures_lite::future::yield_now;

use super::journal::Journal;
use crate::{BoxError, Clock, Health, Registry, Timestamp, tracker::doubled};

const ACTOR: &str = "test-host";
/// Work that is still changing after this many passes at one time is taken to be going round.
const MOST_PASSES: u32 = 1_000;
/// Some failures, such as those of `on_swept`, are tried again at every pass. So after a failure there
/// is another pass, after a wait that doubles between these.
const AFTER_FAILURE: (Duration, Duration) = (Duration::from_secs(1), Duration::from_secs(60 * 60));
/// A message that has waited this long has nothing to deliver it.
const LONGEST_WAIT: Duration = Duration::from_secs(60 * 60);

type Starting<'a, App> = Pin<Box<dyn Future<Output = Result<(App, Registry), BoxError>> + 'a>>;

/// One process of the application, from [`World::start`](super::World::start). It does nothing until it
/// is called.
pub struct Host<'a, App> {
    journal: Arc<Journal>,
    start: Box<dyn Fn() -> Starting<'a, App> + 'a>,
    /// `None` between a crash and the next start.
    process: Option<(App, Registry)>,
}

impl<'a, App: 'a> Host<'a, App> {
    pub(super) async fn start(
        journal: Arc<Journal>,
        application: impl AsyncFn() -> Result<(App, Registry), BoxError> + 'a,
    ) -> Result<Self, BoxError> {
        let application = Rc::new(application);
        let start = Box::new(move || -> Starting<'a, App> {
            let application = application.clone();
            Box::pin(async move { application().await })
        });
        let mut host = Self { journal, start, process: None };
        host.start_process().await?;
        Ok(host)
    }

    /// What the application built beside its registry. No crash comes in a call that is made through
    /// this, so use it to read, and [`request`](Self::request) to write.
    ///
    /// Any use of a host that has failed to start again ends the run, with a [`Failure`](super::Failure).
    pub fn app(&self) -> &App {
        &self.process().0
    }

    /// Serves a request, such as a creation, a decision or a webhook. If the host crashes in it, or
    /// before the answer is out, the request is made again, as a client would. It starts no job:
    /// [`advance`](Self::advance) does.
    ///
    /// # Errors
    ///
    /// Those of `request`, and of starting the application again.
    pub async fn request<T>(
        &mut self,
        mut request: impl AsyncFnMut(&App) -> Result<T, BoxError>,
    ) -> Result<T, BoxError> {
        loop {
            let served = async {
                let answer = request(self.app()).await;
                self.journal.before_answer();
                answer
            };
            match self.take_turn(served).await? {
                Some(answer) => return answer,
                None => self.start_again().await?,
            }
        }
    }

    /// Moves the clock on by `duration`, and has the registry do all that falls due on the way, each
    /// thing at its time. With zero it does what is due now.
    ///
    /// What the registry would tell its `on_error` goes into the timeline.
    ///
    /// # Errors
    ///
    /// If one of the application's functions panics, if work keeps changing while no time passes, or
    /// if a tracker goes by another clock than the world's.
    pub async fn advance(&mut self, duration: Duration) -> Result<(), BoxError> {
        let (clock, mut failures) = (self.journal.clock.clone(), 0_u32);
        let end = clock.now() + duration;
        loop {
            let errors = self.journal.read().errors;
            self.come_to_rest().await?;
            if end <= clock.now() {
                return Ok(());
            }
            let has_failed = self.journal.read().errors > errors;
            let (shortest, longest) = AFTER_FAILURE;
            let retry = has_failed.then(|| clock.now() + doubled(shortest, failures, longest));
            failures = if has_failed { failures.saturating_add(1) } else { 0 };
            clock.set(self.next_due(retry.map_or(end, |time| time.min(end))).await?);
        }
    }

    /// Requires that nothing needs a person.
    ///
    /// # Errors
    ///
    /// The [health](crate::Tracker::health) of each job type that lists anything, such as an effect in
    /// doubt, an undo that is late or a conflict, or that has messages which could not be delivered
    /// or have waited for an hour. Also if a job type was written that no host's registry has.
    pub async fn check_health(&self) -> Result<(), BoxError> {
        if let Some(kind) = self.journal.unregistered_kind() {
            return Err(format!(
                "nothing sweeps {kind} or checks its health; give its tracker to `Registry::add`"
            )
            .into());
        }
        let reports = self.registry().health().await?;
        let bad = Vec::from_iter(reports.iter().filter(|it| !is_well(it)).map(ToString::to_string));
        if bad.is_empty() {
            return Ok(());
        }
        Err(format!("something needs a person, says the health of {}", bad.join("\n\n")).into())
    }

    fn process(&self) -> &(App, Registry) {
        // The scenario has ignored that error and cannot go on. The trial catches this, and fails.
        let end_run =
            || resume_unwind(Box::new("the host was used after it had failed to start again"));
        self.process.as_ref().unwrap_or_else(end_run)
    }

    fn registry(&self) -> &Registry {
        &self.process().1
    }

    async fn start_process(&mut self) -> Result<(), BoxError> {
        let (app, registry) = (self.start)().await?;
        registry.check_duties()?;
        self.journal.read().registered_kinds.extend(registry.kinds());
        self.process = Some((app, registry));
        Ok(())
    }

    async fn start_again(&mut self) -> Result<(), BoxError> {
        self.registry().leases().for_each(|lease| self.journal.expect_resend(lease));
        // The next may need a file, a lock or a port that this one holds.
        self.process = None;
        self.start_process().await
    }

    /// Runs a request or a pass. `None` if the host crashed in it.
    async fn take_turn<T>(&self, work: impl Future<Output = T>) -> Result<Option<T>, BoxError> {
        // On a store that never waits, the time limit would otherwise never be looked at.
        yield_now().await;
        let ended = self.journal.unless_crashed(work).await;
        self.journal.check_no_panic()?;
        Ok(ended)
    }

    /// Makes passes until one changes nothing.
    async fn come_to_rest(&mut self) -> Result<(), BoxError> {
        let journal = self.journal.clone();
        let progress = || (journal.clock.now(), journal.read().commits);
        for _ in 0..MOST_PASSES {
            let before = progress();
            if self.pass().await? && progress() == before {
                return Ok(());
            }
        }
        Err(format!(
            "it never comes to rest: {} is still changing after {MOST_PASSES} passes of the \
             registry; to wait, a job must `sleep` or use `Stop::retry_after`",
            journal.read().last_changed
        )
        .into())
    }

    /// Says whether the host lived through it.
    async fn pass(&mut self) -> Result<bool, BoxError> {
        if let Some(kind) = self.registry().kind_on_other_clock(self.journal.clock.now()) {
            return Err(format!(
                "the tracker of {kind} does not go by the world's clock; make it inside the \
                 scenario, and give it no other"
            )
            .into());
        }
        self.registry().end_purge_rests();
        let pass = self.registry().run_once(ACTOR, |error| self.journal.note_error(error));
        let has_lived = self.take_turn(pass).await?.is_some();
        if !has_lived {
            self.start_again().await?;
        }
        Ok(has_lived)
    }

    async fn next_due(&self, limit: Timestamp) -> Result<Timestamp, BoxError> {
        let next_purge = |(kind, retention)| self.journal.next_purge(kind, retention);
        let purges = self.registry().retentions().filter_map(next_purge);
        let limit = purges.chain(self.journal.next_resend()).fold(limit, Timestamp::min);
        Ok(self.registry().next_due(limit).await?)
    }
}

fn is_well(health: &Health<()>) -> bool {
    health.overdue_unknowns().is_empty()
        && health.missed_deadlines().is_empty()
        && health.effects_in_doubt().is_empty()
        && health.conflicts().is_empty()
        && health.future_dated().is_empty()
        && health.stranded().is_empty()
        && health.unreadable().is_empty()
        && health.outbox().is_none_or(|it| {
            it.failing() == 0 && it.set_aside() == 0 && it.oldest() < Some(LONGEST_WAIT)
        })
}

impl<App> fmt::Debug for Host<'_, App> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let registry = self.process.as_ref().map(|(_, registry)| registry);
        f.debug_struct("Host").field("registry", &registry).finish_non_exhaustive()
    }
}
