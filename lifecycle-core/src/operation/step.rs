//! An operation's named steps.

use super::{Operation, Standard};
use crate::Step;

impl<J: Standard, S, H> Operation<J, S, H> {
    /// The named steps that its function has reached, in the order that it first reached them.
    pub fn steps(&self) -> impl DoubleEndedIterator<Item = Step<'_>> {
        self.standard().steps()
    }

    /// Records a step for its worker, in place of any of that name and sort.
    #[cfg(feature = "tracker")]
    pub(crate) fn record_step(&mut self, step: Step<'_>, actor: &str) -> Result<(), crate::Error> {
        self.command(crate::Action::Step, &actor.into(), |op, by| op.record_step(step, by))
            .map(drop)
    }
}
