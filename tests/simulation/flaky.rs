//! A host's connection to the store, which lets other hosts in around each call, and sometimes fails.

use std::sync::{
    Arc, Mutex,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use lifecycle_core::{
    BoxError, Digest, Error, StoreFault, Timestamp, block_on,
    store::{
        Backlog, Child, Commit, Committed, FullStore, Leased, Loaded, Outbox, Pending, Plan, Query,
        Sender, Settlement, Standing, Store, StoreFuture,
    },
};
use tokio::task::yield_now;

#[derive(Clone)]
pub struct Flaky {
    inner: Arc<dyn FullStore>,
    /// Decides which calls fail. With none, all work.
    faults: Option<Arc<Mutex<fastrand::Rng>>>,
    has_lost_race: Arc<AtomicBool>,
}

impl Flaky {
    pub fn new(inner: Arc<dyn FullStore>, faults: Option<fastrand::Rng>) -> Self {
        Self {
            inner,
            faults: faults.map(|rng| Arc::new(rng.into())),
            has_lost_race: Arc::default(),
        }
    }

    /// Whether its last call lost a race, so that the host may be backing off in real time.
    pub fn has_lost_race(&self) -> bool {
        self.has_lost_race.load(Relaxed)
    }

    fn may_fail(&self, error: fn(StoreFault, BoxError) -> Error) -> Result<(), Error> {
        match self.faults.as_ref().is_some_and(|rng| rng.lock().unwrap().u8(..40) == 0) {
            true => Err(error(StoreFault::Disconnected, "the line went dead".into())),
            false => Ok(()),
        }
    }

    /// It blocks on the store, so that the store's own threads have no say in who goes next.
    async fn read<'a, T>(&self, call: impl FnOnce() -> StoreFuture<'a, T>) -> Result<T, Error> {
        self.has_lost_race.store(false, Relaxed);
        yield_now().await;
        self.may_fail(Error::store)?;
        let answer = block_on(call());
        yield_now().await;
        answer
    }

    async fn write<'a, T>(&self, call: impl FnOnce() -> StoreFuture<'a, T>) -> Result<T, Error> {
        let answer = self.read(call).await?;
        self.may_fail(Error::maybe_committed).map(|()| answer)
    }
}

macro_rules! pass_on {
    ($($how:ident $method:ident($($argument:ident: $type:ty),*) -> $answer:ty;)+) => {$(
        fn $method<'a>(&'a self, $($argument: $type),*) -> StoreFuture<'a, $answer> {
            Box::pin(self.$how(move || self.inner.$method($($argument),*)))
        }
    )+};
}

impl Store for Flaky {
    fn commit(&self, commits: Vec<Commit>) -> StoreFuture<'_, Vec<Committed>> {
        Box::pin(async {
            let answers = self.write(|| self.inner.commit(commits)).await?;
            self.has_lost_race.store(answers.contains(&Committed::Conflict), Relaxed);
            Ok(answers)
        })
    }

    fn commit_together(&self, commits: Vec<Commit>) -> StoreFuture<'_, Committed> {
        Box::pin(async {
            let answer = self.write(|| self.inner.commit_together(commits)).await?;
            self.has_lost_race.store(answer == Committed::Conflict, Relaxed);
            Ok(answer)
        })
    }

    fn keeps_outbox(&self) -> bool {
        true
    }

    fn keeps_blobs(&self) -> bool {
        self.inner.keeps_blobs()
    }

    pass_on! {
        read load(kind: &'a str, ids: &'a [&'a str]) -> Vec<Loaded>;
        read log(kind: &'a str, id: &'a str, after: u64, limit: usize) -> Vec<Vec<u8>>;
        read load_without_blobs(kind: &'a str, ids: &'a [&'a str]) -> Vec<Loaded>;
        read blobs(kind: &'a str, id: &'a str, keys: &'a [Digest]) -> Vec<Option<Arc<[u8]>>>;
        read count_children(kind: &'a str, parents: &'a [(&'a str, u64)], cap: u64)
            -> Vec<Vec<(Standing, u64)>>;
        read children(kind: &'a str, id: &'a str, after: Option<(&'a str, &'a str)>, limit: usize)
            -> Vec<Child>;
    }
}

impl Query for Flaky {
    pass_on! {
        read due(kind: &'a str, until: Timestamp, after: Option<(Timestamp, &'a str)>, limit: usize)
            -> Vec<(Timestamp, String)>;
        read count_by_state(kind: &'a str, plan: &'a Plan) -> Vec<(u8, u64)>;
        read search(
            kind: &'a str, plan: &'a Plan, limit: usize
        ) -> Vec<(Timestamp, String)>;
        read conflicts(kind: &'a str, limit: usize) -> Vec<(String, Vec<u8>)>;
        read backlog(kind: &'a str) -> Option<Backlog>;
    }
}

impl Outbox for Flaky {
    pass_on! {
        read pending(kind: &'a str, after: Option<(&'a str, u64)>, limit: usize) -> Vec<Pending>;
        write acknowledge(kind: &'a str, id: &'a str, number: u64) -> ();
        write lease(kind: &'a str, sender: &'a Sender, limit: usize) -> Option<Leased>;
        write settle(kind: &'a str, sender: &'a Sender, settlements: Vec<Settlement>) -> Vec<bool>;
    }
}
