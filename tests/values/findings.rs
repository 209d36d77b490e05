//! What the fuzz targets have found, one test for each.

use std::sync::Arc;

use lifecycle_core::{
    By, Digest, ErrorKind, Lifecycle, MemoryStore, Report, State, Timestamp, Tracker, block_on,
    store::{FullStore, Loaded, Store, StoreFuture},
};
use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};

use crate::wrapper::{Wrapper, impl_store};
use crate::{
    other_log::OtherLog,
    support::{assert_error, sealed},
};

#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "job")]
struct Job;

#[test]
fn a_log_that_names_another_actor_than_its_head_is_corrupt() {
    let accepted_by = |actor| {
        let store = MemoryStore::new();
        let by = By::new(actor).at(Timestamp::MIN);
        block_on(Tracker::new(&store).create("job-1", &Job, by)).unwrap();
        store
    };
    let read = |head, log| {
        let rows = block_on(accepted_by(log).log("job", "job-1", 0, 10)).unwrap();
        let store = OtherLog { heads: accepted_by(head), rows };
        block_on(Tracker::<Job, _>::new(store).get_with_history("job-1"))
    };
    assert_eq!(read("api", "api").unwrap().actor(), "api");
    assert_eq!(read("api", "importer").unwrap_err().kind(), ErrorKind::Corrupt);
}

#[test]
fn dismissing_a_conflict_ends_though_the_log_repeats_an_entry() {
    let heads = MemoryStore::new();
    let mut op = Job.import("job-1", State::Completed, "api").unwrap();
    op.observe(Report::new(State::Failed, "provider")).unwrap();
    block_on(Tracker::new(&heads).insert(op)).unwrap();
    let mut rows = block_on(heads.log("job", "job-1", 0, 10)).unwrap();
    rows.push(rows[1].clone());

    let jobs = Tracker::<Job, _>::new(OtherLog { heads, rows });
    let refusal = block_on(jobs.dismiss_conflicts("job-1", 2, "seen", "on-call")).unwrap_err();
    assert_eq!(refusal.kind(), ErrorKind::Contended);
}

/// Serves one row, and one blob under any key.
struct OneRow(Loaded, Arc<[u8]>, MemoryStore);

impl_store!(OneRow);

impl Wrapper for OneRow {
    fn inner(&self) -> &dyn FullStore {
        &self.2
    }

    fn blobs(&self, _: &str, _: &str, keys: &[Digest]) -> StoreFuture<'_, Vec<Option<Arc<[u8]>>>> {
        Box::pin(std::future::ready(Ok(vec![Some(self.1.clone()); keys.len()])))
    }

    fn load(&self, _: &str, _: &[&str]) -> StoreFuture<'_, Vec<Loaded>> {
        Box::pin(std::future::ready(Ok(vec![self.0.clone()])))
    }
}

#[test]
fn a_head_that_takes_a_large_blob_for_its_pages_is_corrupt() {
    let store = MemoryStore::new();
    block_on(Tracker::new(&store).create("job-1", &Job, "api")).unwrap();
    let loaded = block_on(store.load("job", &["job-1"])).unwrap().pop();
    let Some(Loaded::Found { version, head, values }) = loaded else { panic!("{loaded:?}") };

    let blob = [0; 40_000];
    let key: [u8; 32] = Sha256::digest(blob).into();
    let effects = postcard::to_allocvec(&(43_u8, "", vec![key; 40], "")).unwrap();
    let paged = postcard::to_allocvec(&(31_u8, effects)).unwrap();
    let head = sealed(&[&head[..head.len() - 4], &paged].concat());

    let jobs = Tracker::<Job, _>::new(OneRow(
        Loaded::Found { version, head, values },
        blob.into(),
        MemoryStore::new(),
    ));
    assert_error(block_on(jobs.get("job-1")), ErrorKind::Corrupt, "wrong length");
}

#[test]
fn values_that_name_one_large_blob_in_every_slot_are_corrupt() {
    let store = MemoryStore::new();
    block_on(Tracker::new(&store).create("job-1", &Job, "api")).unwrap();
    let loaded = block_on(store.load("job", &["job-1"])).unwrap().pop();
    let Some(Loaded::Found { version, head, .. }) = loaded else { panic!("{loaded:?}") };

    let blob = [0; 40_000];
    let key: [u8; 32] = Sha256::digest(blob).into();
    let item = |slot: u64| postcard::to_allocvec(&(1_u8, slot, key)).unwrap();
    let list: Vec<u8> = (0..4000).flat_map(item).collect();
    let (version_1, values_frame, no_values, section) = (1_u8, 2_u8, 0_u8, 1_u8);
    let frame = (version_1, values_frame, no_values, section, list);
    let values = sealed(&postcard::to_allocvec(&frame).unwrap());

    let jobs = Tracker::<Job, _>::new(OneRow(
        Loaded::Found { version, head, values },
        blob.into(),
        MemoryStore::new(),
    ));
    assert_error(block_on(jobs.get("job-1")), ErrorKind::Corrupt, "past their limit");
}
