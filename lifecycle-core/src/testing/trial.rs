//! One run of a scenario.

use alloc::{
    boxed::Box,
    format,
    string::{String, ToString},
    sync::Arc,
};
use core::{
    fmt::Debug,
    future::poll_fn,
    panic::AssertUnwindSafe,
    pin::Pin,
    task::{Context, Poll},
};

use futures_lite::{FutureExt, future::or};

use super::{Failure, World, crashes::Crash};
use crate::{
    BoxError, Clock,
    base::timestamp::SIMULATED_TIME,
    store::tap::TAP,
    tracker::{SIMULATED_CLOCK, message_of},
};

pub(super) struct Trial {
    pub world: World,
    seed: u64,
    /// How this run differs from the others, to follow "the scenario failed".
    conditions: String,
}

impl Trial {
    pub fn new(seed: u64, conditions: String, crash: Option<Crash>) -> Self {
        Self { world: World::new(crash), seed, conditions }
    }

    pub async fn run<T>(
        &self,
        scenario: impl AsyncFnOnce(World) -> Result<T, BoxError>,
    ) -> Result<T, Failure> {
        let mut scenario = Box::pin(async {
            match AssertUnwindSafe(async { scenario(self.world.clone()).await })
                .catch_unwind()
                .await
            {
                Ok(ending) => ending.map_err(|error| error.to_string()),
                Err(panic) => Err(message_of(&*panic).into()),
            }
        });
        let ending = poll_fn(|context| self.poll_in_world(scenario.as_mut(), context));
        let time_out = async {
            let limit = self.world.time_is_up().await;
            Err(format!(
                "it has not come to rest after {limit:?} of real time: a function hangs, or work \
                 goes round for ever; if it is only slow, call `World::set_time_limit`"
            ))
        };
        let ending = or(ending, time_out).await;
        // The scenario may have taken a panic for a refusal that it expected.
        self.world.journal.check_no_panic().and(ending).map_err(|cause| self.failure(&cause))
    }

    /// Polls with the world's clock and tap in place. Other tasks may share this thread, so they are
    /// taken away again.
    fn poll_in_world<F: Future>(
        &self,
        scenario: Pin<&mut F>,
        context: &mut Context<'_>,
    ) -> Poll<F::Output> {
        let clock = self.world.clock();
        let outer = (
            TAP.replace(Some(self.world.journal.clone())),
            SIMULATED_CLOCK.replace(Some(Arc::new(clock.clone()))),
            SIMULATED_TIME.replace(Some(Box::new(move || clock.now()))),
        );
        let polled = scenario.poll(context);
        TAP.set(outer.0);
        SIMULATED_CLOCK.set(outer.1);
        SIMULATED_TIME.set(outer.2);
        polled
    }

    /// Requires this run's ending to be that of the first, which was made under `first_conditions`.
    pub fn compare<T: PartialEq + Debug>(
        &self,
        ending: &T,
        first: &T,
        first_conditions: &str,
    ) -> Result<(), Failure> {
        if ending == first {
            return Ok(());
        }
        Err(self.failure(&format!("it returned {ending:?}\nbut {first:?} {first_conditions}")))
    }

    pub fn writes(&self) -> u64 {
        self.world.journal.read().writes
    }

    pub fn commits(&self) -> u64 {
        self.world.journal.read().commits
    }

    /// The failure of a run that found what an earlier one had left behind.
    pub fn unlike_the_first(&self, sign: &str) -> Failure {
        self.failure(&format!(
            "{sign}, so the runs are not alike; make the store and the stand-ins inside the scenario"
        ))
    }

    pub fn failure(&self, cause: &str) -> Failure {
        let timeline = self.world.journal.read().timeline.to_string();
        Failure::new(self.seed, &self.conditions, cause, &timeline)
    }
}
