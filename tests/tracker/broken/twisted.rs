//! The conformance suite fails a memory store whose answers are twisted.

use std::{sync::Arc, thread, time::Duration};

use lifecycle_core::{
    Digest, ErrorKind, MemoryStore, Timestamp,
    store::{
        Backlog, Commit, Committed, FullStore, Leased, Outbox, Pending, Query, Sender, Settlement,
        Store, StoreFuture, Verdict,
    },
};

use super::is_racing;
use crate::suite::check_everything;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Defect {
    BlobsOfAnotherOperation,
    BlobsAreLostUnderLoad,
    WrongHeadIsWritten,
    WrongKindIsAConflict,
    TagsAreSigned,
    NewestGoesFirst,
    WalkTakesNewRows,
    LeasesEndAtOnce,
    LeasesFailUnderLoad,
    RenewalDoesNothing,
    EveryoneHoldsEverything,
    DelaysAreIgnored,
    SetAsideIsLost,
    PutBackDiscards,
    BacklogOmitsFailures,
    TombstonesOfAnyAgeGo,
    TombstonesAllGoAtOnce,
}

use Defect::*;

use crate::wrapper::{Wrapper, impl_store};

#[test]
fn the_store_passes_without_a_defect() {
    check_everything(Twisted::default()).unwrap();
}

#[test]
fn each_defect_fails_the_check_that_is_about_it() {
    for (defect, check) in [
        (BlobsOfAnotherOperation, "blobs_belong_to_one_operation"),
        (BlobsAreLostUnderLoad, "head_and_blobs_are_written_together"),
        (WrongHeadIsWritten, "only_the_expected_head_is_replaced"),
        (WrongKindIsAConflict, "the_second_sort_of_machine_is_refused"),
        (TagsAreSigned, "tags_in_use_are_listed"),
        (NewestGoesFirst, "the_oldest_row_goes_first"),
        (WalkTakesNewRows, "a_walk_ends_with_what_was_waiting"),
        (LeasesEndAtOnce, "an_operation_has_one_sender"),
        (LeasesFailUnderLoad, "racing_senders_send_each_row_once_in_order"),
        (RenewalDoesNothing, "a_lease_ends_unless_it_is_renewed"),
        (EveryoneHoldsEverything, "only_the_holder_settles_a_row"),
        (DelaysAreIgnored, "a_failure_delays_its_operation"),
        (SetAsideIsLost, "a_row_set_aside_holds_nothing_up"),
        (PutBackDiscards, "a_row_put_back_goes_first_in_its_operation"),
        (BacklogOmitsFailures, "the_backlog_is_summed_up"),
        (TombstonesOfAnyAgeGo, "old_tombstones_go_in_batches"),
        (TombstonesAllGoAtOnce, "old_tombstones_go_in_batches"),
    ] {
        let store = Twisted { defect: Some(defect), ..Twisted::default() };
        let Err(failure) = check_everything(store) else { panic!("{defect:?} went unnoticed") };
        assert_eq!(failure.check(), check, "{defect:?}: {failure}");
    }
}

#[derive(Default)]
struct Twisted {
    defect: Option<Defect>,
    inner: MemoryStore,
}

impl Twisted {
    fn has(&self, defect: Defect) -> bool {
        self.defect == Some(defect)
    }

    /// Whether a race has this defect, which then holds its window open.
    fn dawdles(&self, defect: Defect) -> bool {
        let dawdles = self.has(defect) && is_racing();
        if dawdles {
            thread::sleep(Duration::from_millis(2));
        }
        dawdles
    }
}

impl_store!(Twisted);

impl Wrapper for Twisted {
    fn inner(&self) -> &dyn FullStore {
        &self.inner
    }

