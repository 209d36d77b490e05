//! The application's job types.

use std::time::Duration;

use lifecycle_core::{Effect, Lifecycle, Standard, States};
use serde::{Deserialize, Serialize};

pub const BATCH: &str = "batch";
/// The last of each has no parent.
pub const REFUNDS: [&str; 4] = ["refund-0", "refund-1", "refund-2", "refund-alone"];
pub const ORDERS: [&str; 2] = ["order-0", "order-alone"];

/// Whose yes does not count, when two people must approve.
pub const REQUESTER: &str = "requester";

pub const SILENCE: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Policy {
    AllSucceed,
    AllEnd,
    OneMayFail,
}

#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "batch", outbox, takeover, deadlines(silence = 60s, queued = 10m))]
pub struct Batch {
    pub policy: Policy,
    pub has_second_step: bool,
}

/// How a refund's worker asks for approval.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Asking {
    /// With no digest, so that only `edits()` keeps it from paying the wrong sum.
    Plainly,
    WithDigest,
    WithQuestions,
    /// With `Work::approval`, of two people, beside a question from `Work::ask`.
    OfTwoPeople,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Terms {
    pub cents: u64,
    pub asking: Asking,
}

impl Terms {
    pub fn effect(self) -> Effect<String> {
        match self.asking {
            Asking::Plainly => PAY,
            Asking::WithDigest | Asking::WithQuestions => PAY.needs_approval(),
            Asking::OfTwoPeople => PAY.needs_approvers(2),
        }
    }
}

pub const PAY: Effect<String> = Effect::new("pay");

#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "refund", outbox, output = String, edits = u64, checkpoint = u32)]
#[lifecycle(max_retries = 6, takeover, backoff(initial = 5s, max = 1m))]
#[lifecycle(deadlines(silence = 60s, running = 2m, queued = 10m, parked = 1h))]
pub struct OldRefund(pub Terms);

#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "refund", outbox, output = String, edits = u64, version = 2, migrate_from = OldRefund)]
#[lifecycle(checkpoint(ty = u64, version = 2, migrate_from = u32))]
#[lifecycle(max_retries = 6, takeover, backoff(initial = 5s, max = 1m))]
#[lifecycle(deadlines(silence = 60s, running = 2m, queued = 10m, parked = 1h))]
pub struct Refund {
    pub terms: Terms,
    /// Sometimes long enough to be stored apart.
    pub letter: String,
}

impl From<OldRefund> for Refund {
    fn from(old: OldRefund) -> Self {
        Self { terms: old.0, letter: String::new() }
    }
}

/// Either version of a refund.
pub trait AnyRefund: Standard<Output = String, Edits = u64, Checkpoint: From<u32>> {
    fn new(terms: Terms) -> Self;
    fn terms(&self) -> Terms;
}

impl AnyRefund for OldRefund {
    fn new(terms: Terms) -> Self {
        Self(terms)
    }
    fn terms(&self) -> Terms {
        self.0
    }
}

impl AnyRefund for Refund {
    fn new(terms: Terms) -> Self {
        let is_long = terms.cents.is_multiple_of(4);
        Self { terms, letter: "Sorry. ".repeat(if is_long { 5_000 } else { 1 }) }
    }
    fn terms(&self) -> Terms {
        self.terms
    }
}

#[derive(States, Debug, PartialEq)]
pub enum Payment {
    #[lifecycle(tag = 0, initial, to(Authorized, Expired, Voided), after(5m, to = Expired))]
    Pending,
    #[lifecycle(tag = 1, to(Captured, Expired, Voided), after(5m, to = Expired), overdue = 2m)]
    Authorized,
    #[lifecycle(tag = 2, to(Refunding, Closed), after(10m, to = Closed))]
    Captured,
    #[lifecycle(tag = 3, to(Closed), after(10m, to = Closed), data(ty = u64, latest))]
    Refunding,
    #[lifecycle(tag = 4, terminal, success)]
    Closed,
    #[lifecycle(tag = 5, terminal)]
    Expired,
    #[lifecycle(tag = 6, terminal, canceled)]
    Voided,
}

#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "order", outbox, states = Payment)]
pub struct Order;

pub const CAPTURE: Effect<String, Payment> = Effect::new("capture")
    .during::<payment::Authorized>()
    .then::<payment::Captured>()
    .takes_up_to(Duration::from_secs(30));
