//! A key-value database in a map.

use std::sync::{Arc, Mutex};

use lifecycle_core::{
    Digest, MemoryStore,
    store::{
        Commit, Committed, FullStore, KeyValue, KeyValueStore, Loaded, Store, StoreFuture, Swap,
    },
};

use crate::{
    fixtures::{AnyStore, ByOperation},
    wrapper::{Access, Wrapper, impl_store},
};

/// Clones share the cells.
#[derive(Clone, Default)]
pub struct Cells(pub Arc<Mutex<ByOperation>>);

impl Cells {
    pub fn holding(cells: ByOperation) -> Self {
        Self(Arc::new(cells.into()))
    }

    /// Its `KeyValueStore`, which panics at a call that only a full store serves.
    pub fn store(&self) -> AnyStore {
        Arc::new(Disguised {
            cells: KeyValueStore::new(self.clone()),
            settings: MemoryStore::new(),
        })
    }
}

impl KeyValue for Cells {
    fn get<'a>(&'a self, kind: &'a str, id: &'a str) -> StoreFuture<'a, Option<Vec<u8>>> {
        Box::pin(async { Ok(self.0.lock().unwrap().get(&(kind.into(), id.into())).cloned()) })
    }

    fn compare_and_set<'a>(&'a self, swap: Swap<'a>) -> StoreFuture<'a, Committed> {
        Box::pin(async move {
            let (mut cells, key) = (self.0.lock().unwrap(), (swap.kind().into(), swap.id().into()));
            if cells.get(&key).map(Vec::as_slice) != swap.expected_bytes() {
                return Ok(Committed::Conflict);
            }
            cells.insert(key, swap.bytes().into());
            Ok(Committed::Written)
        })
    }
}

struct Disguised {
    cells: KeyValueStore<Cells>,
    settings: MemoryStore,
}

impl_store!(Disguised);

impl Wrapper for Disguised {
    fn inner(&self) -> &dyn FullStore {
        &self.settings
    }

    fn around<'a, T: Send + 'a>(
        &'a self,
        _: Access,
        _: impl FnOnce() -> StoreFuture<'a, T> + Send + 'a,
    ) -> StoreFuture<'a, T> {
        panic!("a key-value store has no searches, families or outbox")
    }

    fn load<'a>(&'a self, kind: &'a str, ids: &'a [&'a str]) -> StoreFuture<'a, Vec<Loaded>> {
        self.cells.load(kind, ids)
    }

    fn blobs<'a>(
        &'a self,
        kind: &'a str,
        id: &'a str,
        keys: &'a [Digest],
    ) -> StoreFuture<'a, Vec<Option<Arc<[u8]>>>> {
        self.cells.blobs(kind, id, keys)
    }

    fn log<'a>(
        &'a self,
        kind: &'a str,
        id: &'a str,
        after: u64,
        limit: usize,
    ) -> StoreFuture<'a, Vec<Vec<u8>>> {
        self.cells.log(kind, id, after, limit)
    }

    fn commit(&self, commits: Vec<Commit>) -> StoreFuture<'_, Vec<Committed>> {
        self.cells.commit(commits)
    }
}
