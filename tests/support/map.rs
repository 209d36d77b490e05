//! An ordered database in a map, which panics if the store breaks a promise that the contract makes.

#![allow(dead_code, reason = "each test binary uses a part")]

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, Mutex, MutexGuard},
};

use lifecycle_core::{
    Error, StoreFault,
    store::{Batch, Committed, Direction, Limits, Ordered, OrderedStore, Pair, Scan, StoreFuture},
};

pub const TIGHT: Limits =
    Limits { batch_keys: 128, batch_bytes: 2_000_000, key_bytes: 2048, value_bytes: 100_000 };

/// Clones share the keys.
#[derive(Clone)]
pub struct Map {
    pub limits: Limits,
    contents: Arc<Mutex<Contents>>,
}

#[derive(Default)]
pub struct Contents {
    pub keys: BTreeMap<Vec<u8>, Vec<u8>>,
    pub cost: Cost,
    /// How many more writes work, if they are to stop.
    pub writes_left: Option<usize>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Cost {
    pub reads: usize,
    pub pairs_read: usize,
    pub most_pairs_in_a_scan: usize,
    pub writes: usize,
    pub keys_written: usize,
    pub bytes_written: usize,
}

impl Map {
    pub fn new(limits: Limits) -> Self {
        Self { limits, contents: Arc::default() }
    }

    /// A store that remembers nothing, like one on another host.
    pub fn store(&self) -> OrderedStore<Self> {
        OrderedStore::new(self.clone())
    }

    pub fn contents(&self) -> MutexGuard<'_, Contents> {
        self.contents.lock().unwrap()
    }

    pub fn scan(&self, scans: &[Scan]) -> Vec<Vec<Pair>> {
        let Contents { keys, cost, .. } = &mut *self.contents();
        let answer = |scan: &Scan| {
            let pairs = keys.range(scan.start.clone()..scan.end.clone());
            let pairs = pairs.map(|(key, value)| (key.clone(), value.clone()));
            match scan.direction {
                Direction::Ascending => pairs.take(scan.limit as usize).collect(),
                Direction::Descending => pairs.rev().take(scan.limit as usize).collect(),
            }
        };
        let answers: Vec<Vec<Pair>> = scans.iter().map(answer).collect();
        cost.reads += 1;
        cost.pairs_read += answers.iter().map(Vec::len).sum::<usize>();
        cost.most_pairs_in_a_scan =
            answers.iter().map(Vec::len).fold(cost.most_pairs_in_a_scan, usize::max);
        answers
    }

    fn check(&self, batches: &[Batch]) {
        assert!(!batches.is_empty());
        let mut changers = BTreeMap::new();
        for (index, Batch { expected, changes }) in batches.iter().enumerate() {
            assert!(!changes.is_empty());
            assert!(expected.len() + changes.len() <= self.limits.batch_keys);
            assert!(bytes(expected) + bytes(changes) <= self.limits.batch_bytes);
            for (key, value) in expected.iter().chain(changes) {
                assert!(key.len() <= self.limits.key_bytes);
                assert!(value.as_ref().map_or(0, Vec::len) <= self.limits.value_bytes);
            }
            for (key, _) in changes {
                assert!(changers.insert(key, index).is_none(), "{key:?} is changed twice");
            }
            assert_eq!(BTreeSet::from_iter(expected.iter().map(|it| &it.0)).len(), expected.len());
            for (absent, _) in expected.iter().filter(|(_, value)| value.is_none()) {
                assert!(changes.iter().any(|(key, value)| key == absent && value.is_some()));
            }
        }
        for (index, batch) in batches.iter().enumerate() {
            assert!(
                batch.expected.iter().all(|it| changers.get(&it.0).is_none_or(|by| *by == index))
            );
        }
    }
}

fn bytes(pairs: &[(Vec<u8>, Option<Vec<u8>>)]) -> usize {
    pairs.iter().map(|(key, value)| key.len() + value.as_ref().map_or(0, Vec::len)).sum()
}

impl Contents {
    pub fn holds(&self, expected: &[(Vec<u8>, Option<Vec<u8>>)]) -> bool {
        expected.iter().all(|(key, value)| self.keys.get(key) == value.as_ref())
    }

    pub fn change(&mut self, changes: &[(Vec<u8>, Option<Vec<u8>>)]) {
        self.cost.keys_written += changes.len();
        self.cost.bytes_written += bytes(changes);
        for (key, value) in changes {
            match value {
                Some(value) => self.keys.insert(key.clone(), value.clone()),
                None => self.keys.remove(key),
            };
        }
    }

    pub fn apply(&mut self, batch: &Batch) -> Committed {
        if !self.holds(&batch.expected) {
            return Committed::Conflict;
        }
        self.change(&batch.changes);
        Committed::Written
    }
}

impl Ordered for Map {
    fn read<'a>(&'a self, scans: &'a [Scan]) -> StoreFuture<'a, Vec<Vec<Pair>>> {
        assert!(!scans.is_empty());
        for Scan { start, end, limit, .. } in scans {
            assert!(
                start < end && *limit > 0 && start.len().max(end.len()) <= self.limits.key_bytes
            );
        }
        Box::pin(async { Ok(self.scan(scans)) })
    }

    fn write<'a>(&'a self, batches: &'a [Batch]) -> StoreFuture<'a, Vec<Committed>> {
        self.check(batches);
        Box::pin(async {
            let mut contents = self.contents();
            if contents.writes_left == Some(0) {
                return Err(Error::store(StoreFault::Disconnected, "the line went dead"));
            }
            contents.writes_left = contents.writes_left.map(|left| left - 1);
            contents.cost.writes += 1;
            Ok(batches.iter().map(|batch| contents.apply(batch)).collect())
        })
    }

    fn limits(&self) -> Limits {
        self.limits
    }
}
