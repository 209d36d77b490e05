//! Reading a stored state, and the substate that gives a cancellation its cause or a pause its reason.

use super::{Cause, PauseReason, state::State};
use crate::{
    base::wire::{Read, Unreadable},
    engine::history::Substate,
    machine::{Machine, States, Tag},
};

/// The state that `tag` stands for, if the machine is the standard one.
#[inline]
pub(crate) fn standard_state(machine: &Machine, tag: Tag) -> Option<State> {
    if machine.is_standard() { State::from_tag(tag.0) } else { None }
}

/// Refuses a substate that a later release added, which this one would misreport.
#[inline]
pub(crate) fn check_substate(machine: &Machine, state: Tag, substate: Substate) -> Read<()> {
    let is_known = match standard_state(machine, state) {
        Some(State::Canceled) => substate.read::<Cause>().is_some(),
        Some(State::AwaitingApproval) => substate.read::<PauseReason>().is_some(),
        _ => true,
    };
    if is_known { Ok(()) } else { Err(Unreadable::Newer("a code")) }
}
