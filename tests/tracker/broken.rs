//! The conformance suite fails stores that are broken on purpose, and names what is wrong.

mod twisted;

use std::{
    cmp::Ordering,
    collections::BTreeMap,
    future::ready,
    sync::{Arc, Mutex},
    thread,
    time::Duration,
};

use lifecycle_core::{
    Digest, Error, MemoryStore, StoreFault, Timestamp, block_on,
    conformance::{self, Failure},
    store::{
        Commit, Committed, Condition, FullStore, Leased, Loaded, Order, Pending, Plan, Projection,
        Sender, Settlement, StoreFuture,
    },
};

use crate::suite::on_a_thread;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Defect {
    NoVersionCheck,
    LogSurvivesConflict,
    ReferencesSurviveConflict,
    OutboxSurvivesConflict,
    LogLagsBehindHead,
    CheckIsNotAtomic,
    BatchStopsAtConflict,
    UnchangedValuesAreErased,
    LargeValuesAreCut,
    NoTombstone,
    PurgeEmptiesOutbox,
    KeyIsMerelyJoined,
    IdsIgnoreCase,
    ListsIgnoreCase,
    PagesOverlap,
    DueTimesInSeconds,
    FailsBefore1970,
    PanicsOnAnotherThread,
}

use Defect::*;

use crate::wrapper::{Wrapper, impl_store};

/// The store has only the simplest of queries and of outboxes, so those checks stop at the first
/// that is about something else.
fn check_everything(store: Naive) -> Result<(), Failure> {
    let up_to = |check, result: Result<(), Failure>| {
        result.or_else(|failure| if failure.check() == check { Ok(()) } else { Err(failure) })
    };
    block_on(async {
        conformance::check_store(&store).await?;
        up_to("tags_in_use_are_listed", conformance::check_query(&store).await)?;
        up_to("the_oldest_row_goes_first", conformance::check_outbox(&store).await)?;
        conformance::check_races(store, on_a_thread).await
    })
}

#[test]
fn the_store_passes_without_a_defect() {
    check_everything(Naive::default()).unwrap();
}

#[test]
fn each_defect_fails_the_check_that_is_about_it() {
    let cases: [(_, &[_]); _] = [
        (NoVersionCheck, &["only_the_stored_version_is_replaced"]),
        (LogSurvivesConflict, &["a_conflict_writes_nothing"]),
        (ReferencesSurviveConflict, &["a_conflict_changes_no_index"]),
        (OutboxSurvivesConflict, &["a_conflict_notifies_nobody"]),
        (LogLagsBehindHead, &["head_and_log_appear_together"]),
        (CheckIsNotAtomic, &["one_creation_wins", "no_update_is_lost"]),
        (BatchStopsAtConflict, &["a_conflict_does_not_stop_a_batch"]),
        (UnchangedValuesAreErased, &["only_the_stored_version_is_replaced"]),
        (LargeValuesAreCut, &["any_bytes_come_back"]),
        (NoTombstone, &["a_conflict_does_not_stop_a_batch"]),
        (PurgeEmptiesOutbox, &["waiting_rows_outlive_a_purge"]),
        (KeyIsMerelyJoined, &["kinds_are_kept_apart"]),
        (IdsIgnoreCase, &["any_text_is_an_id"]),
        (ListsIgnoreCase, &["ids_are_paged_in_byte_order"]),
        (PagesOverlap, &["ids_are_paged_in_byte_order"]),
        (DueTimesInSeconds, &["due_times_are_paged_in_order"]),
        (FailsBefore1970, &["extreme_columns_are_accepted"]),
        (PanicsOnAnotherThread, &["one_creation_wins"]),
    ];
    for (defect, checks) in cases {
        let store = Naive { defect: Some(defect), ..Naive::default() };
        let Err(failure) = check_everything(store) else { panic!("{defect:?} went unnoticed") };
        assert!(checks.contains(&failure.check()), "{defect:?}: {failure}");
        assert!(failure.to_string().contains(failure.check()));
    }
}

/// The plainest store that the public API allows: it scans for everything.
#[derive(Default)]
struct Naive {
    defect: Option<Defect>,
    rows: Mutex<BTreeMap<(String, String), Row>>,
    /// Takes the calls that no defect here is about.
    empty: MemoryStore,
}

#[derive(Default)]
struct Row {
    version: u64,
    purged: bool,
    head: Vec<u8>,
    values: Vec<u8>,
    blobs: BTreeMap<[u8; 32], Arc<[u8]>>,
    projection: Option<Projection>,
    log: BTreeMap<u64, Vec<u8>>,
    references: Vec<(String, String)>,
    outbox: BTreeMap<u64, Vec<u8>>,
}

fn done<T: Send + 'static>(answer: T) -> StoreFuture<'static, T> {
    Box::pin(ready(Ok(answer)))
}

/// Contenders run on threads with no name. Only they need a window held open.
fn is_racing() -> bool {
    thread::current().name().is_none()
}

