//! The MySQL and MariaDB store for `lifecycle-core`, for operations that many hosts share.
//!
//! [`MySqlStore`] works on the application's sqlx pool, and [`MySqlTransaction`] inside one of its
//! transactions. Hand either to a tracker.
//!
//! This crate chooses no runtime and no TLS library. Turn them on in the application's own
//! dependency on sqlx, for example with the features `runtime-tokio` and `tls-rustls`.
#![forbid(unsafe_code)]
#![warn(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod fault;
mod inside;
mod locks;
mod on_pool;
mod scans;
mod schema;
mod server;
mod sql;
mod store;

pub use schema::SCHEMA;
/// The version of sqlx whose pools and transactions this crate takes.
pub use sqlx;
pub use store::{MySqlStore, MySqlTransaction};
