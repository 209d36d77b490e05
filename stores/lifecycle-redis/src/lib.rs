//! The Redis and Valkey store for `lifecycle-core`, for operations that many hosts share.
//!
//! Open a [`RedisStore`] and hand it to a tracker. It runs on tokio. For TLS, turn on one of the
//! `redis` crate's features in the application's own dependency on it, such as `tokio-rustls-comp`.
#![forbid(unsafe_code)]
#![warn(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod database;
mod fault;
mod link;
mod risks;
mod store;

/// The version of the `redis` crate whose client this crate takes.
pub use redis;
pub use risks::Risk;
pub use store::{RedisOptions, RedisStore};
