//! The `orders` example's machine, for a job that announces all that it can.

pub use crate::example_order::*;

#[derive(lifecycle_core::Lifecycle, serde::Serialize, serde::Deserialize)]
#[lifecycle(kind = "order", states = Payment, outbox, announce_conflicts)]
pub struct Order {
    pub cents: u64,
}
