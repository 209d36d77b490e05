//! Claiming many jobs in one write.

use alloc::{
    string::String,
    sync::{Arc, Weak},
    vec::Vec,
};
use core::time::Duration;

use crate::{
    By, Error, ErrorKind, Snapshot, Standard, Timestamp, Tracker,
    store::{FullStore, Reserved},
    tracker::{
        commit::edit,
        panics::{caught, contained},
        work::{
            outage::{is_in_doubt, is_outage},
            run::{Claimed, Claims},
        },
    },
};

/// Jobs that keep dying together are started this far apart, unless the first finishes sooner. Then
/// one that kills its process does not use up the others' retries.
const PROBATION: Duration = Duration::from_secs(30);

/// A job to start.
pub(super) struct Start<J> {
    pub id: String,
    pub hold: Hold<J>,
    /// While this lives, no other suspect starts here.
    pub probation: Option<Arc<()>>,
}

pub(super) enum Hold<J> {
    Claimed(Claimed<J>, Snapshot<J>),
    /// The batch failed, perhaps after it was written, or for another job's sake.
    Unsure(Claims<J>),
}

/// What came of one try at claiming.
pub(super) struct Taken<J> {
    pub starts: Vec<Start<J>>,
    /// What this host cannot read or may not start.
    pub refused: Vec<(String, Error)>,
    pub failure: Option<Error>,
    /// Whether another host got to any of them first.
    pub has_lost_race: bool,
}

impl<J> Default for Taken<J> {
    fn default() -> Self {
        Self { starts: Vec::new(), refused: Vec::new(), failure: None, has_lost_race: false }
    }
}

pub(super) struct Claimer<'a, J: Standard> {
    tracker: &'a Tracker<J, Arc<dyn FullStore>>,
    by: By<'a>,
    /// The last suspect that was started, and when.
    probation: (Weak<()>, Timestamp),
    /// Whether it has passed over another suspect for that one's sake.
    pub has_put_off: bool,
}

impl<'a, J: Standard> Claimer<'a, J> {
    pub fn new(tracker: &'a Tracker<J, Arc<dyn FullStore>>, actor: &'a str) -> Self {
        Self {
            tracker,
            by: By::new(actor),
            probation: (Weak::new(), Timestamp::MIN),
            has_put_off: false,
        }
    }

    pub async fn claim(&mut self, reserved: Reserved<'_>) -> Taken<J> {
        let Reserved { found, loaded, session, guard } = reserved;
        let ids: Vec<&str> = found.iter().map(|(_, id)| id.as_str()).collect();
        let mut tries: Vec<_> = ids.iter().map(|_| (Claims::new(), None)).collect();
        let (now, (last_suspect, since)) = (self.tracker.now(), &self.probation);
        let admits_suspect = last_suspect.strong_count() == 0 || *since + PROBATION <= now;
        let (mut suspect, mut has_put_off) = (None, false);
        let untyped = &self.tracker.untyped;
        let claiming =
            untyped.transact_reserved(&ids, loaded, session.as_deref(), |index, draft| {
                let (claims, claimed) = &mut tries[index];
                *claimed = None;
                edit(draft, |op: &mut Snapshot<J>| {
                    let is_suspect = op.standard().is_suspect();
                    if !is_suspect || (admits_suspect && suspect.is_none_or(|it| it == index)) {
                        *claimed = caught(|| claims.claim(op, &self.by))??;
                    } else {
                        has_put_off = true;
                    }
                    suspect = suspect.or((is_suspect && claimed.is_some()).then_some(index));
                    Ok(())
                })
            });
        // A hook that panics does so after the commit.
        let results = contained(claiming).await;
        drop((session, guard));
        self.has_put_off |= has_put_off;

        let mut taken = Taken { failure: results.as_ref().err().cloned(), ..Taken::default() };
        let mut results = results.unwrap_or_default().into_iter();
        for (index, ((_, id), (mut claims, claimed))) in found.into_iter().zip(tries).enumerate() {
            let hold = match results.next() {
                Some(Ok(_)) if claimed.is_none() => {
                    taken.has_lost_race |= claims.has_tried();
                    continue;
                }
                Some(Ok(saved)) => Hold::Claimed(claimed, Snapshot::new(saved.operation)),
                // It is locked, or keeps changing. A later search finds it again.
                Some(Err(error)) if error.kind() == ErrorKind::Contended => continue,
                Some(Err(error)) if !is_outage(&error) => {
                    let is_gone = matches!(error.kind(), ErrorKind::NotFound | ErrorKind::Purged);
                    taken.refused.extend((!is_gone).then_some((id, error)));
                    continue;
                }
                failed => {
                    let error = failed.and_then(Result::err);
                    claims.is_in_doubt = error.as_ref().is_none_or(is_in_doubt);
                    taken.failure = taken.failure.or(error);
                    if !claims.has_tried() {
                        continue;
                    }
                    Hold::Unsure(claims)
                }
            };
            let probation = (suspect == Some(index)).then(Arc::default);
            if let Some(token) = &probation {
                self.probation = (Arc::downgrade(token), now);
            }
            taken.starts.push(Start { id, hold, probation });
        }
        taken
    }
}
