//! The rules of the eight standard states: pauses, claims, cancel requests and their deadlines.
//!
//! They work through two borrowed views of an operation, which exist only for the standard machine:
//! [`StandardView`] reads and [`StandardEditor`] writes.

mod amend;
mod asking;
mod backoff;
mod callback;
mod cancel;
mod cause;
mod checkpoint;
mod claim;
mod data;
mod decision;
#[cfg_attr(not(feature = "tracker"), expect(dead_code))]
mod declines;
mod effect;
mod entry_id;
mod failure;
#[cfg_attr(not(feature = "tracker"), expect(dead_code))]
mod handled;
mod join;
#[cfg(feature = "tracker")]
mod obstacle;
mod offspring;
mod pause;
mod pause_terms;
mod permit;
mod progress;
mod question;
mod quorum;
#[cfg(feature = "tracker")]
mod recovery;
mod reopening;
mod report;
mod rerun;
mod retry;
mod revise;
mod skew;
pub(crate) mod state;
mod step;
mod substate;
mod sweep;
mod transit;
mod undo;
mod unknown;
mod view;
mod work;

#[cfg(feature = "tracker")]
pub(crate) use asking::Response;
pub(crate) use callback::AWAITS_CALLBACK;
pub use cancel::{CancelRequest, Cancellation};
pub use cause::Cause;
pub use checkpoint::{CheckpointId, CheckpointInfo, ResumedFrom};
pub use claim::ClaimOutcome;
pub(crate) use claim::{Fence, Segment, superseded};
#[cfg(feature = "tracker")]
pub(crate) use data::PARENTAL_SECTIONS;
pub(crate) use data::StandardData;
pub(crate) use decision::EncodedDecision;
pub use decision::{Answer, Decision, Resolution};
#[cfg(feature = "tracker")]
pub(crate) use declines::keep_decline;
pub use failure::Failure;
pub(crate) use failure::PERMANENT;
#[cfg(feature = "tracker")]
pub(crate) use handled::{FailedCall, Mishap};
pub use join::Join;
#[cfg(feature = "tracker")]
pub(crate) use join::Verdict;
#[cfg(feature = "tracker")]
pub use obstacle::Obstacle;
#[cfg(feature = "tracker")]
pub(crate) use offspring::Halt;
pub use pause::{Pause, PauseId, PauseReason, PendingPause};
pub use progress::Progress;
pub use question::Question;
pub use quorum::Quorum;
pub(crate) use report::WorkNews;
#[cfg(feature = "tracker")]
pub(crate) use step::step_changed;
pub use step::{Step, StepSort};
pub(crate) use substate::{check_substate, standard_state};
pub use unknown::Finding;
pub(crate) use view::{StandardEditor, StandardView};
