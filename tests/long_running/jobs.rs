//! The job types and the spans of time that the tests share.

use std::time::Duration;

use lifecycle_core::{Lifecycle, Outcome, Reason, Timestamp};
use serde::{Deserialize, Serialize};

pub const START: Timestamp = Timestamp::from_unix_micros(1_800_000_000_000_000);
pub const TICK: Duration = Duration::from_micros(1);
pub const SECOND: Duration = Duration::from_secs(1);
pub const MINUTE: Duration = Duration::from_secs(60);
pub const HOUR: Duration = Duration::from_secs(60 * 60);
pub const YEAR: Duration = Duration::from_secs(365 * 24 * 60 * 60);
pub const SILENCE: Duration = Duration::from_secs(30);

pub const APPLIED: Outcome = Outcome::Applied(Reason::Command);
pub const REPEATED: Outcome = Outcome::Duplicate(Reason::SameState);
pub const OVERTAKEN: Outcome = Outcome::Stale(Reason::Overtaken);
pub const CANCELED_INSTEAD: Outcome = Outcome::Applied(Reason::CancelRequested);

#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(
    kind = "payout",
    output = String,
    checkpoint = u32,
    edits = u64,
    owner = "payments",
    budget = 10,
    deadlines(silence = SILENCE, reconcile = 15m)
)]
pub struct Payout;

/// Every setting is left at its default.
#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "plain")]
pub struct Plain;

#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "urgent", deadlines(queued = 10m, parked = 1h, cancel = 1m))]
pub struct Urgent;

#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "render", checkpoint = u32, takeover, max_retries = 1, deadlines(silence = SILENCE))]
pub struct Render;
