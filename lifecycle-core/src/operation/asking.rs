//! What the steps that wait for a person write.

use core::marker::PhantomData;

use super::{Operation, Standard};
use crate::{Action, Answer, By, Digest, Error};

impl<J: Standard, S, H> Operation<J, S, H> {
    pub(crate) fn respell_approval(&mut self, step: &str, given: Digest, read: Digest) {
        self.untyped.as_standard_mut(PhantomData::<J::State>).respell_approval(step, given, read);
    }

    /// It passes no guard: the guard has seen the refusal, and an expiry passes none.
    pub(crate) fn cancel_as_refused(
        &mut self,
        step: &str,
        answer: &Answer,
        by: &By<'_>,
    ) -> Result<(), Error> {
        let origin = self.untyped.origin(by)?;
        let canceled = self.untyped.run_command(Action::Cancel, &origin, |op| {
            op.as_standard_mut(PhantomData::<J::State>).cancel_as_refused(step, answer, &origin)
        });
        canceled.map(drop)
    }
}
