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
//! | run jobs, and recover them | [`Registry`], [`Work`] |
//! | wait for a person | [`Pause`], [`Decision`] |
//! | act on the world at most once | [`Effect`], [`Claim::effect`] |
//! | fan out into many jobs, and wait for them | [`Tracker::create_children`], [`Join`] |
//! | list operations, or follow one | [`Search`], [`Tracker::watch`] |
//! | notice stuck work | [`Tracker::sweep`], [`Tracker::health`], [`Operation::status`] |
//!
//! # Features
//!
//! `tracker` is the default, and adds the stores and all that works on them. With `std` alone there
//! is the system clock, and with neither the crate is `no_std + alloc`.
//! `tokio` lets a [`Registry`] work the jobs. `testing` tests your application. `json` adds `codec = json`.
//! `tracing` emits an event for each committed change. `a2a` and `mcp`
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
mod base;
#[cfg(feature = "conformance")]
pub mod conformance;
mod derives;
mod engine;
mod interop;
mod machine;
mod operation;
#[cfg(any(feature = "a2a", feature = "mcp"))]
mod protocol;
mod rules;
#[cfg(feature = "tracker")]
pub mod store;
#[cfg(feature = "testing")]
pub mod testing;
#[cfg(feature = "tracker")]
mod tracker;
mod value;
mod view;

pub use base::digest::Digest;
pub use base::error::{BoxError, Error, ErrorKind, StoreFault};
pub use base::timestamp::Timestamp;
pub use base::{limits, unix};
pub use derives::{Lifecycle, States};
pub use engine::action::Action;
pub use engine::by::By;
pub use engine::{Outcome, Reason};
pub use machine::{EdgeKind, States};
pub use operation::{
    Claim, Command, Effect, Entry, HasOutbox, Lifecycle, Operation, Report, Snapshot, Standard,
    Typed,
};
#[cfg(feature = "a2a")]
pub use protocol::a2a;
#[cfg(feature = "mcp")]
pub use protocol::mcp;
pub use rules::deadline::Overdue;
pub use rules::effects::{EffectOutcome, EffectState, IdempotencyKey, Intent};
pub use rules::standard::state::State;
pub use rules::standard::{
    Cancellation, Cause, ClaimOutcome, Decision, Failure, Finding, Join, Pause, PauseId,
    PauseReason, Progress, Resolution,
};
#[cfg(feature = "tracker")]
pub use store::MemoryStore;
#[cfg(feature = "__console")]
#[doc(hidden)]
pub use tracker::console as __console;
#[cfg(feature = "tracker")]
pub use tracker::health::{Health, report as health};
#[cfg(feature = "tracker")]
pub use tracker::{
    Clock, Created, Delivery, EffectError, ManualClock, Page, Parent, Registry, Reply, Search,
    Setup, Stop, Tracker, Waited, Work, Written, block_on,
};
pub use value::{Codec, Schema};
pub use view::{Blocker, Staleness, Status, Timings};

/// The types that say what is known of an [`Operation`] at compile time, as in
/// `Operation<Export, Running>`.
pub mod markers {
    pub use crate::operation::{AnyState, WithHistory, WithoutHistory};
    pub use crate::rules::standard::state::markers::*;
}

/// What methods return and derives implement. A program seldom has to name these.
pub mod types {
    pub use crate::machine::{Edge, Machine, Marker, MovesTo, OwnStates, StateInfo};
    pub use crate::operation::MaybeText;
    pub use crate::rules::effects::EffectRecord;
    pub use crate::rules::family::Children;
    pub use crate::rules::standard::{
        Answer, CancelRequest, CheckpointId, CheckpointInfo, PendingPause, Question, Quorum,
        ResumedFrom, Step, StepSort,
    };
    #[cfg(feature = "tracker")]
    pub use crate::tracker::{
        Batch, Duties, Endings, SetAside, StateCounts, SweepPass, Swept, Tally, Watch, WatchUpdate,
    };
    pub use crate::value::{Form, Outdated};
    pub use crate::view::LastEvent;
}

// The crate itself imports every public name from its root.
use types::*;
