//! The checks of the provided methods fail a memory store whose answers are twisted.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    thread,
    time::Duration,
};

use lifecycle_core::{
    Digest, ErrorKind, MemoryStore, Timestamp, block_on, conformance,
    store::{
        Backlog, Commit, Committed, Leased, Loaded, Outbox, Pending, Plan, Query, Sender,
        Settlement, Store, StoreFuture, Verdict, attach_blob,
    },
};

use super::{Naive, is_racing};
use crate::suite::{check_provided, on_a_thread};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Defect {
    LoadOmitsBlobs,
    EveryLoadAttachesBlobs,
    BlobsOfAnotherOperation,
    BlobsAreReadLater,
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

#[test]
fn the_store_passes_without_a_defect() {
    check_provided(Twisted::default()).unwrap();
}

#[test]
fn each_defect_fails_the_check_that_is_about_it() {
    for (defect, check) in [
        (LoadOmitsBlobs, "blobs_stay_until_they_are_dropped"),
        (EveryLoadAttachesBlobs, "blobs_stay_until_they_are_dropped"),
        (BlobsOfAnotherOperation, "blobs_belong_to_one_operation"),
        (BlobsAreReadLater, "head_and_blobs_are_read_together"),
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
        let Err(failure) = check_provided(store) else { panic!("{defect:?} went unnoticed") };
        assert_eq!(failure.check(), check, "{defect:?}: {failure}");
    }
}

#[test]
fn a_store_that_leaves_the_defaults_passes_none_of_their_checks() {
    let store = Arc::new(Naive::default());
    block_on(conformance::check_blobs(&store)).unwrap_err();
    block_on(conformance::check_machines(&store)).unwrap_err();
    block_on(conformance::check_leases(&store)).unwrap_err();
    block_on(conformance::check_tombstones(&store)).unwrap_err();
    block_on(conformance::check_families(&store)).unwrap_err();
    block_on(conformance::check_search(&store)).unwrap_err();
    block_on(conformance::check_blob_races(store.clone(), on_a_thread)).unwrap_err();
    block_on(conformance::check_lease_races(store, on_a_thread)).unwrap_err();
}

#[derive(Default)]
struct Twisted {
    defect: Option<Defect>,
    inner: MemoryStore,
    /// The key of every blob that was offered, by kind.
    keys: Mutex<HashMap<&'static str, Vec<Digest>>>,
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

impl Store for Twisted {
    fn load<'a>(&'a self, kind: &'a str, ids: &'a [&'a str]) -> StoreFuture<'a, Vec<Loaded>> {
        Box::pin(async move {
            let mut loaded = self.inner.load_without_blobs(kind, ids).await?;
            if self.dawdles(BlobsAreReadLater)
                && let [Loaded::Found { values, .. }] = &mut loaded[..]
            {
                let keys = self.keys.lock().unwrap()[kind].clone();
                for (key, blob) in keys.iter().zip(self.inner.blobs(kind, ids[0], &keys).await?) {
                    blob.inspect(|bytes| attach_blob(values, key, bytes));
                }
            } else if !self.has(LoadOmitsBlobs) {
                loaded = self.inner.load(kind, ids).await?;
            }
            Ok(loaded)
        })
    }

    fn commit(&self, commits: Vec<Commit>) -> StoreFuture<'_, Vec<Committed>> {
        for commit in &commits {
            let mut keys = self.keys.lock().unwrap();
            let keys = keys.entry(commit.kind()).or_default();
            for (key, _) in commit.write().iter().flat_map(|write| write.added_blobs()) {
                keys.extend((!keys.contains(key)).then_some(key));
            }
        }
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

    fn log<'a>(
        &'a self,
        kind: &'a str,
        id: &'a str,
        after: u64,
        limit: usize,
    ) -> StoreFuture<'a, Vec<Vec<u8>>> {
        self.inner.log(kind, id, after, limit)
    }

    fn keeps_outbox(&self) -> bool {
        true
    }

    fn keeps_blobs(&self) -> bool {
        true
    }

    fn load_without_blobs<'a>(
        &'a self,
        kind: &'a str,
        ids: &'a [&'a str],
    ) -> StoreFuture<'a, Vec<Loaded>> {
        if self.has(EveryLoadAttachesBlobs) {
            self.inner.load(kind, ids)
        } else {
            self.inner.load_without_blobs(kind, ids)
        }
    }

    fn blobs<'a>(
        &'a self,
        kind: &'a str,
        id: &'a str,
        keys: &'a [Digest],
    ) -> StoreFuture<'a, Vec<Option<Arc<[u8]>>>> {
        self.inner.blobs(kind, if self.has(BlobsOfAnotherOperation) { "a" } else { id }, keys)
    }
}

