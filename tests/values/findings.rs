//! What the fuzz targets have found, one test for each.

use lifecycle_core::{
    By, ErrorKind, Lifecycle, MemoryStore, Timestamp, Tracker, block_on, store::Store,
};
use serde::{Deserialize, Serialize};

use crate::other_log::OtherLog;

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
