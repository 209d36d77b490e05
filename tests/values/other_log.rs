//! A store whose log is not the one that its head was written with.

use lifecycle_core::{
    MemoryStore,
    store::{Commit, Committed, Loaded, Store, StoreFuture},
};

/// Serves `rows` as every operation's log, like tables restored from two backups.
pub struct OtherLog {
    pub heads: MemoryStore,
    pub rows: Vec<Vec<u8>>,
}

impl Store for OtherLog {
    fn load<'a>(&'a self, kind: &'a str, ids: &'a [&'a str]) -> StoreFuture<'a, Vec<Loaded>> {
        self.heads.load(kind, ids)
    }

    fn commit(&self, commits: Vec<Commit>) -> StoreFuture<'_, Vec<Committed>> {
        self.heads.commit(commits)
    }

    fn log(&self, _: &str, _: &str, after: u64, limit: usize) -> StoreFuture<'_, Vec<Vec<u8>>> {
        let page = self.rows.iter().skip(after as usize).take(limit).cloned().collect();
        Box::pin(std::future::ready(Ok(page)))
    }
}
