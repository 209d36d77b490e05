//! One job type's workers in one process: claiming as much as there is room for, and running it.

mod claim;
mod places;
mod queue;

use alloc::{boxed::Box, string::String, sync::Arc};
use core::{future::pending, marker::PhantomData, num::NonZeroUsize, pin::Pin, time::Duration};

use futures_buffered::FuturesUnordered;
use futures_lite::{
    StreamExt,
    future::{or, yield_now},
};
use tokio::{
    sync::{mpsc, oneshot},
    task::coop::unconstrained,
};

use self::{
    claim::{Hold, Start},
    places::{Place, Places, Token},
    queue::Queue,
};
use super::threads::Threads;
use crate::{
    By, Error, Standard, Stop, Tracker, Work,
    store::{Countdown, FullStore},
    tracker::{
        beside::beside,
        commit::SharedWrites,
        panics::contained,
        work::{
            outage::unless_shut_down,
            run::{Ending, Signals, TrackerRef},
        },
    },
};

/// With the four seconds to write, it is within the 30 after which Kubernetes kills a container.
const TIME_FOR_EFFECTS: Duration = Duration::from_secs(20);

/// A job that hands itself back counts as claimed for this long, or it could go round without a pause.
const AFTER_RELEASE: Duration = Duration::from_millis(100);

/// What went wrong, and with which operation.
pub(super) type Trouble = (Option<String>, Error);

/// Works one job type for one call to the registry.
pub(super) type Worker =
    Box<dyn Fn(Shift) -> Pin<Box<dyn Future<Output = ()> + Send>> + Send + Sync>;

/// The terms of one call to the registry.
pub(super) struct Shift {
    pub actor: String,
    pub concurrency: NonZeroUsize,
    /// The pause between polls; `None` to work off only what is ready now.
    pub interval: Option<Duration>,
    pub threads: Threads,
    pub shutdown: Arc<Signals>,
    pub troubles: mpsc::UnboundedSender<Trouble>,
}

struct Crew<J: Standard, S, F> {
    shift: Shift,
    /// For claims, heartbeats and results.
    tracker: Tracker<J, Arc<dyn FullStore>>,
    /// The same, with the type of store that the function expects.
    for_work: Arc<Tracker<J, S>>,
    writes: SharedWrites,
    function: F,
}

pub(super) fn worker<J, S, F, Worked>(tracker: Tracker<J, S>, function: F) -> Worker
where
    J: Standard + Send + Sync + 'static,
    S: FullStore + Clone + 'static,
    F: FnOnce(Work<'static, J, S>) -> Worked + Clone + Send + Sync + 'static,
    Worked: Future<Output = Result<J::Output, Stop<J>>> + Send + 'static,
{
    Box::new(move |shift| {
        let store = tracker.store();
        let store = store.for_workers().unwrap_or_else(|| Arc::new(store.clone()));
        let (writes, writing) = SharedWrites::new(store.clone());
        let mut for_work = tracker.clone();
        let mut tracker = Tracker { untyped: tracker.untyped.on(store), job: PhantomData };
        for_work.untyped.shared = Some(writes.clone());
        tracker.untyped.shared = Some(writes.clone());
        let (for_work, function) = (Arc::new(for_work), function.clone());
        let crew = Crew { shift, tracker, for_work, writes, function };
        // A budget would split the answers to one write over many turns, and so the next claim too.
        Box::pin(unconstrained(or(async move { crew.run().await }, async {
            match writing.await {}
        })))
    })
}

impl<J, S, F, Worked> Crew<J, S, F>
where
    J: Standard + Send + Sync + 'static,
    S: FullStore + 'static,
    F: FnOnce(Work<'static, J, S>) -> Worked + Clone + Send + Sync + 'static,
    Worked: Future<Output = Result<J::Output, Stop<J>>> + Send + 'static,
{
    async fn run(&self) {
        let (mut jobs, mut queue) =
            (FuturesUnordered::new(), Queue::new(&self.tracker, &self.shift));
        let (places, shutdown) = (Places::new(&self.shift), &*self.shift.shutdown);
        loop {
            let is_open = or(
                async {
                    shutdown.shutting_down().await;
                    false
                },
                async {
                    beside(&mut jobs, places.vacancy()).await;
                    beside(&mut jobs, queue.wait()).await
                },
            );
            if !is_open.await {
                break;
            }
            let room = places.free();
            let starts = beside(&mut jobs, unless_shut_down(queue.claim(room), shutdown)).await;
            let starts = starts.unwrap_or_default();
            if !self.shift.threads.are_none() {
                self.writes.expect(starts.len());
            }
            starts.into_iter().for_each(|start| jobs.push(self.work(start, places.take())));
            // A store that never makes it wait would otherwise keep the whole task to this loop.
            beside(&mut jobs, yield_now()).await;
        }
        drop(queue);
        while jobs.next().await.is_some() {}
    }

    async fn work(&self, Start { id, hold, probation: _probation }: Start<J>, place: Place) {
        let Place { at_work, claimed: _claimed } = place;
        let on_trouble = |error| drop(self.shift.troubles.send((Some(id.clone()), error)));
        let signals = Arc::new(Signals::default());
        let relay = async {
            self.shift.shutdown.shutting_down().await;
            signals.shut_down();
            Countdown::new(TIME_FOR_EFFECTS).await;
            signals.give_up();
            pending().await
        };
        let work = contained(self.see_through(&id, hold, at_work, &signals, &on_trouble));
        if let Err(error) = or(relay, work).await.flatten() {
            on_trouble(error);
        }
    }

    async fn see_through(
        &self,
        id: &str,
        hold: Hold<J>,
        at_work: Token,
        signals: &Arc<Signals>,
        on_trouble: &(dyn Fn(Error) + Sync),
    ) -> Result<(), Error> {
        let (claimed, operation) = match hold {
            Hold::Claimed(claimed, operation) => (claimed, operation),
            Hold::Unsure(claims) => {
                let by = By::new(&self.shift.actor);
                let claimed = Box::pin(self.tracker.claim_to_run(id, &by, claims));
                unless_shut_down(claimed, signals).await.flatten()?
            }
        };
        let Some((claim, job)) = claimed else { return Ok(()) };
        let tracker = TrackerRef::Shared(self.for_work.clone());
        let work = Work::new(tracker, claim.clone(), operation, job, signals.clone());
        let (function, told) = (self.function.clone(), signals.clone());
        let function = Box::pin(async move { Ending::of(function(work).await, &told) });
        let (ended, has_ended) = oneshot::channel::<()>();
        let function = async {
            let _ended = ended;
            self.shift.threads.run(function).await
        };
        // Results are sent together, so their places are freed together, for one claim.
        let make_room = async {
            let _ = has_ended.await;
            self.writes.next_sending().await;
            drop(at_work);
            pending().await
        };
        let reply =
            or(self.tracker.see_through(&claim, signals, function, on_trouble), make_room).await;
        let is_ready_again = reply.redeliver_after() == Some(Duration::ZERO);
        if is_ready_again && self.shift.interval.is_some() && !signals.is_shutting_down() {
            Countdown::new(AFTER_RELEASE).await;
        }
        reply.error().cloned().map_or(Ok(()), Err)
    }
}
