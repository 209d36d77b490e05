//! The embedded store for `lifecycle-core`, on SQLite.
//!
//! - [`SqliteStore`] opens from a path with no set-up. It needs no async runtime, never waits for
//!   a lock on the thread that polls it, and lets concurrent callers share commits.
//! - [`SqliteTransaction`] works inside your own [`rusqlite::Transaction`], so that your rows and
//!   a transition commit or roll back together.
//!
//! Hand either to a `Tracker`. Both keep to tables whose names begin with `lifecycle_`, so the
//! file can be the application's own.
#![forbid(unsafe_code)]
#![warn(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod atomic;
mod checkpoint;
mod claiming;
mod connect;
mod crowd;
mod family;
mod fault;
mod kinds;
mod load;
mod options;
mod outbox;
mod read;
mod schema;
mod search;
mod shared;
mod store;
mod transaction;
mod wal;
mod worker;
mod write;
mod writer;

pub use options::{SqliteOptions, Synchronous};
pub use rusqlite;
pub use schema::{MIGRATIONS, migrate};
pub use store::SqliteStore;
pub use transaction::SqliteTransaction;
