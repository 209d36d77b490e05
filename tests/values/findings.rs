//! What the fuzz targets have found, one test for each.

use lifecycle_core::{
    By, ErrorKind, Lifecycle, MemoryStore, Report, State, Timestamp, Tracker, block_on,
    store::Store,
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