impl Naive {
    fn has(&self, defect: Defect) -> bool {
        self.defect == Some(defect)
    }

    fn with_row<T>(&self, kind: &str, id: &str, visit: impl FnOnce(&mut Row) -> T) -> T {
        let key = match self.defect {
            Some(KeyIsMerelyJoined) => (String::new(), format!("{kind}{id}")),
            Some(IdsIgnoreCase) => (kind.into(), id.to_lowercase()),
            _ => (kind.into(), id.into()),
        };
        visit(self.rows.lock().unwrap().entry(key).or_default())
    }

    fn scan<I: IntoIterator>(&self, kind: &str, visit: impl Fn(&str, &Row) -> I) -> Vec<I::Item> {
        let rows = self.rows.lock().unwrap();
        let rest = rows.range((kind.to_owned(), String::new())..);
        rest.take_while(|(key, _)| key.0 == kind)
            .flat_map(|(key, row)| visit(&key.1, row))
            .collect()
    }

    fn window(&self, defect: Defect) {
        if self.has(defect) && is_racing() {
            thread::sleep(Duration::from_millis(2));
        }
    }

    fn apply(&self, commit: &Commit) -> Committed {
        let (kind, id) = (commit.kind(), commit.id());
        let is_current = |row: &mut Row| {
            !row.purged
                && row.version == commit.expected_version()
                && commit.expected_head().is_none_or(|head| head == row.head)
        };
        let checked_early = self.has(CheckIsNotAtomic).then(|| self.with_row(kind, id, is_current));
        self.window(CheckIsNotAtomic);
        let wins = self.with_row(kind, id, |row| {
            let wins = self.has(NoVersionCheck) || checked_early.unwrap_or(is_current(row));
            self.write(row, commit, wins);
            wins
        });
        if wins && self.has(LogLagsBehindHead) {
            self.window(LogLagsBehindHead);
            self.with_row(kind, id, |row| row.log.extend(log_rows(commit, false)));
        }
        if wins { Committed::Written } else { Committed::Conflict }
    }

    fn write(&self, row: &mut Row, commit: &Commit, wins: bool) {
        if (wins && !self.has(LogLagsBehindHead)) || self.has(LogSurvivesConflict) {
            row.log.extend(log_rows(commit, false));
        }
        if wins || self.has(OutboxSurvivesConflict) {
            row.outbox.extend(log_rows(commit, true));
        }
        if wins || self.has(ReferencesSurviveConflict) {
            row.references.extend(commit.write().iter().flat_map(|w| w.references().to_vec()));
        }
        match commit.write() {
            _ if !wins => {}
            Some(write) => {
                row.version = commit.version();
                row.head = write.head().into();
                row.blobs
                    .retain(|key, _| !write.dropped_blobs().contains(&Digest::from_bytes(*key)));
                row.blobs.extend(
                    write.added_blobs().iter().map(|(key, it)| (*key.as_bytes(), it.clone())),
                );
                row.projection = Some(write.projection().clone());
                if write.values().is_some() || self.has(UnchangedValuesAreErased) {
                    row.values = write.values().unwrap_or_default().into();
                }
                if self.has(LargeValuesAreCut) {
                    row.values.truncate(65_535);
                }
            }
            None => {
                let kept = (!self.has(PurgeEmptiesOutbox)).then(|| row.outbox.clone());
                let (purged, outbox) = (!self.has(NoTombstone), kept.unwrap_or_default());
                *row = Row { purged, outbox, ..Row::default() };
            }
        }
    }

    /// The time, id and state tag of each operation that the plan finds, on any page.
    fn select(&self, kind: &str, plan: &Plan) -> Vec<((Timestamp, String), u8)> {
        let times =
            plan.earliest().unwrap_or(Timestamp::MIN)..=plan.latest().unwrap_or(Timestamp::MAX);
        self.scan(kind, |id, row| {
            let projection = row.projection.as_ref()?;
            let holds = |condition: &Condition| match condition {
                Condition::States(tags) => tags.contains(&projection.state_tag()),
                Condition::Cause(cause) => projection.cause() == Some(*cause),
                Condition::UnsettledEffects => projection.has_unsettled_effects(),
                Condition::Flagged => projection.is_flagged(),
                Condition::Reference { name, value } => {
                    row.references.contains(&(name.clone(), value.clone()))
                }
                _ => unreachable!("the suite asks for {condition:?}"),
            };
            let is_found = times.contains(&projection.created_at())
                && plan.lead().into_iter().chain(plan.checks()).all(holds);
            is_found.then(|| ((projection.created_at(), id.into()), projection.state_tag()))
        })
    }
}

fn log_rows(commit: &Commit, only_marked: bool) -> impl Iterator<Item = (u64, Vec<u8>)> {
    let rows = commit.write().into_iter().flat_map(|write| write.log());
    rows.filter(move |row| row.notifies() || !only_marked).map(|r| (r.number(), r.bytes().into()))
}

