//! The PostgreSQL store for `lifecycle-core`, for operations that many hosts share.
//!
//! [`PostgresStore`] works on the application's sqlx pool, and [`PostgresTransaction`] inside one of
//! its transactions. Hand either to a tracker.
//!
//! This crate chooses no runtime and no TLS library. Turn them on in the application's own
//! dependency on sqlx, for example with the features `runtime-tokio` and `tls-rustls`.
#![forbid(unsafe_code)]
#![warn(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod column;
mod commit;
mod family;
mod fault;
mod kinds;
mod link;
mod load;
mod mirror;
mod outbox;
mod pooled;
mod read;
mod savepoint;
mod schema;
mod search;
mod server;
mod statement;
mod store;
mod tombstones;
mod workers;

pub use mirror::StatusColumn;
pub use schema::MIGRATIONS;
/// The version of sqlx whose pools and transactions this crate takes.
pub use sqlx;
pub use store::{PostgresStore, PostgresTransaction};
