//! A store whose log is not the one that its head was written with.

use lifecycle_core::{
    MemoryStore,
    store::{FullStore, StoreFuture},
};

use crate::wrapper::{Wrapper, impl_store};

/// Serves `rows` as every operation's log, like tables restored from two backups.
pub struct OtherLog {
    pub heads: MemoryStore,
    pub rows: Vec<Vec<u8>>,
}

impl_store!(OtherLog);

impl Wrapper for OtherLog {
    fn inner(&self) -> &dyn FullStore {
        &self.heads
    }

    fn log(&self, _: &str, _: &str, after: u64, limit: usize) -> StoreFuture<'_, Vec<Vec<u8>>> {
        let page = self.rows.iter().skip(after as usize).take(limit).cloned().collect();
        Box::pin(std::future::ready(Ok(page)))
    }
}
