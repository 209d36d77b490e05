//! What the fuzz targets have found, one test for each.

use lifecycle_core::{
    By, ErrorKind, Lifecycle, MemoryStore, Timestamp, Tracker, block_on,
    store::{Commit, Committed, Loaded, Store, StoreFuture},
};
use serde::{Deserialize, Serialize};

#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "job")]
struct Job;

/// Takes heads from one store and logs from another, like tables restored from two backups.
struct Mismatched {
    heads: MemoryStore,
    logs: MemoryStore,
}

impl Store for Mismatched {
    fn load<'a>(&'a self, kind: &'a str, ids: &'a [&'a str]) -> StoreFuture<'a, Vec<Loaded>> {
        self.heads.load(kind, ids)
    }

    fn commit(&self, commits: Vec<Commit>) -> StoreFuture<'_, Vec<Committed>> {
        self.heads.commit(commits)
    }

    fn log<'a>(
        &'a self,
        kind: &'a str,
        id: &'a str,
        after: u64,
        limit: usize,
    ) -> StoreFuture<'a, Vec<Vec<u8>>> {
        self.logs.log(kind, id, after, limit)
    }
}

#[test]
fn a_log_that_names_another_actor_than_its_head_is_corrupt() {
    let accepted_by = |actor| {
        let store = MemoryStore::new();
        let by = By::new(actor).at(Timestamp::MIN);
        block_on(Tracker::new(&store).create("job-1", &Job, by)).unwrap();
        store
    };
    let read = |head, log| {
        let store = Mismatched { heads: accepted_by(head), logs: accepted_by(log) };
        block_on(Tracker::<Job, _>::new(store).get_with_history("job-1"))
    };
    assert_eq!(read("api", "api").unwrap().actor(), "api");
    assert_eq!(read("api", "importer").unwrap_err().kind(), ErrorKind::Corrupt);
}
