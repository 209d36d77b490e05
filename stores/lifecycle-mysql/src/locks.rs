//! The first half of a write: locking the keys that its batches expect, and seeing what they hold.

use std::collections::{BTreeMap, BTreeSet};

use lifecycle_core::store::{Batch, Committed};
use sqlx::mysql::MySqlRow;

use crate::sql::{TABLE, column, lists, literal};

/// What to do about a row that another transaction has locked.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum IfLocked {
    Wait,
    /// It then looks absent, so the batch that expects it is a conflict.
    Skip,
}

/// Statements that lock and read every expected key. They go in the order of the keys, so that two
/// writes do not each hold a key that the other expects.
///
/// A key that is absent has no row to lock, so it is given a *placeholder*: a row with no value,
/// which no read sees. Locking the gap instead would deadlock two writes of neighbouring new keys.
pub(crate) fn statements(batches: &[Batch], if_locked: IfLocked) -> Vec<String> {
    let expected = || batches.iter().flat_map(|batch| &batch.expected);
    let keys: BTreeSet<&[u8]> = expected().map(|(key, _)| &key[..]).collect();
    let absent: BTreeSet<&[u8]> =
        expected().filter(|it| it.1.is_none()).map(|(key, _)| &key[..]).collect();
    // An insert waits for locks, so to keep their order it takes the other keys' too.
    let inserted = if absent.is_empty() || if_locked == IfLocked::Skip { &absent } else { &keys };
    let inserts = lists(inserted.iter().map(|key| format!("({})", literal(key)))).map(|rows| {
        format!(
            "INSERT INTO lifecycle_keys (key_bytes) VALUES {rows} \
            ON DUPLICATE KEY UPDATE key_bytes = key_bytes"
        )
    });
    let lock = match if_locked {
        IfLocked::Wait => "FOR UPDATE",
        IfLocked::Skip => "FOR UPDATE SKIP LOCKED",
    };
    let selects = lists(keys.iter().copied().map(literal)).map(|keys| {
        format!("SELECT key_bytes, value_bytes FROM {TABLE} WHERE key_bytes IN ({keys}) {lock}")
    });
    inserts.chain(selects).collect()
}

/// The rows that [`statements`] locked.
pub(crate) struct Locked<'r>(BTreeMap<&'r [u8], Option<&'r [u8]>>);

impl<'r> Locked<'r> {
    pub(crate) fn new(rows: &'r [MySqlRow]) -> sqlx::Result<Self> {
        let pairs = rows.iter().map(|row| Ok((column(row, 0)?, column(row, 1)?)));
        pairs.collect::<sqlx::Result<_>>().map(Self)
    }

    pub(crate) fn value(&self, key: &[u8]) -> Option<&'r [u8]> {
        self.0.get(key).copied().flatten()
    }

    pub(crate) fn judge(&self, batch: &Batch) -> Committed {
        if batch.expected.iter().all(|(key, value)| self.value(key) == value.as_deref()) {
            Committed::Written
        } else {
            Committed::Conflict
        }
    }

    /// The placeholders to delete if this batch is not written. If it is, it fills them all.
    pub(crate) fn placeholders_of<'b>(&self, batch: &'b Batch) -> Vec<&'b [u8]> {
        let keys = batch.expected.iter().map(|(key, _)| &key[..]);
        keys.filter(|key| self.0.get(*key) == Some(&None)).collect()
    }
}
