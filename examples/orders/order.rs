//! An order's states, and what is done to its payment.

use lifecycle_core::{Effect, Lifecycle, States};
use serde::{Deserialize, Serialize};

#[derive(States, Clone, Copy, Debug, PartialEq)]
#[lifecycle(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Payment {
    #[lifecycle(tag = 0, initial, to(Authorized, Expired), after(30m, to = Expired))]
    Pending,
    /// The bank holds the money for a week.
    #[lifecycle(tag = 1, to(Captured, Expired), after(7d, to = Expired), overdue = 2d)]
    Authorized,
    /// It stays open for as long as the customer can dispute it.
    #[lifecycle(tag = 2, to(Refunded, Disputed, Closed), after(120d, to = Closed), rename = "PAID")]
    Captured,
    /// Its data is the total of cents refunded so far.
    #[lifecycle(tag = 3, to(Disputed, Closed), after(120d, to = Closed), data(ty = u64, latest))]
    Refunded,
    #[lifecycle(tag = 4, to(Closed, ChargedBack), overdue = 7d)]
    Disputed,
    #[lifecycle(tag = 5, terminal)]
    Closed,
    #[lifecycle(tag = 6, terminal)]
    ChargedBack,
    #[lifecycle(tag = 7, terminal)]
    Expired,
}

#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "order", states = Payment)]
pub struct Order {
    pub cents: u64,
}

/// Its result is the provider's receipt.
pub const CAPTURE: Effect<String, Payment> =
    Effect::new("capture").during::<payment::Authorized>().then::<payment::Captured>();

/// Each of the shop's refunds is an effect of its own. Its result is the total refunded so far.
pub fn refund(refund_id: &str) -> Effect<u64, Payment> {
    Effect::named(refund_id)
        .during::<payment::Captured>()
        .or_during::<payment::Refunded>()
        .then_with_result::<payment::Refunded>()
}
