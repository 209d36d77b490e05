//! The job type, alone in its file so that the `watchdog` example can share it.

use lifecycle_core::Lifecycle;
use serde::{Deserialize, Serialize};

/// A customer's request for money back. The output is the agent's last word, and the budget is in
/// the model's tokens.
#[derive(Debug, Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "refund", output = String, owner = "payments", budget = 10_000)]
// These are short so that nobody waits long for the example to recover from a crash.
#[lifecycle(backoff(initial = 10ms, max = 100ms), deadlines(silence = 1s, reconcile = 15m))]
pub struct Refund {
    pub order: String,
    pub paid_cents: u64,
}
