//! What a store remembers between calls, to save reads.

use alloc::{collections::BTreeMap, vec::Vec};
use core::sync::atomic::AtomicBool;
use std::sync::{Mutex, MutexGuard, PoisonError};

use lru::LruCache;

use super::keys::Key;
use crate::store::MachineSort;

/// More than are loaded and not yet committed at any one time, on a busy host.
const MOST_RECORDS: usize = 4096;

pub(super) struct Memo {
    /// The records last read or written. A commit learns from one which index entries to remove. A
    /// stale one does no harm, because the commit expects its exact bytes.
    records: Mutex<LruCache<Key, Vec<u8>>>,
    sorts: Mutex<BTreeMap<&'static str, MachineSort>>,
    /// Whether the database was seen to hold no newer layout.
    pub knows_layout: AtomicBool,
}

impl Default for Memo {
    fn default() -> Self {
        let (sorts, knows_layout) = Default::default();
        Self { records: Mutex::new(LruCache::unbounded()), sorts, knows_layout }
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    // No caller's code runs under these locks, so a poisoned one guards nothing half-written.
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Memo {
    pub fn take_record(&self, key: &Key) -> Option<Vec<u8>> {
        lock(&self.records).pop(key)
    }

    pub fn note_record(&self, key: Key, bytes: Vec<u8>) {
        let mut records = lock(&self.records);
        records.put(key, bytes);
        if records.len() > MOST_RECORDS {
            records.pop_lru();
        }
    }

    pub fn sort_of(&self, kind: &str) -> Option<MachineSort> {
        lock(&self.sorts).get(kind).copied()
    }

    pub fn note_sort(&self, kind: &'static str, sort: MachineSort) {
        lock(&self.sorts).insert(kind, sort);
    }
}
