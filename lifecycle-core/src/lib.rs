//! Typed job lifecycles whose status survives late, repeated and lost updates.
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
#[cfg(feature = "conformance")]
pub mod conformance;
mod derives;
mod digest;
mod engine;
mod error;
pub mod limits;
mod machine;
mod named;
mod operation;
#[cfg(any(feature = "a2a", feature = "mcp"))]
mod protocol;
mod standard;
#[cfg(feature = "std")]
pub mod store;
mod timestamp;
#[cfg(feature = "std")]
mod tracker;
mod value;
mod view;
mod wire;

pub use derives::{Lifecycle, States};
pub use digest::Digest;
pub use engine::{Action, By, Outcome, Reason};
pub use error::{BoxError, Error, ErrorKind, StoreFault};
pub use machine::{Edge, EdgeKind, Machine, Marker, MovesTo, OwnStates, StateInfo, States};
pub use operation::{
    Claim, Command, Effect, Entry, Lifecycle, Operation, Report, Snapshot, Standard, Typed,
};
#[cfg(feature = "a2a")]
pub use protocol::a2a;
#[cfg(feature = "mcp")]
pub use protocol::mcp;
pub use standard::state::State;
pub use standard::{
    Answer, CancelRequest, Cancellation, Cause, Checkpoint, CheckpointId, ClaimOutcome, Decision,
    EffectOutcome, EffectRecord, EffectState, Finding, IdempotencyKey, Intent, Overdue, Pause,
    PauseId, PauseReason, PendingPause, Resolution, ResumedFrom,
};
#[cfg(feature = "std")]
pub use store::MemoryStore;
pub use timestamp::Timestamp;
#[cfg(feature = "std")]
pub use tracker::{
    Batch, Clock, Created, EffectError, Filter, ManualClock, Page, Swept, SystemClock, Tally,
    Tracker, Waited, Written, block_on,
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
