//! The tests' ordered map, which holds the store to the contract, with ways to watch and damage it.

use std::{
    collections::BTreeMap,
    mem,
    sync::{Arc, Mutex},
};

use lifecycle_core::store::{Batch, Committed, Limits, Ordered, Pair, Scan, StoreFuture};
use lifecycle_fuzz::rows::MOST_CALLS;

use crate::{bystander, map::Map};

pub type Keys = BTreeMap<Vec<u8>, Vec<u8>>;

/// The least that a database may take if every id is to fit, and the most.
pub const LIMITS: [Limits; 2] = [
    Limits { batch_keys: 100, batch_bytes: 65_536, key_bytes: 2048, value_bytes: 16_384 },
    Limits::NONE,
];

#[derive(Clone)]
pub struct Database {
    map: Map,
    /// The keys after each write, if they are wanted.
    journal: Option<Arc<Mutex<Vec<Keys>>>>,
}

impl Database {
    pub fn holding(keys: Keys, limits: Limits) -> Self {
        let map = Map::new(limits);
        map.contents().keys = keys;
        Self { map, journal: None }
    }

    /// Some keys last only from one write of a call to its next.
    pub fn with_journal() -> Self {
        Self { map: Map::new(LIMITS[0]), journal: Some(Arc::default()) }
    }

    pub fn take_journal(&self) -> Vec<Keys> {
        mem::take(&mut self.journal.as_ref().unwrap().lock().unwrap())
    }

    pub fn has_key(&self, is_wanted: impl Fn(&[u8]) -> bool) -> bool {
        self.map.contents().keys.keys().any(|key| is_wanted(key))
    }

    /// Loses, repeats, swaps or changes keys that are not the bystander's.
    pub fn suffer(&self, [sort, first, second, byte]: [u8; 4]) {
        let keys = &mut self.map.contents().keys;
        let exposed: Vec<_> = keys.keys().filter(|key| !bystander::may_need(key)).collect();
        let choose = |byte| Some(exposed[usize::from(byte).checked_rem(exposed.len())?].clone());
        let (Some(mut key), Some(other)) = (choose(first), choose(second)) else { return };
        let mut value = keys[&key].clone();
        // The first four bytes name the layout.
        let place = key.len() - 1 - usize::from(second) % (key.len() - 4).max(1);
        if sort < 128 {
            keys.remove(&key);
        }
        match sort % 8 {
            0 => return,
            1 => value = keys.insert(other, value.clone()).unwrap_or(value),
            2 => value.truncate(second.into()),
            3 => value.iter_mut().skip(second.into()).take(1).for_each(|it| *it ^= byte),
            _ if key.len() == 4 || key.len() == self.map.limits.key_bytes => {}
            4 => key[place] ^= byte,
            5 => key[place..].fill(byte),
            6 => key.truncate(place),
            _ => key.push(byte),
        }
        keys.insert(key, value);
    }

    fn count_call(&self) {
        let cost = self.map.contents().cost;
        assert!(cost.reads + cost.writes < MOST_CALLS as usize, "it is going round in circles");
    }
}

impl Ordered for Database {
    fn read<'a>(&'a self, scans: &'a [Scan]) -> StoreFuture<'a, Vec<Vec<Pair>>> {
        self.count_call();
        self.map.read(scans)
    }

    fn write<'a>(&'a self, batches: &'a [Batch]) -> StoreFuture<'a, Vec<Committed>> {
        self.count_call();
        Box::pin(async {
            let answers = self.map.write(batches).await;
            if let Some(journal) = &self.journal {
                journal.lock().unwrap().push(self.map.contents().keys.clone());
            }
            answers
        })
    }

    fn limits(&self) -> Limits {
        self.map.limits
    }
}
