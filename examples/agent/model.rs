//! A stand-in for a language model. A real one costs money, and may answer differently each time.

use serde::{Deserialize, Serialize};

use super::job::Refund;

const SHIPPING_CENTS: u64 = 499;
pub const TOKENS_PER_CALL: u64 = 1_000;

/// What the model wants done next.
#[derive(Serialize, Deserialize)]
pub enum Turn {
    Research { topics: Vec<String> },
    Pay(Payment),
    Ask { question: String },
    Finish { summary: String },
}

#[derive(Serialize, Deserialize)]
pub struct Payment {
    pub order: String,
    pub cents: u64,
}

/// `transcript` has what came of each earlier turn.
pub fn next_turn(job: &Refund, transcript: &[String]) -> Turn {
    let order = job.order.clone();
    match transcript {
        [] => {
            Turn::Research { topics: vec![format!("the delivery of {order}"), "our policy".into()] }
        }
        [_] => Turn::Pay(Payment { order, cents: job.paid_cents.saturating_sub(SHIPPING_CENTS) }),
        [_, _] => Turn::Ask { question: "What shall we tell the customer?".into() },
        [.., receipt, message] => Turn::Finish { summary: format!("{receipt}: {message}") },
    }
}

pub fn look_into(topic: &str) -> String {
    format!("Nothing in {topic} rules a refund out.")
}
