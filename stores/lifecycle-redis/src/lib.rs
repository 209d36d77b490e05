//! The Redis and Valkey store for `lifecycle-core`, for operations that many hosts share.
//!
//! Open a [`RedisStore`] and hand it to a tracker. It runs on tokio. For TLS, turn on one of the
//! `redis` crate's features in the application's own dependency on it, such as `tokio-rustls-comp`.
//!
//! Clones of a store share one connection. The next call replaces one that was lost or has fallen
//! silent, at the same address.
//!
//! # Faults
//!
//! | `StoreFault` | Cause |
//! |---|---|
//! | `Full` | The server is at `maxmemory`, or cannot save to its disk. Reads go on, but a purge is a write, so raise the limit first. |
//! | `ReadOnly` | A replica, too few replicas for `min-replicas-to-write`, or a user who lacks a right |
//! | `Locked` | Another client's script has run for too long. |
//! | `Foreign` | One of the two keys is of another type. |
//! | `Corrupt` | One of the two keys is gone. |
//! | `Disconnected` | The connection was refused or lost, the server is still loading, or another node has the slot. |
//! | `TimedOut` | No answer came within the time limit. |
//! | `Other` | A risk that was not accepted, and the rest. The message has the cause. |
//!
//! The server refuses a script before its first change, so these come as `ErrorKind::Store`. A
//! write gives `MaybeCommitted` if its answer was lost or is an unknown error, or if it was cut
//! into several scripts and a later one failed. Each operation's change is then there whole or not
//! at all.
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
