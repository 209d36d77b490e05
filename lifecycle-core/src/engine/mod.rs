//! Ordering and history for any machine. Pure: no I/O, and no clock but the time handed in.

mod action;
mod by;
mod evidence;
mod fact;
mod log;
mod ordering;
mod outcome;
mod pack;
mod position;
mod record;
mod skew;
mod state_data;
mod values;
mod window;

pub use action::Action;
pub use by::By;
pub(crate) use by::Origin;
pub(crate) use evidence::{Fingerprint, Stamp};
pub(crate) use fact::{Detail, Step};
pub(crate) use ordering::{Reading, Rules, Signal};
pub use outcome::{Outcome, Reason};
pub(crate) use record::{Change, Record};
pub(crate) use skew::is_ahead;
pub(crate) use values::Slot;
pub(crate) use window::Window;
