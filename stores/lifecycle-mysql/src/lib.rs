//! The MySQL and MariaDB store for `lifecycle-core`, for operations that many hosts share.
//!
//! [`MySqlStore`] works on the application's sqlx pool, and [`MySqlTransaction`] inside one of its
//! transactions. Hand either to a tracker.
//!
//! This crate chooses no runtime and no TLS library. Turn them on in the application's own
//! dependency on sqlx, for example with the features `runtime-tokio` and `tls-rustls`.
//!
//! # Transactions
//!
//! On the pool, each read and each write is a transaction of its own, whatever the pool's isolation
//! level. A write locks only the rows that it checks or changes, and is repeated if it gives way in
//! a deadlock. If its host vanishes, the server frees them after 30 s.
//!
//! In your transaction, a write that you drop is there whole, or not at all. After a deadlock the
//! server has rolled everything back, and your later writes in it fail instead of committing one by
//! one. An operation that it has locked holds up only its own worker.
//!
//! # Faults
//!
//! | `StoreFault` | Cause |
//! |---|---|
//! | `Locked` | `innodb_lock_wait_timeout` passed, or a write on the pool kept giving way in deadlocks. |
//! | `TimedOut` | No answer came within the time limit. |
//! | `Full` | The table or the disk is full. |
//! | `ReadOnly` | A read-only server or transaction, or a user who lacks a right |
//! | `Foreign` | The table is missing, or is not the store's. |
//! | `Corrupt` | The server found a damaged table. |
//! | `Disconnected` | The connection was refused or lost, or the pool is closed or had none free in time. |
//! | `Aborted` | Your transaction must start again. |
//! | `Other` | The rest. The message has the server's words. |
//!
//! These come as `ErrorKind::Store` when nothing was written. Once a write has sent its `COMMIT`,
//! anything but a plain refusal is `MaybeCommitted`. A pool's connection is closed if its call
//! fails, times out or is dropped.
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
