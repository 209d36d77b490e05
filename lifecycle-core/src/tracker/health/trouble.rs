//! What health lists an operation for, as far as reading it shows.

use alloc::{string::String, vec::Vec};

use crate::{
    Error, Overdue, Timestamp, engine::Slot, health::Obstacle, operation::untyped::Untyped,
    store::Store, tracker::untyped::UntypedTracker,
};

/// One thing that is wrong with an operation.
#[derive(Clone, Debug)]
pub enum Trouble {
    /// The effect of this name, which began at this time, may or may not have happened.
    EffectInDoubt(String, Timestamp),
    /// It missed this deadline, which fell at this time.
    Overdue(Overdue, Timestamp),
    /// It has been held up by this since this time.
    Stranded(Obstacle, Timestamp),
    /// Its last news is dated at this time, which has not come yet.
    FutureDated(Timestamp),
    /// Its row cannot be read, or it is open and its job does not fit today's type.
    Unreadable(Error),
}

impl<S: Store> UntypedTracker<S> {
    /// What is wrong with each of these operations, in their order.
    pub(in crate::tracker) async fn troubles(
        &self,
        operations: &[&Untyped],
        now: Timestamp,
    ) -> Result<Vec<Vec<Trouble>>, Error> {
        let standard = operations.iter().filter_map(|op| op.standard()).collect();
        let stalled = self.stalled_joins(standard, now).await?;
        let of = |op: &&Untyped| {
            let engine = op.engine();
            let doubts = op.effects_in_doubt(now).into_iter();
            let mut all: Vec<_> =
                doubts.map(|it| Trouble::EffectInDoubt(it.name().into(), it.begun_at())).collect();
            all.extend(op.missed_deadlines(now).map(|(which, due)| Trouble::Overdue(which, due)));
            let at_join = stalled.get(engine.id()).map(|obstacle| (*obstacle, engine.updated_at()));
            let obstacle = op.standard().and_then(|it| it.obstacle(now)).or(at_join);
            all.extend(obstacle.map(|(obstacle, since)| Trouble::Stranded(obstacle, since)));
            all.extend(op.future_date(now).map(Trouble::FutureDated));
            let job = engine.values().get(Slot::JOB).filter(|_| !engine.has_ended());
            let misfit = job.and_then(|job| (self.job.descriptor.check_job)(job).err());
            all.extend(misfit.map(Trouble::Unreadable));
            all
        };
        Ok(operations.iter().map(of).collect())
    }
}
