//! Puts the writes of a registry's workers that fall together into one call to the store.

use alloc::{string::String, sync::Arc, vec, vec::Vec};
use core::{convert::Infallible, future::pending, mem, time::Duration};
use std::{
    collections::HashSet,
    sync::{Mutex, PoisonError},
    time::Instant,
};

use event_listener::{Event, EventListener};
use futures_buffered::FuturesUnordered;
use futures_lite::{StreamExt, future::or};
use tokio::sync::{mpsc, oneshot};

use super::one_each;
use crate::{
    Error, ErrorKind, StoreFault,
    store::{Commit, Committed, Countdown, FullStore, Store, Timed},
    tracker::{beside::beside, timer, untyped::PAGE},
};

/// Jobs that have just begun together often write together, and are waited for this long.
const LINGER: Duration = Duration::from_millis(1);
const LINGER_PER_JOB: Duration = Duration::from_micros(20);
/// A write that takes longer no longer holds up the next, since it may never be answered.
const PATIENCE: Duration = Duration::from_millis(100);

type Answer = Result<Committed, Error>;

struct Request {
    commit: Commit,
    answer: oneshot::Sender<Answer>,
}

/// The writes that are expected, and until when.
#[derive(Default)]
struct Expected {
    count: usize,
    until: Option<Instant>,
}

/// The workers' way to the store.
#[derive(Clone)]
pub(in crate::tracker) struct SharedWrites {
    pub store: Timed<Arc<dyn FullStore>>,
    queue: mpsc::UnboundedSender<Request>,
    expected: Arc<Mutex<Expected>>,
    sent: Arc<Event>,
}

impl SharedWrites {
    /// The writes are made while the future is polled. Once it is dropped, each goes by itself.
    pub fn new(store: Arc<dyn FullStore>) -> (Self, impl Future<Output = Infallible> + Send) {
        let (queue, requests) = mpsc::unbounded_channel();
        let (expected, sent) = Default::default();
        let shared = Self { store: Timed::new(store), queue, expected, sent };
        (shared.clone(), async move { shared.serve(requests).await })
    }

    fn expected(&self) -> std::sync::MutexGuard<'_, Expected> {
        self.expected.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Says that this many jobs are beginning.
    pub fn expect(&self, jobs: usize) {
        let linger = LINGER + LINGER_PER_JOB * jobs.min(PAGE) as u32;
        *self.expected() = Expected { count: jobs, until: Some(Instant::now() + linger) };
    }

    /// Is ready once another group of writes has gone to the store.
    pub fn next_sending(&self) -> EventListener {
        self.sent.listen()
    }

    pub async fn commit(&self, commits: Vec<Commit>) -> Result<Vec<Committed>, Error> {
        let [commit] = match <[Commit; 1]>::try_from(commits) {
            Ok(one) => one,
            Err(several) => return self.store.commit(several).await,
        };
        let (answer, answered) = oneshot::channel();
        if let Err(unsent) = self.queue.send(Request { commit, answer }) {
            return self.store.commit(vec![unsent.0.commit]).await;
        }
        let stopped = |_| Error::maybe_committed(StoreFault::Other, "the registry has stopped");
        Ok(vec![answered.await.map_err(stopped)??])
    }

    async fn serve(&self, mut requests: mpsc::UnboundedReceiver<Request>) -> Infallible {
        let (mut writes, mut waiting) = (FuturesUnordered::new(), Vec::new());
        loop {
            beside(&mut writes, self.gather(&mut requests, &mut waiting)).await;
            writes.push(self.write(next_group(&mut waiting)));
            self.sent.notify(usize::MAX);
            or(async { _ = writes.next().await }, Countdown::new(PATIENCE)).await;
        }
    }

    /// Waits for one request, and then a moment for those that are expected.
    async fn gather(
        &self,
        requests: &mut mpsc::UnboundedReceiver<Request>,
        waiting: &mut Vec<Request>,
    ) {
        let mut counted = waiting.len();
        if waiting.is_empty() && requests.recv_many(waiting, usize::MAX).await == 0 {
            pending().await
        }
        let until = self.expected().until.unwrap_or_else(Instant::now);
        let all_in = async {
            loop {
                waiting.extend(core::iter::from_fn(|| requests.try_recv().ok()));
                let arrived = waiting.len() - mem::replace(&mut counted, waiting.len());
                let is_complete = {
                    let mut expected = self.expected();
                    expected.count = expected.count.saturating_sub(arrived);
                    expected.count == 0 || until <= Instant::now()
                };
                if is_complete || requests.recv_many(waiting, usize::MAX).await == 0 {
                    return;
                }
            }
        };
        or(all_in, async { timer::sleep(until.saturating_duration_since(Instant::now())).await })
            .await;
    }

    async fn write(&self, group: Vec<Request>) {
        let (commits, mut answers): (Vec<_>, Vec<_>) =
            group.into_iter().map(|it| (it.commit, it.answer)).unzip();
        if commits.is_empty() {
            return;
        }
        // Dropping a call that nobody waits for any more frees its connection.
        let unwanted = async {
            for answer in &mut answers {
                answer.closed().await;
            }
            Vec::new()
        };
        let results = or(self.commit_each(commits), unwanted).await;
        answers.into_iter().zip(results).for_each(|(answer, result)| drop(answer.send(result)));
    }

    async fn commit_each(&self, commits: Vec<Commit>) -> Vec<Answer> {
        let count = commits.len();
        let answers = self.store.commit(commits).await;
        match answers.and_then(|answers| one_each(answers, count, Error::maybe_committed)) {
            Ok(answers) => answers.into_iter().map(Ok).collect(),
            // The fault may be one commit's own. After a conflict each is tried again by itself.
            Err(error) if count > 1 && wrote_nothing_in_particular(&error) => {
                vec![Ok(Committed::Conflict); count]
            }
            Err(error) => vec![Err(error); count],
        }
    }
}

/// Whether nothing was written, for a reason that need not hold for every commit.
fn wrote_nothing_in_particular(error: &Error) -> bool {
    use StoreFault::{Disconnected, TimedOut};
    !matches!(
        error.kind(),
        ErrorKind::MaybeCommitted(_) | ErrorKind::Store(Disconnected | TimedOut)
    )
}

/// Takes up to a page of the requests that are still wanted. No two may be for one operation.
fn next_group(waiting: &mut Vec<Request>) -> Vec<Request> {
    let mut taken = HashSet::new();
    waiting.retain(|request| !request.answer.is_closed());
    let is_next = |Request { commit, .. }: &mut Request| {
        taken.len() < PAGE && taken.insert((commit.kind(), String::from(commit.id())))
    };
    waiting.extract_if(.., is_next).collect()
}
