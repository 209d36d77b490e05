//! Tests an application as it runs in production: through weeks of time, a crash at every write,
//! and webhooks in any order.
//!
//! A *scenario* is an async closure that makes a new store and new stand-ins for the outside world,
//! [starts](World::start) the application on them, and returns what came of it.
//!
//! | To run it | Call |
//! |---|---|
//! | once | [`run`] |
//! | with a crash before, and after, each write | [`crash_at_every_write`] |
//! | with its webhooks reordered and repeated | [`any_order`] |
//!
//! ```
//! use lifecycle_core::{Lifecycle, MemoryStore, Registry, State, Tracker, block_on, testing};
//! use std::time::Duration;
//!
//! #[derive(Lifecycle, serde::Serialize, serde::Deserialize)]
//! #[lifecycle(kind = "reminder")]
//! struct Reminder;
//!
//! const WEEK: Duration = Duration::from_secs(7 * 24 * 60 * 60);
//!
//! # #[cfg(feature = "tokio")] {
//! let ending = block_on(testing::crash_at_every_write(async |world| {
//!     let store = MemoryStore::new();
//!     let application = async || {
//!         let (reminders, mut registry) = (Tracker::new(store.clone()), Registry::new());
//!         registry.add(&reminders)?.work(async |work| Ok(work.sleep("wait", WEEK).await?));
//!         Ok((reminders, registry))
//!     };
//!     let mut host = world.start(application).await?;
//!     host.request(async |reminders| Ok(reminders.create("r-1", &Reminder, "api").await?)).await?;
//!     host.advance(2 * WEEK).await?;
//!     Ok(host.app().get("r-1").await?.state())
//! }))?;
//! assert_eq!(ending, State::Completed);
//! # }
//! # Ok::<(), testing::Failure>(())
//! ```
//!
//! The application needs no change, and may use any store. Inside a scenario, each new
//! [`Tracker`](crate::Tracker) and [`Timestamp::now`] go by the [world's clock](World::clock). That
//! does not reach into a task or a thread that the scenario spawns.
//!
//! A [`Failure`] shows what was written, and a seed. With that in the environment variable
//! `LIFECYCLE_SEED`, only the first run and the one that failed are made.

mod crashes;
mod failure;
mod host;
mod journal;
mod orders;
mod timeline;
mod trial;
mod world;

pub use self::{
    crashes::crash_at_every_write,
    failure::Failure,
    host::Host,
    orders::{Arrivals, any_order},
    world::World,
};
use crate::{BoxError, Timestamp};

/// The time at which every run begins: the start of 2050, so that real dates lie in its past.
pub const START: Timestamp = Timestamp::from_unix_micros(2_524_608_000_000_000);

/// Runs `scenario` once, and gives what it returned.
///
/// # Errors
///
/// If the scenario fails, panics or [takes too long](World::set_time_limit).
pub async fn run<T>(
    scenario: impl AsyncFnOnce(World) -> Result<T, BoxError>,
) -> Result<T, Failure> {
    trial::Trial::new(0, "when it was run once".into(), None).run(scenario).await
}