impl_store!(Naive);

impl Wrapper for Naive {
    fn inner(&self) -> &dyn FullStore {
        &self.empty
    }

    fn blobs<'a>(
        &'a self,
        kind: &'a str,
        id: &'a str,
        keys: &'a [Digest],
    ) -> StoreFuture<'a, Vec<Option<Arc<[u8]>>>> {
        done(self.with_row(kind, id, |row| {
            keys.iter().map(|key| row.blobs.get(key.as_bytes()).cloned()).collect()
        }))
    }

    fn lease<'a>(&'a self, kind: &'a str, _: &'a Sender, _: usize) -> StoreFuture<'a, Leased> {
        let rows = self.scan(kind, |id, row| {
            Vec::from_iter(row.outbox.iter().map(|(n, it)| Pending::new(id.into(), *n, it.clone())))
        });
        done(Leased::new(rows, 0..0))
    }

    fn settle<'a>(
        &'a self,
        kind: &'a str,
        _: &'a Sender,
        settlements: Vec<Settlement>,
    ) -> StoreFuture<'a, Vec<bool>> {
        let remove = |it: &Settlement| {
            self.with_row(kind, it.id(), |row| row.outbox.remove(&it.number()).is_some())
        };
        done(settlements.iter().map(remove).collect())
    }

    fn load<'a>(&'a self, kind: &'a str, ids: &'a [&'a str]) -> StoreFuture<'a, Vec<Loaded>> {
        let load = |row: &mut Row| match row.version {
            _ if row.purged => Loaded::Purged,
            0 => Loaded::Missing,
            version => {
                Loaded::Found { version, head: row.head.clone(), values: row.values.clone() }
            }
        };
        done(ids.iter().map(|id| self.with_row(kind, id, load)).collect())
    }

    fn commit(&self, commits: Vec<Commit>) -> StoreFuture<'_, Vec<Committed>> {
        assert!(!(self.has(PanicsOnAnotherThread) && is_racing()), "this store panics on purpose");
        let mut writes = commits.iter().filter_map(Commit::write);
        if self.has(FailsBefore1970)
            && writes.any(|w| w.projection().created_at() < Timestamp::UNIX_EPOCH)
        {
            return Box::pin(ready(Err(Error::store(StoreFault::Other, "time out of range"))));
        }
        let mut answers = Vec::new();
        for commit in &commits {
            let stopped = self.has(BatchStopsAtConflict) && answers.contains(&Committed::Conflict);
            answers.push(if stopped { Committed::Conflict } else { self.apply(commit) });
        }
        done(answers)
    }

    fn log<'a>(
        &'a self,
        kind: &'a str,
        id: &'a str,
        after: u64,
        limit: usize,
    ) -> StoreFuture<'a, Vec<Vec<u8>>> {
        done(self.with_row(kind, id, |row| {
            let rest = row.log.iter().filter(|(number, _)| **number > after);
            rest.take(limit).map(|(_, bytes)| bytes.clone()).collect()
        }))
    }

    fn search<'a>(
        &'a self,
        kind: &'a str,
        plan: &'a Plan,
        limit: usize,
    ) -> StoreFuture<'a, Vec<(Timestamp, String)>> {
        let mut places: Vec<_> =
            self.select(kind, plan).into_iter().map(|(place, _)| place).collect();
        places.sort();
        if self.has(ListsIgnoreCase) {
            places.sort_by_key(|(time, id)| (*time, id.to_lowercase()));
        }
        let mut past = Ordering::Greater;
        if plan.order() == Order::Newest {
            places.reverse();
            past = Ordering::Less;
        }
        places.retain(|(time, id)| {
            let side = plan.after().map_or(past, |after| (*time, &**id).cmp(&after));
            side == past || (self.has(PagesOverlap) && side.is_eq())
        });
        places.truncate(limit);
        done(places)
    }

    fn count_by_state<'a>(
        &'a self,
        kind: &'a str,
        plan: &'a Plan,
    ) -> StoreFuture<'a, Vec<(u8, u64)>> {
        let mut counts = BTreeMap::new();
        for (_, tag) in self.select(kind, plan) {
            *counts.entry(tag).or_default() += 1;
        }
        done(counts.into_iter().collect())
    }

    fn due<'a>(
        &'a self,
        kind: &'a str,
        until: Timestamp,
        after: Option<(Timestamp, &'a str)>,
        limit: usize,
    ) -> StoreFuture<'a, Vec<(Timestamp, String)>> {
        let unit = if self.has(DueTimesInSeconds) { 1_000_000 } else { 1 };
        let mut due = self.scan(kind, |id, row| {
            let micros = row.projection.as_ref()?.due_at()?.unix_micros();
            Some((Timestamp::from_unix_micros(micros / unit * unit), id.to_owned()))
        });
        due.retain(|(time, id)| *time <= until && Some((*time, &**id)) > after);
        due.sort();
        due.truncate(limit);
        done(due)
    }
}
