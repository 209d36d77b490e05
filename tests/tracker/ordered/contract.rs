//! `check_ordered` passes a sound database, and names the rule that each broken one breaks.

use lifecycle_core::{
    conformance::{Failure, check_ordered},
    store::{Batch, Committed, Direction, Limits, Ordered, Pair, Scan, StoreFuture},
};
use tokio::task::yield_now;

use crate::map::{Map, TIGHT};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Defect {
    KeepsDeletedKeys,
    DropsEmptyValues,
    IncludesTheEnd,
    SortsBytesAsSigned,
    LimitsBeforeReversing,
    GivesOnlyAPage,
    TakesEmptyForAbsent,
    ChecksOnlyChangedKeys,
    WritesDespiteAConflict,
    StopsAtAConflict,
    CutsLongKeys,
    TakesTooFewKeys,
    LocksNothing,
    LocksOnlyAbsentKeys,
    LocksOnlyChangedKeys,
    ReadsScansApart,
    WritesKeysApart,
}
use Defect::*;

struct Broken(Map, Defect);

impl Broken {
    fn answer(&self, scan: &Scan) -> Vec<Pair> {
        let mut asked = scan.clone();
        match self.1 {
            IncludesTheEnd => asked.end.push(0),
            LimitsBeforeReversing => asked.direction = Direction::Ascending,
            GivesOnlyAPage => asked.limit = asked.limit.min(1000),
            _ => {}
        }
        let mut pairs = self.0.scan(&[asked]).concat();
        match self.1 {
            SortsBytesAsSigned => {
                pairs.sort_by_key(|(key, _)| Vec::from_iter(key.iter().map(|byte| *byte as i8)));
            }
            LimitsBeforeReversing if scan.direction == Direction::Descending => pairs.reverse(),
            _ => {}
        }
        pairs
    }

    async fn apply(&self, mut batch: Batch) -> Committed {
        let changed: Vec<_> = batch.changes.iter().map(|(key, _)| key.clone()).collect();
        let is_empty = |key: &Vec<u8>| self.0.contents().keys.get(key).is_some_and(Vec::is_empty);
        match self.1 {
            KeepsDeletedKeys => batch.changes.retain(|(_, value)| value.is_some()),
            DropsEmptyValues => batch.changes.retain(|(_, value)| *value != Some(Vec::new())),
            TakesEmptyForAbsent => batch.expected.retain(|it| it.1.is_some() || !is_empty(&it.0)),
            ChecksOnlyChangedKeys => batch.expected.retain(|(key, _)| changed.contains(key)),
            CutsLongKeys => batch.changes.iter_mut().for_each(|(key, _)| key.truncate(767)),
            _ => {}
        }
        if !self.0.contents().holds(&batch.expected) {
            if self.1 == WritesDespiteAConflict {
                self.0.contents().change(&batch.changes[..1]);
            }
            return Committed::Conflict;
        }
        // Others run between that check and the write. What is still checked then is what is locked.
        yield_now().await;
        match self.1 {
            LocksNothing => batch.expected.clear(),
            LocksOnlyAbsentKeys => batch.expected.retain(|(_, value)| value.is_none()),
            LocksOnlyChangedKeys => batch.expected.retain(|(key, _)| changed.contains(key)),
            _ => {}
        }
        let rest = batch.changes.split_off(if self.1 == WritesKeysApart {
            1
        } else {
            batch.changes.len()
        });
        let answer = self.0.contents().apply(&batch);
        if answer == Committed::Written {
            yield_now().await;
            self.0.contents().change(&rest);
        }
        answer
    }
}

impl Ordered for Broken {
    fn read<'a>(&'a self, scans: &'a [Scan]) -> StoreFuture<'a, Vec<Vec<Pair>>> {
        Box::pin(async move {
            let mut answers = Vec::new();
            for scan in scans {
                answers.push(self.answer(scan));
                if self.1 == ReadsScansApart {
                    yield_now().await;
                }
            }
            Ok(answers)
        })
    }

    fn write<'a>(&'a self, batches: &'a [Batch]) -> StoreFuture<'a, Vec<Committed>> {
        Box::pin(async move {
            let mut answers = Vec::new();
            for batch in batches {
                let stops = self.1 == StopsAtAConflict && answers.contains(&Committed::Conflict);
                answers.push(if stops {
                    Committed::Conflict
                } else {
                    self.apply(batch.clone()).await
                });
            }
            Ok(answers)
        })
    }

    fn limits(&self) -> Limits {
        if self.1 == TakesTooFewKeys { Limits { batch_keys: 25, ..TIGHT } } else { TIGHT }
    }
}

/// On one thread, so that tasks overlap exactly where they yield.
async fn check(database: impl Ordered + 'static) -> Result<(), Failure> {
    check_ordered(database, |task| drop(tokio::spawn(task))).await
}

#[tokio::test]
async fn a_sound_database_passes() {
    check(Map::new(TIGHT)).await.unwrap();
    check(Map::new(Limits::NONE)).await.unwrap();
    let least =
        Limits { batch_keys: 100, batch_bytes: 65_536, key_bytes: 128, value_bytes: 16_384 };
    check(Map::new(least)).await.unwrap();
}

#[tokio::test]
async fn each_defect_is_named() {
    let cases = [
        (KeepsDeletedKeys, "a_put_replaces_and_a_delete_removes"),
        (DropsEmptyValues, "any_bytes_are_a_value"),
        (IncludesTheEnd, "a_range_has_its_start_and_not_its_end"),
        (SortsBytesAsSigned, "keys_sort_by_their_bytes"),
        (LimitsBeforeReversing, "a_scan_goes_from_either_end_up_to_its_limit"),
        (GivesOnlyAPage, "scans_are_answered_whole_and_in_order"),
        (TakesEmptyForAbsent, "a_batch_applies_only_if_all_is_as_expected"),
        (ChecksOnlyChangedKeys, "a_batch_applies_only_if_all_is_as_expected"),
        (WritesDespiteAConflict, "a_batch_applies_only_if_all_is_as_expected"),
        (StopsAtAConflict, "a_conflict_does_not_stop_other_batches"),
        (CutsLongKeys, "what_the_limits_allow_is_taken"),
        (TakesTooFewKeys, "what_the_limits_allow_is_taken"),
        (LocksNothing, "an_absent_key_is_created_once"),
        (LocksOnlyAbsentKeys, "a_changed_key_is_held_until_the_write"),
        (LocksOnlyChangedKeys, "a_key_that_is_only_expected_is_held_too"),
        (ReadsScansApart, "a_read_sees_all_of_a_batch_or_none"),
        (WritesKeysApart, "a_read_sees_all_of_a_batch_or_none"),
    ];
    for (defect, rule) in cases {
        let failure = check(Broken(Map::new(TIGHT), defect)).await.err();
        assert_eq!(failure.as_ref().map(Failure::check), Some(rule), "{defect:?}: {failure:?}");
    }
}
