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
pub(in crate::tracker) type Claimed<J> = Option<(Claim<J>, J)>;

/// The claims that one call has tried to commit.
pub(in crate::tracker) struct Claims<J> {
    secret: u64,
    tried: Vec<Claim<J>>,
    /// Whether any of them may have been committed.
    pub is_in_doubt: bool,
}

impl<J: Standard> Claims<J> {
    pub fn new() -> Self {
        // Processes that were forked, or restored from one image, share their random state.
        let secret = RandomState::new().hash_one((std::process::id(), SystemTime::now()));
        Self { secret, tried: Vec::new(), is_in_doubt: false }
    }

    #[cfg(feature = "tokio")]
    pub fn has_tried(&self) -> bool {
        !self.tried.is_empty()
    }

    fn mark_of(&self, claim: &Claim<J>) -> Fingerprint {
        Fingerprint::of_command(&format!("{:x}/{}", self.secret, claim.segment()))
    }

    pub fn claim(&mut self, op: &mut Snapshot<J>, by: &By<'_>) -> Result<Claimed<J>, Error> {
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
    pub(in crate::tracker) async fn claim_to_run(
        &self,
        id: &str,
        by: &By<'_>,
        mut claims: Claims<J>,
    ) -> Result<(Claimed<J>, Snapshot<J>), Error> {
        if self.store().in_transaction() {
            return Err(error!(
                InvalidInput,
                "cannot run in a transaction: other workers would see no claim and no heartbeat"
            ));
        }
        let mut tries = Tries::new(self);
        loop {
            let claimed = tries.make(self.update_as_worker(id, |op| claims.claim(op, by))).await;
            let error = match claimed {
                Ok(written) => return Ok(written.into_parts()),
                Err(error) => error,
            };
            let is_open = is_in_doubt(&error);
            claims.is_in_doubt |= is_open && !claims.tried.is_empty();
            let was_in_doubt = claims.is_in_doubt;
            if !is_open && !was_in_doubt {
                return Err(error);
            }
            tries.wait_after(error).await.map_err(|last| after_doubt(was_in_doubt, last))?;
        }
    }
}
