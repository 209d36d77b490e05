//! The job types in `tests/fixtures/0.1.1`. Change them only as an upgrade step says.

use lifecycle_core::{Effect, Lifecycle, States};
use serde::{Deserialize, Serialize};

#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "render", output = String, checkpoint = u32, edits = u64, error = RenderError)]
#[lifecycle(max_retries = 5, backoff(initial = 1h, max = 1d), recurring_ids)]
#[lifecycle(deadlines(queued = 6h, silence = 9999d, running = 12h, total = 1d))]
pub struct Render {
    pub script: String,
}

#[derive(Serialize, Deserialize)]
pub enum RenderError {
    Busy,
    MissingAsset { name: String },
}

#[derive(Clone, Copy, Debug, PartialEq, States)]
#[lifecycle(strict, rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Payment {
    #[lifecycle(tag = 0, initial, to(Reminded, Authorized, Voided), after(1d, to = Reminded))]
    Pending,
    #[lifecycle(tag = 1, to(Authorized, Voided), overdue = 1h)]
    Reminded,
    #[lifecycle(tag = 2, to(Captured, Voided), retry(Pending), after(7d, to = Voided))]
    #[lifecycle(data = String)]
    Authorized,
    #[lifecycle(tag = 3, to(Closed), rename = "PAID", data(ty = u64, latest))]
    Captured,
    #[lifecycle(tag = 4, terminal, success)]
    Closed,
    #[lifecycle(tag = 5, terminal, canceled)]
    Voided,
}

#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "order", states = Payment, recurring_ids)]
pub struct Order {
    pub cents: u64,
}

/// The one job type that has an outbox.
#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "mail", outbox, announce_conflicts)]
pub struct Mail;

pub const BUY: Effect<String> = Effect::new("buy").needs_approval();
pub const UPLOAD: Effect<String> = Effect::new("upload");
pub const PUBLISH: Effect<String> = Effect::new("publish");
pub const CAPTURE: Effect<u64, Payment> =
    Effect::new("capture").during::<payment::Authorized>().then_with_result::<payment::Captured>();

pub fn frame(number: u32) -> Effect<String> {
    Effect::named(format!("frame-{number}"))
}
