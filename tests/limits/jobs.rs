//! The job types that the limits are tried on.

use lifecycle_core::{By, Lifecycle, Operation, State, Timestamp};
use serde::{Deserialize, Serialize};

#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "job", outbox, output = String, edits = String, error = String)]
pub struct Job;

#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "job")]
pub struct Postcard<T>(pub T);

#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "job", codec = json)]
pub struct Json<T>(pub T);

pub fn operation_in(state: State) -> Operation<Job> {
    Job.import("job-1", state, By::new("api").at(Timestamp::MIN)).unwrap()
}
