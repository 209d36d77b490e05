//! A store that keeps another's blobs, and counts the bytes and the commits that pass.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

use lifecycle_core::{
    Digest, Timestamp,
    store::{Commit, Committed, FullStore, Loaded, Store, StoreFuture},
};

use crate::watched::yield_now;
use crate::wrapper::{Wrapper, impl_store};

pub struct Metered {
    inner: Arc<dyn FullStore>,
    server_time: Option<Timestamp>,
    bytes: AtomicUsize,
    commits: AtomicUsize,
    loads: AtomicUsize,
}

impl Metered {
    pub fn new(inner: Arc<dyn FullStore>) -> Self {
        Self { inner, server_time: None, bytes: 0.into(), commits: 0.into(), loads: 0.into() }
    }

    pub fn with_server_time(self, time: Timestamp) -> Self {
        Self { server_time: Some(time), ..self }
    }

    /// How many bytes have been read and written since the last call.
    pub fn take_bytes(&self) -> usize {
        self.bytes.swap(0, Relaxed)
    }

    /// How many commits have been tried since the last call.
    pub fn take_commits(&self) -> usize {
        self.commits.swap(0, Relaxed)
    }

    /// How many loads there have been since the last call.
    pub fn take_loads(&self) -> usize {
        self.loads.swap(0, Relaxed)
    }

    fn read<'a>(&'a self, load: StoreFuture<'a, Vec<Loaded>>) -> StoreFuture<'a, Vec<Loaded>> {
        self.loads.fetch_add(1, Relaxed);
        Box::pin(async move {
            let all = load.await?;
            for loaded in &all {
                if let Loaded::Found { head, values, .. } = loaded {
                    self.bytes.fetch_add(head.len() + values.len(), Relaxed);
                }
            }
            // Lets another writer read the same version, as a real network would.
            yield_now().await;
            Ok(all)
        })
    }
}

impl_store!(Metered);

impl Wrapper for Metered {
    fn inner(&self) -> &dyn FullStore {
        &self.inner
    }

    fn load<'a>(&'a self, kind: &'a str, ids: &'a [&'a str]) -> StoreFuture<'a, Vec<Loaded>> {
        self.read(self.inner.load(kind, ids))
    }

    fn commit(&self, commits: Vec<Commit>) -> StoreFuture<'_, Vec<Committed>> {
        self.commits.fetch_add(commits.len(), Relaxed);
        for write in commits.iter().filter_map(Commit::write) {
            let blobs: usize = write.added_blobs().iter().map(|(_, bytes)| bytes.len()).sum();
            let frames = write.head().len() + write.values().map_or(0, <[u8]>::len);
            self.bytes.fetch_add(frames + blobs, Relaxed);
        }
        self.inner.commit(commits)
    }

    fn blobs<'a>(
        &'a self,
        kind: &'a str,
        id: &'a str,
        keys: &'a [Digest],
    ) -> StoreFuture<'a, Vec<Option<Arc<[u8]>>>> {
        Box::pin(async move {
            let blobs = self.inner.blobs(kind, id, keys).await?;
            self.bytes.fetch_add(blobs.iter().flatten().map(|blob| blob.len()).sum(), Relaxed);
            Ok(blobs)
        })
    }

    fn server_time(&self) -> Option<Timestamp> {
        self.server_time
    }
}
