//! Typed job lifecycles whose status survives late, repeated and lost updates.
//!
//! Derive [`Lifecycle`](macro@Lifecycle) on a job type and get an [`Operation`]: a state machine whose
//! illegal moves do not compile, which records the actor and previous state of every change, and
//! which packs into a few dozen bytes.
//!
//! ```
//! use lifecycle_core::{Lifecycle, Operation, Outcome, Report, State};
//!
//! #[derive(Lifecycle, serde::Serialize, serde::Deserialize)]
//! #[lifecycle(kind = "export", output = String)]
//! struct Export {
//!     dataset: String,
//! }
//!
//! let op = Export { dataset: "orders".into() }.accept("export-42", "api")?;
//! let op = op.start("worker-1")?.complete("orders.csv".into(), "worker-1")?;
//!
//! let mut op = Operation::<Export>::from_bytes(&op.to_bytes()?)?;
//! let late = op.observe(Report::new(State::Running, "webhook"))?;
//! assert!(matches!(late, Outcome::Stale(_)));
//! assert_eq!(op.state(), State::Completed);
//! # Ok::<(), lifecycle_core::Error>(())
//! ```
//!
//! # Where to start
//!
//! | To | See |
//! |---|---|
//! | guard a plain status column | [`State`], [`States`](trait@States) |
//! | declare states of your own | [`#[derive(States)]`](macro@States) |
//! | give commands, and read the history | [`Operation`], [`By`], [`Entry`] |
//! | take news that may be late or repeated | [`Report`], [`Outcome`] |
//! | share operations among threads and hosts | [`Tracker`], [`Claim`], [`store`] |
//! | wait for a person | [`Pause`], [`Decision`] |
//! | act on the world at most once | [`Effect`], [`Claim::effect`] |
//! | fan out into many jobs, and wait for them | [`Tracker::create_children`], [`Join`] |
//! | list operations, or follow one | [`Search`], [`Tracker::watch`] |
//! | notice stuck work | [`Tracker::sweep`], [`Tracker::health`], [`Operation::status`] |
//!
//! # Features
//!
//! `std` is the default; without it the crate is `no_std + alloc`, and has no tracker and no clock.
//! `json` adds `codec = json`. `tracing` emits an event for each committed change. `a2a` and `mcp`
//! speak those protocols' tasks. `conformance` is the test suite for a store of your own. `metrics`
//! counts moves and reports. `sqlx` and `rusqlite` make states, times and operations columns, `schemars`
//! gives the views JSON schemas, and `chrono` and `jiff` convert those crates' times.
#![no_std]
#![cfg_attr(docsrs, feature(doc_cfg))]
#![forbid(unsafe_code)]
#![warn(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

extern crate alloc;
#[cfg(feature = "std")]
extern crate std;

#[doc(hidden)]
#[path = "private.rs"]
pub mod __private;
mod action;
#[cfg(feature = "std")]
mod blob;
mod by;
#[cfg(feature = "conformance")]
pub mod conformance;
mod deadline;
mod derives;
mod descriptor;
mod digest;
mod engine;
mod error;
mod family;
mod fields;
mod history;
mod interop;
mod ledger;
pub mod limits;
mod machine;
mod named;
mod operation;
mod own;
#[cfg(any(feature = "a2a", feature = "mcp"))]
mod protocol;
mod standard;
#[cfg(feature = "std")]
pub mod store;
mod timestamp;
#[cfg(feature = "std")]
mod tracker;
pub mod unix;
mod untyped;
mod value;
mod view;
mod wire;

pub use action::Action;
pub use by::By;
pub use deadline::Overdue;
pub use derives::{Lifecycle, States};
pub use digest::Digest;
pub use engine::{Outcome, Reason};
pub use error::{BoxError, Error, ErrorKind, StoreFault};
pub use family::Children;
pub use ledger::{EffectOutcome, EffectRecord, EffectState, IdempotencyKey, Intent};
pub use machine::{Edge, EdgeKind, Machine, Marker, MovesTo, OwnStates, StateInfo, States};
pub use operation::{
    Claim, Command, Effect, Entry, HasOutbox, Lifecycle, MaybeText, Operation, Report, Snapshot,
    Standard, Typed,
};
#[cfg(feature = "a2a")]
pub use protocol::a2a;
#[cfg(feature = "mcp")]
pub use protocol::mcp;
pub use standard::state::State;
pub use standard::{
    Answer, CancelRequest, Cancellation, Cause, CheckpointId, CheckpointInfo, ClaimOutcome,
    Decision, Failure, Finding, Join, Pause, PauseId, PauseReason, PendingPause, Progress,
    Question, Resolution, ResumedFrom,
};
#[cfg(feature = "std")]
pub use store::MemoryStore;
pub use timestamp::Timestamp;
#[cfg(feature = "__console")]
#[doc(hidden)]
pub use tracker::console as __console;
#[cfg(feature = "std")]
pub use tracker::{
    Batch, Clock, Created, Delivery, Duties, EffectError, Filter, ManualClock, Page, Parent,
    Registry, Reply, Search, SetAside, StateCounts, Stop, SweepPass, Swept, Tally, Tracker, Waited,
    Watch, WatchUpdate, Work, Written, block_on,
};
pub use value::{Codec, Outdated, Schema};
#[cfg(feature = "std")]
pub use view::health::{self, Health};
pub use view::{Blocker, LastEvent, Staleness, Status, Timings};

/// The types that say what is known of an [`Operation`] at compile time, as in
/// `Operation<Export, Running>`.
pub mod markers {
    pub use crate::operation::{AnyState, WithHistory, WithoutHistory};
    pub use crate::standard::state::markers::*;
}
