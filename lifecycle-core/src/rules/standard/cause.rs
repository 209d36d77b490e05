//! Why an operation was canceled.

use super::standard_state;
use crate::{
    State,
    base::named::named_enum,
    engine::history::Substate,
    machine::{Machine, Tag},
};

named_enum! {
    /// Why an operation is `canceled`. None of these is a failure.
    pub enum Cause {
        /// Someone asked for it.
        Requested = 1 "requested",
        /// It was turned away at intake.
        Rejected = 2 "rejected",
        /// A person said no.
        Refused = 3 "refused",
        /// A pause's deadline passed with no decision.
        Expired = 4 "expired",
        /// A report, an import or an amendment gave no cause.
        Unspecified = 0 "unspecified",
    }
}

impl Cause {
    /// The cause that a state and its substate stand for.
    pub(crate) fn of(machine: &Machine, state: Tag, substate: Substate) -> Option<Self> {
        let is_canceled = standard_state(machine, state) == Some(State::Canceled);
        is_canceled.then(|| substate.read().unwrap_or(Self::Unspecified))
    }
}
