//! The PostgreSQL store for `lifecycle-core`, for operations that many hosts share.
//!
//! [`PostgresStore`] works on the application's sqlx pool, and [`PostgresTransaction`] inside one of
//! its transactions. Hand either to a tracker.
//!
//! This crate chooses no runtime and no TLS library. Turn them on in the application's own
//! dependency on sqlx, for example with the features `runtime-tokio` and `tls-rustls`.
//!
//! # Tables
//!
//! | Table | One row for each |
//! |---|---|
//! | `lifecycle_operations` | operation, or tombstone of a purged one (`purged_at` is set) |
//! | `lifecycle_blobs` | large value, kept apart so that a write which does not change it need not rewrite it |
//! | `lifecycle_log` | history entry |
//! | `lifecycle_references` | reference or conversation id |
//! | `lifecycle_children` | child of a parent, with its `standing`: how it counts in the join. An open one that waits for a person has `is_waiting`. Searches go by its `created_at`. |
//! | `lifecycle_recounts` | write that may have decided a join, until a sweep has counted the parent's children |
//! | `lifecycle_outbox` | notification that waits, with its lease and its failures. Senders skip it while `asleep_until` is set. |
//! | `lifecycle_set_aside` | notification that a sender gave up on |
//! | `lifecycle_kinds` | record of whether a kind follows the standard lifecycle or an own machine; its last row counts |
//! | `lifecycle_schema` | database: the tables' version. A schema-only dump leaves this row out, and `open` needs it. |
//!
//! Three triggers come with them. One runs as the owner, and drops a purged operation's large
//! values, its recounts and its children's rows. The others give a new reference, or a new child's
//! row, the time when its operation was created.
//!
//! # Statements
//!
//! A batch is a read and a write, and locks its rows in order of id, so batches do not deadlock one
//! another. Its write is cut into several statements only past 32 MiB. Once in ten seconds, a call
//! on the pool also reads the server's clock.
//!
//! A store's first write of a kind checks which machine the kind follows. If two job types with
//! different machines first use one kind at the same moment, the clash can go unnoticed until one
//! of their hosts restarts.
//!
//! A call that creates children takes several statements. If you drop it midway inside your
//! transaction, the commit fails and keeps nothing. Any other write that you drop is in the
//! transaction whole, or not at all. PostgreSQL answers `COMMIT` in a failed transaction by rolling
//! back, without an error.
//!
//! Every statement takes twelve unused arguments whose types encode a hash of its SQL, so that
//! behind a pooler no statement can run in place of another. You will see them where the server
//! logs parameters. With sqlx's statement cache off, each statement on the pool also gets a
//! transaction, to keep it on one server connection. Neither protects your own statements.
//!
//! The store relies on no state of a connection. After a statement was stuck it sets
//! `client_connection_check_interval`, so that the server ends those that it gave up. A pool's
//! connection is closed if its call is dropped or times out.
//!
//! # Faults
//!
//! | `StoreFault` | Cause |
//! |---|---|
//! | `Locked` | `lock_timeout` passed, a statement on the pool kept being a deadlock's victim, or a migration could not lock the tables. |
//! | `TimedOut` | No answer came within the time limit, as when a lock is held that long. It is 30 s, unless you set `with_time_limit`. |
//! | `Full` | The server's disk is full. |
//! | `ReadOnly` | A standby, a read-only transaction, or a role that may not write or migrate. |
//! | `Foreign` | A table or column is missing or is not the store's, or `open_existing` found that a migration has not run. |
//! | `Corrupt` | The server found a damaged page or index. |
//! | `NewerSchema` | A newer release made the tables. |
//! | `Disconnected` | The connection was refused or lost, or the pool is closed or had none free in time. |
//! | `Aborted` | Your transaction has failed. |
//! | `Other` | The rest, such as `statement_timeout`. The message has the server's words. |
//!
//! These come as `ErrorKind::Store` when nothing was written. A write on the pool gives
//! `ErrorKind::MaybeCommitted` when the fault can have come after its commit:
//!
//! - the connection was lost, gave no answer in time, or was ended by the server or a pooler;
//! - the statement was canceled or passed `statement_timeout` (SQLSTATE 57014), or the server ran
//!   out of memory or had an I/O or internal error (classes 53, 57 and 58 but for a full disk,
//!   `XX000` and `40003`);
//! - a batch failed after one of its statements had written.
//!
//! A write whose future you drop may also commit, and so may your own transaction when its `COMMIT`
//! fails in one of the first two ways. A write that is canceled while it waits for a synchronous
//! standby succeeds, though the standby may not have it.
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
