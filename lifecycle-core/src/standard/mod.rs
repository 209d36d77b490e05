//! The rules of the eight standard states: pauses, claims, cancel requests and their deadlines.
//!
//! They work through two borrowed views of an operation, which exist only for the standard machine:
//! [`StandardView`] reads and [`StandardEditor`] writes.

mod amend;
mod cancel;
mod cause;
mod claim;
mod data;
mod effect;
mod pause;
mod permit;
mod progress;
mod report;
pub(crate) mod state;
mod substate;
mod sweep;
mod unknown;
mod view;
mod work;

pub use cancel::{CancelRequest, Cancellation};
pub use cause::Cause;
pub use claim::ClaimOutcome;
pub(crate) use claim::{Fence, Segment};
pub(crate) use data::StandardData;
pub use pause::{Answer, Decision, Pause, PauseId, PauseReason, PendingPause, Resolution};
#[cfg(feature = "std")]
pub(crate) use permit::WAY_OUT;
pub use progress::{CheckpointId, CheckpointInfo, ResumedFrom};
pub(crate) use substate::{check_substate, standard_state};
pub use unknown::Finding;
pub(crate) use view::{StandardEditor, StandardView};
