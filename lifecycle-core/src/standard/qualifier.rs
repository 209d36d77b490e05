//! The byte that gives a cancellation its cause, and a pause its reason.

use super::{Cause, PauseReason, standard_state};
use crate::{
    State,
    machine::{Machine, Tag},
    named::Coded,
    wire::{Read, Unreadable},
};

/// Refuses one that a later release added, which this one would misreport.
#[inline]
pub(crate) fn check_qualifier(machine: &Machine, state: Tag, code: u8) -> Read<()> {
    let is_known = match standard_state(machine, state) {
        Some(State::Canceled) => Cause::from_code(code).is_some(),
        Some(State::AwaitingApproval) => PauseReason::from_code(code).is_some(),
        _ => true,
    };
    if is_known { Ok(()) } else { Err(Unreadable::Newer("a code")) }
}
