//! Jobs, a store that can be taken down, and time that passes second by second.

use std::{
    future::{pending, poll_fn},
    mem,
    sync::{Arc, Mutex, MutexGuard},
    task::Poll,
    time::Duration,
};

use lifecycle_core::{
    Action, Clock, Effect, Error, Lifecycle, ManualClock, MemoryStore, Reply, Snapshot, Standard,
    State, Stop, StoreFault, Timestamp, Tracker, Work,
    store::{Commit, Committed, FullStore, Store, StoreFuture},
};
use serde::{Deserialize, Serialize};

use crate::wrapper::{Wrapper, impl_store};

pub const ID: &str = "job-1";
pub const PAY: Effect<u32> = Effect::new("pay");
/// A quarter of [`Job`]'s `silence`, in seconds.
pub const HEARTBEAT: u64 = 5;

#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "job", output = String, checkpoint = u32, error = u16, max_retries = 2)]
#[lifecycle(backoff(initial = 10s, max = 1h), deadlines(silence = 20s, running = 10m))]
pub struct Job;

/// Runs each of these `async fn`s as two tests. `tokio::spawn` also proves its future `Send`.
macro_rules! on_each_runtime {
    ($(async fn $name:ident() $body:block)+) => {$(
        mod $name {
            use super::*;

            async fn scenario() $body

            #[test]
            fn with_block_on() {
                lifecycle_core::block_on(scenario());
            }

            #[tokio::test(flavor = "multi_thread", worker_threads = 2)]
            async fn on_tokio() {
                tokio::spawn(scenario()).await.unwrap();
            }
        }
    )+};
}
pub(crate) use on_each_runtime;

pub struct Rig<J: Standard = Job> {
    pub jobs: Tracker<J, Flaky>,
    pub clock: ManualClock,
}

impl Rig {
    pub async fn new() -> Self {
        Self::with(Job).await
    }
}

impl<J: Standard> Rig<J> {
    pub async fn with(job: J) -> Self {
        let clock = ManualClock::new(Timestamp::from_unix_micros(1_800_000_000_000_000));
        let jobs = Tracker::new(Flaky::default()).with_clock(clock.clone());
        jobs.create(ID, &job, "api").await.unwrap();
        jobs.store().plan().commits = 0;
        Self { jobs, clock }
    }

    pub async fn run<'t, F>(&'t self, function: impl FnOnce(Work<'t, J, Flaky>) -> F) -> Reply
    where
        F: Future<Output = Result<J::Output, Stop<J>>>,
    {
        self.jobs.run(ID, "worker", function).await
    }

    /// Makes a delivery that must not reach the function.
    pub async fn deliver_in_vain(&self) -> Reply {
        let mut was_called = false;
        let reply = self.run(|_| {
            was_called = true;
            async { Err(Stop::release()) }
        });
        let reply = reply.await;
        assert!(!was_called);
        reply
    }

    pub async fn op(&self) -> Snapshot<J> {
        self.jobs.get(ID).await.unwrap()
    }

    /// Does what a sweep would, and gives the state afterwards.
    pub async fn sweep(&self) -> State {
        self.jobs.update(ID, |op| op.sweep("sweeper")).await.unwrap().operation().state()
    }

    pub async fn request_cancel(&self) {
        self.jobs.update(ID, |op| op.request_cancel("user")).await.unwrap();
    }

    /// The reasons of its failures so far.
    pub async fn failures(&self) -> Vec<String> {
        let op = self.jobs.get_with_history(ID).await.unwrap();
        let failures = op.history().filter(|it| {
            it.is_move() && (it.state() == State::Failed || it.action() == Action::Retry)
        });
        failures.filter_map(|it| it.text().map(str::to_owned)).collect()
    }

    /// A step of work that takes this long, and writes nothing.
    pub async fn pass(&self, seconds: u64) {
        for _ in 0..seconds {
            self.clock.advance(secs(1));
            yield_now().await;
            yield_now().await;
        }
    }

    /// A step that takes this long, and then never ends.
    pub async fn hang_after<T>(&self, seconds: u64) -> T {
        self.pass(seconds).await;
        pending().await
    }

    /// A signal that comes after this long.
    pub fn after(&self, seconds: u64) -> impl Future<Output = ()> + Send {
        self.clock.alarm(self.clock.now() + secs(seconds))
    }
}

pub const fn secs(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

#[track_caller]
pub fn assert_acknowledged(reply: &Reply, state: State) {
    assert_eq!((reply.state(), reply.redeliver_after()), (Some(state), None), "{reply:?}");
}

#[track_caller]
pub fn assert_redelivered(reply: &Reply, state: State, seconds: u64) {
    let expected = (Some(state), Some(secs(seconds)));
    assert_eq!((reply.state(), reply.redeliver_after()), expected, "{reply:?}");
}

async fn yield_now() {
    let mut has_yielded = false;
    poll_fn(|context| {
        context.waker().wake_by_ref();
        if mem::replace(&mut has_yielded, true) { Poll::Ready(()) } else { Poll::Pending }
    })
    .await;
}

/// A memory store that counts its commits, and fails them on request.
#[derive(Clone, Default)]
pub struct Flaky {
    inner: MemoryStore,
    plan: Arc<Mutex<Plan>>,
}

#[derive(Default)]
pub struct Plan {
    pub commits: u32,
    /// How many of the next commits are refused.
    pub refusals: u32,
    /// Whether the next commit is made, and its answer lost.
    pub loses_answer: bool,
    /// How far the server's clock is ahead of this host's.
    pub server_lead: Option<Duration>,
}

impl Flaky {
    pub fn plan(&self) -> MutexGuard<'_, Plan> {
        self.plan.lock().unwrap()
    }
}

impl_store!(Flaky);

impl Wrapper for Flaky {
    fn inner(&self) -> &dyn FullStore {
        &self.inner
    }

    fn commit(&self, commits: Vec<Commit>) -> StoreFuture<'_, Vec<Committed>> {
        let mut plan = self.plan();
        if plan.refusals > 0 {
            plan.refusals -= 1;
            return Box::pin(async { Err(Error::store(StoreFault::Disconnected, "refused")) });
        }
        plan.commits += 1;
        let loses_answer = mem::take(&mut plan.loses_answer);
        Box::pin(async move {
            let answers = self.inner.commit(commits).await?;
            if loses_answer {
                return Err(Error::maybe_committed(StoreFault::Disconnected, "reset by peer"));
            }
            Ok(answers)
        })
    }

    fn server_time(&self) -> Option<Timestamp> {
        self.plan().server_lead.map(|lead| Timestamp::now() + lead)
    }
}
