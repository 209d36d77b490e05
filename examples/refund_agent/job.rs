//! The job type, alone in its file so that the `watchdog` example can share it.

use lifecycle_core::Lifecycle;
use serde::{Deserialize, Serialize};

/// A customer's request for money back. The checkpoint is the amount that the agent settled on, in
/// cents, and the output is the provider's receipt.
#[derive(Debug, Lifecycle, Serialize, Deserialize)]
#[lifecycle(
    kind = "refund",
    output = String,
    checkpoint = u64,
    owner = "payments",
    backoff(initial = 10ms, max = 100ms),
    deadlines(silence = 30s, reconcile = 15m)
)]
pub struct Refund {
    pub order: String,
    pub paid_cents: u64,
}