    fn commit(&self, commits: Vec<Commit>) -> StoreFuture<'_, Vec<Committed>> {
        let (count, expects_head) =
            (commits.len(), commits.iter().any(|it| it.expected_head().is_some()));
        Box::pin(async move {
            match self.inner.commit(commits).await {
                Ok(_) if expects_head && self.has(WrongHeadIsWritten) => {
                    Ok(vec![Committed::Written; count])
                }
                Err(error)
                    if error.kind() == ErrorKind::WrongKind && self.has(WrongKindIsAConflict) =>
                {
                    Ok(vec![Committed::Conflict; count])
                }
                answers => answers,
            }
        })
    }

    fn blobs<'a>(
        &'a self,
        kind: &'a str,
        id: &'a str,
        keys: &'a [Digest],
    ) -> StoreFuture<'a, Vec<Option<Arc<[u8]>>>> {
        let id = if self.has(BlobsOfAnotherOperation) { "a" } else { id };
        let id = if self.has(BlobsAreLostUnderLoad) && is_racing() { "none" } else { id };
        self.inner.blobs(kind, id, keys)
    }

    fn state_tags<'a>(&'a self, kind: &'a str) -> StoreFuture<'a, Vec<u8>> {
        Box::pin(async move {
            let mut tags = self.inner.state_tags(kind).await?;
            tags.retain(|tag| *tag < 128 || !self.has(TagsAreSigned));
            Ok(tags)
        })
    }

    fn drop_tombstones<'a>(
        &'a self,
        kind: &'a str,
        before: Timestamp,
        limit: usize,
    ) -> StoreFuture<'a, u64> {
        let before = if self.has(TombstonesOfAnyAgeGo) { Timestamp::MAX } else { before };
        let limit = if self.has(TombstonesAllGoAtOnce) { usize::MAX } else { limit };
        self.inner.drop_tombstones(kind, before, limit)
    }

    fn backlog<'a>(&'a self, kind: &'a str) -> StoreFuture<'a, Backlog> {
        Box::pin(async move {
            let mut backlog = self.inner.backlog(kind).await?;
            if self.has(BacklogOmitsFailures) {
                backlog.failing = 0;
            }
            Ok(backlog)
        })
    }

    fn lease<'a>(
        &'a self,
        kind: &'a str,
        sender: &'a Sender,
        limit: usize,
    ) -> StoreFuture<'a, Leased> {
        Box::pin(async move {
            let mut sender = sender.clone();
            if self.has(LeasesEndAtOnce) || (self.has(LeasesFailUnderLoad) && is_racing()) {
                sender.set_times(sender.now(), sender.now());
            }
            let mut rows = sender.advance(self.inner.lease(kind, &sender, limit).await?);
            let mut rest = sender.places().unwrap();
            self.dawdles(LeasesFailUnderLoad);
            if self.has(NewestGoesFirst) {
                rows.reverse();
            }
            if self.has(WalkTakesNewRows) && !rest.is_empty() {
                rest.end = u64::MAX;
            }
            Ok(Leased::new(rows, rest))
        })
    }

    fn settle<'a>(
        &'a self,
        kind: &'a str,
        sender: &'a Sender,
        settlements: Vec<Settlement>,
    ) -> StoreFuture<'a, Vec<bool>> {
        let twist = |settlement: Settlement| {
            let row = Pending::new(settlement.id().into(), settlement.number(), Vec::new());
            match settlement.verdict() {
                Verdict::SetAside { .. } if self.has(SetAsideIsLost) => {
                    Settlement::new(&row, Verdict::Sent)
                }
                Verdict::Failed { error, .. } if self.has(DelaysAreIgnored) => Settlement::new(
                    &row,
                    Verdict::Failed { error: error.clone(), retry_at: Timestamp::MIN },
                ),
                _ => settlement,
            }
        };
        let settlements: Vec<_> = settlements.into_iter().map(twist).collect();
        Box::pin(async move {
            if self.has(RenewalDoesNothing)
                && settlements.iter().all(|it| *it.verdict() == Verdict::Renewed)
            {
                return Ok(vec![true; settlements.len()]);
            }
            let held = self.inner.settle(kind, sender, settlements).await?;
            Ok(held.into_iter().map(|held| held || self.has(EveryoneHoldsEverything)).collect())
        })
    }

    fn put_back<'a>(&'a self, kind: &'a str, rows: &'a [(&'a str, u64)]) -> StoreFuture<'a, u64> {
        if self.has(PutBackDiscards) {
            self.inner.discard(kind, rows)
        } else {
            self.inner.put_back(kind, rows)
        }
    }
}
