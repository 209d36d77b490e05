//! The embedded store for `lifecycle-core`, on SQLite.
//!
//! - [`SqliteStore`] opens from a path with no set-up. It needs no async runtime, never waits for
//!   a lock on the thread that polls it, and lets concurrent callers share commits.
//! - [`SqliteTransaction`] works inside your own [`rusqlite::Transaction`], so that your rows and
//!   a transition commit or roll back together.
//!
//! Hand either to a `Tracker`. Both keep to tables whose names begin with `lifecycle_`, so the
//! file can be the application's own.
//!
//! # Tables
//!
//! The store leaves `PRAGMA user_version` alone.
//!
//! | Table | Holds |
//! |---|---|
//! | `lifecycle_operations` | One row an operation: `kind`, `id`, `version`, `state`, `previous_state`, `cause`, `attempt`, `actor`, `ended`, `unsettled_effects`, `created_at`, `changed_at`, `updated_at`, `due_at`, `pause_reason`, `ready_at`, `flagged`, and the stored bytes |
//! | `lifecycle_log` | One row a history entry. It joins on `operation`. |
//! | `lifecycle_values` | The job, output and other values once they pass 512 bytes, so that a heartbeat does not rewrite them |
//! | `lifecycle_blobs` | *Blobs*: large values that are kept apart, each under its SHA-256. It joins on `operation`. |
//! | `lifecycle_references` | References and conversation ids. Triggers copy them to `lifecycle_references_by_creation`, for searches. |
//! | `lifecycle_children` | One row for each child of a parent, with its `standing`, and `is_waiting` if it is open and waits for a person. A trigger fills in its `created_at`, for searches. |
//! | `lifecycle_recounts` | One row for each write that may have decided a join, until a sweep has counted the parent's children |
//! | `lifecycle_outbox` | Notifications that wait to be sent. Senders skip one while its `asleep_until` is set. |
//! | `lifecycle_leases` | For a notification that a sender has taken: `held_until`, the failed `tries`, `last_error` and `retry_at` |
//! | `lifecycle_set_aside` | Notifications that were given up on, with their `tries` and `last_error` |
//! | `lifecycle_kinds` | Whether each kind follows the `standard` lifecycle or an `own` machine |
//! | `lifecycle_tombstones` | The kind and id of each purged operation, and when it was purged |
//! | `lifecycle_schema`, `lifecycle_migrations` | The schema's version, and the steps that have been run |
//!
//! # Faults
//!
//! | `StoreFault` | When |
//! |---|---|
//! | `Locked` | Another connection kept its lock past the busy timeout. |
//! | `Full` | The disk is full, or the file is at `max_size`. |
//! | `ReadOnly` | The file or the connection takes no writes. |
//! | `Foreign` | The file is no database or is UTF-16, a table is missing or was made by something else, or a migration has not run. |
//! | `Corrupt` | SQLite found damage. |
//! | `NewerSchema` | A newer release made the tables. |
//! | `Disconnected` | The path cannot be opened. |
//! | `Aborted` | Your transaction must start again: it read before another commit, or SQLite rolled it back, as it may when the disk is full. |
//! | `Other` | Anything else, such as an I/O error. The message has SQLite's words. |
//!
//! After each of those, nothing was written. A call that gets no answer in 30 s, or three times the
//! busy timeout if that is longer, is `TimedOut`. For a write that is `MaybeCommitted`, as is an
//! I/O error during the commit itself.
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
