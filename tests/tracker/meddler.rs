//! A store that counts the calls to another, fails them, and damages what they read.

use std::sync::{Arc, Mutex, MutexGuard};

use lifecycle_core::{
    Error, StoreFault,
    store::{Commit, Committed, FullStore, Loaded, Outbox, Sender, Settlement, Store, StoreFuture},
};

use crate::wrapper::{Wrapper, impl_store};

#[derive(Clone, Copy, Debug)]
pub enum Fault {
    /// Nothing is written, and the store says so.
    Refused,
    /// The connection drops before the write.
    DroppedBefore,
    /// The connection drops after the write.
    DroppedAfter,
}

impl Fault {
    pub const ALL: [Self; 3] = [Self::Refused, Self::DroppedBefore, Self::DroppedAfter];

    pub async fn strike<T>(
        fault: Option<Self>,
        write: impl Future<Output = Result<T, Error>>,
    ) -> Result<T, Error> {
        let dropped = || Err(Error::maybe_committed(StoreFault::Disconnected, "reset by peer"));
        match fault {
            None => write.await,
            Some(Self::Refused) => Err(Error::store(StoreFault::Full, "no space left")),
            Some(Self::DroppedBefore) => dropped(),
            Some(Self::DroppedAfter) => write.await.and_then(|_| dropped()),
        }
    }
}

#[derive(Clone)]
pub struct Meddler {
    inner: Arc<dyn FullStore>,
    plan: Arc<Mutex<Script>>,
}

#[derive(Default)]
struct Script {
    calls: Calls,
    faults: Option<Box<dyn Iterator<Item = Option<Fault>> + Send>>,
    damaged: Option<String>,
}

#[derive(Debug, Default, PartialEq)]
pub struct Calls {
    pub loads: u32,
    pub commits: u32,
}

impl Meddler {
    pub fn new(inner: Arc<dyn FullStore>) -> Self {
        Self { inner, plan: Arc::default() }
    }

    /// Takes the count of calls so far.
    pub fn calls(&self) -> Calls {
        std::mem::take(&mut self.plan().calls)
    }

    /// Says what befalls each of the next commits and settlements.
    pub fn fail(&self, faults: impl IntoIterator<Item = Option<Fault>, IntoIter: Send + 'static>) {
        self.plan().faults = Some(Box::new(faults.into_iter()));
    }

    /// Flips a bit in all that is read of this operation.
    pub fn damage(&self, id: &str) {
        self.plan().damaged = Some(id.into());
    }

    fn plan(&self) -> MutexGuard<'_, Script> {
        self.plan.lock().unwrap()
    }

    fn next_fault(&self) -> Option<Fault> {
        self.plan().faults.as_mut()?.next()?
    }

    fn read(&self, id: &str, bytes: &mut [u8]) {
        bytes[3] ^= u8::from(self.plan().damaged.as_deref() == Some(id));
    }
}

impl_store!(Meddler);

impl Wrapper for Meddler {
    fn inner(&self) -> &dyn FullStore {
        &self.inner
    }

    fn settle<'a>(
        &'a self,
        kind: &'a str,
        sender: &'a Sender,
        settlements: Vec<Settlement>,
    ) -> StoreFuture<'a, Vec<bool>> {
        let write = async move { self.inner.settle(kind, sender, settlements).await };
        Box::pin(Fault::strike(self.next_fault(), write))
    }

    fn load<'a>(&'a self, kind: &'a str, ids: &'a [&'a str]) -> StoreFuture<'a, Vec<Loaded>> {
        self.plan().calls.loads += 1;
        Box::pin(async move {
            let mut all = self.inner.load(kind, ids).await?;
            for (id, loaded) in ids.iter().zip(&mut all) {
                if let Loaded::Found { head, .. } = loaded {
                    self.read(id, head);
                }
            }
            Ok(all)
        })
    }

    fn commit(&self, commits: Vec<Commit>) -> StoreFuture<'_, Vec<Committed>> {
        self.plan().calls.commits += 1;
        Box::pin(Fault::strike(self.next_fault(), async { self.inner.commit(commits).await }))
    }

    fn log<'a>(
        &'a self,
        kind: &'a str,
        id: &'a str,
        after: u64,
        limit: usize,
    ) -> StoreFuture<'a, Vec<Vec<u8>>> {
        Box::pin(async move {
            let mut rows = self.inner.log(kind, id, after, limit).await?;
            rows.iter_mut().for_each(|row| self.read(id, row));
            Ok(rows)
        })
    }
}