impl Query for Twisted {
    fn search<'a>(
        &'a self,
        kind: &'a str,
        plan: &'a Plan,
        limit: usize,
    ) -> StoreFuture<'a, Vec<(Timestamp, String)>> {
        self.inner.search(kind, plan, limit)
    }

    fn count_by_state<'a>(
        &'a self,
        kind: &'a str,
        plan: &'a Plan,
    ) -> StoreFuture<'a, Vec<(u8, u64)>> {
        self.inner.count_by_state(kind, plan)
    }

    fn due<'a>(
        &'a self,
        kind: &'a str,
        until: Timestamp,
        after: Option<(Timestamp, &'a str)>,
        limit: usize,
    ) -> StoreFuture<'a, Vec<(Timestamp, String)>> {
        self.inner.due(kind, until, after, limit)
    }

    fn state_tags<'a>(&'a self, kind: &'a str) -> StoreFuture<'a, Option<Vec<u8>>> {
        Box::pin(async move {
            let mut tags = self.inner.state_tags(kind).await?.unwrap();
            tags.retain(|tag| *tag < 128 || !self.has(TagsAreSigned));
            Ok(Some(tags))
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

    fn backlog<'a>(&'a self, kind: &'a str) -> StoreFuture<'a, Option<Backlog>> {
        Box::pin(async move {
            let mut backlog = self.inner.backlog(kind).await?.unwrap();
            if self.has(BacklogOmitsFailures) {
                backlog.failing = 0;
            }
            Ok(Some(backlog))
        })
    }
}

impl Outbox for Twisted {
    fn pending<'a>(
        &'a self,
        kind: &'a str,
        after: Option<(&'a str, u64)>,
        limit: usize,
    ) -> StoreFuture<'a, Vec<Pending>> {
        self.inner.pending(kind, after, limit)
    }

    fn acknowledge<'a>(&'a self, kind: &'a str, id: &'a str, number: u64) -> StoreFuture<'a, ()> {
        self.inner.acknowledge(kind, id, number)
    }

    fn lease<'a>(
        &'a self,
        kind: &'a str,
        sender: &'a Sender,
        limit: usize,
    ) -> StoreFuture<'a, Option<Leased>> {
        Box::pin(async move {
            let mut sender = sender.clone();
            if self.has(LeasesEndAtOnce) || (self.has(LeasesFailUnderLoad) && is_racing()) {
                sender.set_times(sender.now(), sender.now());
            }
            if self.has(DelaysAreIgnored) {
                sender = sender.ignoring_delays();
            }
            let mut rows = sender.advance(self.inner.lease(kind, &sender, limit).await?.unwrap());
            let mut rest = sender.places().unwrap();
            self.dawdles(LeasesFailUnderLoad);
            if self.has(NewestGoesFirst) {
                rows.reverse();
            }
            if self.has(WalkTakesNewRows) && !rest.is_empty() {
                rest.end = u64::MAX;
            }
            Ok(Some(Leased::new(rows, rest)))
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

    fn list_set_aside<'a>(
        &'a self,
        kind: &'a str,
        after: Option<(&'a str, u64)>,
        limit: usize,
    ) -> StoreFuture<'a, Vec<Pending>> {
        self.inner.list_set_aside(kind, after, limit)
    }

    fn put_back<'a>(&'a self, kind: &'a str, rows: &'a [(&'a str, u64)]) -> StoreFuture<'a, u64> {
        if self.has(PutBackDiscards) {
            self.inner.discard(kind, rows)
        } else {
            self.inner.put_back(kind, rows)
        }
    }

    fn discard<'a>(&'a self, kind: &'a str, rows: &'a [(&'a str, u64)]) -> StoreFuture<'a, u64> {
        self.inner.discard(kind, rows)
    }
}
