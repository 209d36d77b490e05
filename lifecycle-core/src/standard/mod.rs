//! What only the standard lifecycle has. Its state is allocated on first use, so a job that never
//! pauses or runs an effect pays nothing for it, and neither does an own machine.

mod amend;
mod body;
mod cancel;
mod cause;
mod claim;
mod effect;
mod extras;
mod pause;
mod permit;
mod policy;
mod progress;
mod qualifier;
mod report;
pub(crate) mod state;
mod sweep;
mod unknown;
mod work;

pub(crate) use body::{Body, JobType, standard_state};
pub use cancel::{CancelRequest, Cancellation};
pub use cause::Cause;
pub use claim::ClaimOutcome;
pub(crate) use claim::{Fence, Segment};
pub use effect::{EffectOutcome, EffectRecord, EffectState, IdempotencyKey, Intent};
pub(crate) use effect::{Terms, Witness, check_result, lost_result};
pub use pause::{Answer, Decision, Pause, PauseId, PauseReason, PendingPause, Resolution};
#[cfg(feature = "std")]
pub(crate) use permit::WAY_OUT;
pub use policy::Policy;
pub use progress::{CheckpointId, CheckpointInfo, ResumedFrom};
pub(crate) use qualifier::check_qualifier;
pub(crate) use report::Notice;
pub use sweep::Overdue;
pub use unknown::Finding;
