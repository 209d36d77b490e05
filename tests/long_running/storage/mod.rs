//! What writes cost, and what many tasks and hosts do to each other.

pub mod hanging;
mod kinds;
pub mod large_values;
mod metered;
pub mod outbox;
mod registry;
pub mod repair;
mod rollback;
pub mod steps;
pub mod turns;
pub mod upkeep;

use lifecycle_core::{Claim, Lifecycle, Standard, Tracker, store::Store};
use serde::{Deserialize, Serialize};

use crate::jobs::SILENCE;

#[derive(Lifecycle, Serialize, Deserialize, Debug, PartialEq)]
#[lifecycle(kind = "report", output = String, checkpoint = String, deadlines(silence = SILENCE))]
struct Large(String);

/// 100 KB that differ with `letter`.
fn text(letter: char) -> String {
    letter.to_string().repeat(100_000)
}

async fn claimed<J: Standard>(tracker: &Tracker<J, impl Store>, id: &str, job: &J) -> Claim<J> {
    tracker.create(id, job, "api").await.unwrap();
    tracker.claim(id, "worker-1").await.unwrap().into_value().claimed().unwrap()
}
