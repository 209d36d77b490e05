//! Claiming, and finding out whether a claim whose answer was lost is this worker's.
//!
//! The actor cannot tell: two workers may share a name, and both may have lost an answer. So each
//! claim leaves a mark among the operation's event ids, which only the call that made it knows.

use alloc::{format, vec::Vec};
use core::hash::BuildHasher;
use std::{hash::RandomState, time::SystemTime};

use crate::{
    By, Claim, Error, Snapshot, Standard, Tracker,
    base::error::error,
    engine::Fingerprint,
    store::Store,
    tracker::work::outage::{Tries, after_doubt, is_in_doubt},
};

/// The claim and the job, if the work is this worker's.
type Claimed<J> = Option<(Claim<J>, J)>;

/// The claims that one call has tried to commit.
struct Claims<J> {
    secret: u64,
    tried: Vec<Claim<J>>,
}

impl<J: Standard> Claims<J> {
    fn new() -> Self {
        // Processes that were forked, or restored from one image, share their random state.
        let secret = RandomState::new().hash_one((std::process::id(), SystemTime::now()));
        Self { secret, tried: Vec::new() }
    }

    fn mark_of(&self, claim: &Claim<J>) -> Fingerprint {
        Fingerprint::of_command(&format!("{:x}/{}", self.secret, claim.segment()))
    }

    fn claim(&mut self, op: &mut Snapshot<J>, by: &By<'_>) -> Result<Claimed<J>, Error> {
        let is_ours = |claim: &&Claim<J>| {
            op.is_held_by(claim) && op.engine().remembers(Some(self.mark_of(claim)))
        };
        if let Some(claim) = self.tried.iter().find(is_ours) {
            // It has been silent since, and may have become unknown.
            op.with_claim(claim, |op| op.heartbeat(by.bare()))?;
            return Ok(Some((claim.clone(), op.job()?)));
        }
        let Some(claim) = op.claim(by)?.claimed() else { return Ok(None) };
        op.engine_mut().remember(Some(self.mark_of(&claim)));
        self.tried.push(claim.clone());
        Ok(Some((claim, op.job()?)))
    }
}

impl<J: Standard, S: Store> Tracker<J, S> {
    /// Claims the operation if it is free. After a try that may have been committed, it goes on
    /// until it knows; after any other failure, the message can as well come again.
    pub(super) async fn claim_to_run(
        &self,
        id: &str,
        by: &By<'_>,
    ) -> Result<(Claimed<J>, Snapshot<J>), Error> {
        if self.store().in_transaction() {
            return Err(error!(
                InvalidInput,
                "cannot run in a transaction: other workers would see no claim and no heartbeat"
            ));
        }
        let (mut claims, mut tries, mut was_in_doubt) = (Claims::new(), Tries::new(self), false);
        loop {
            let claimed = tries.make(self.update_as_worker(id, |op| claims.claim(op, by))).await;
            let error = match claimed {
                Ok(written) => return Ok(written.into_parts()),
                Err(error) => error,
            };
            let is_open = is_in_doubt(&error);
            was_in_doubt |= is_open && !claims.tried.is_empty();
            if !is_open && !was_in_doubt {
                return Err(error);
            }
            tries.wait_after(error).await.map_err(|last| after_doubt(was_in_doubt, last))?;
        }
    }
}
