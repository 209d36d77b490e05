//! What a tracker remembers between calls, so as not to read it again.
//!
//! A stale item does no harm. A cached blob is used only when a fresh read names its hash. A cached
//! operation is used only for a commit, which the store refuses unless its version and head are
//! unchanged.

use alloc::{boxed::Box, string::String, vec::Vec};
use std::sync::{Mutex, MutexGuard, PoisonError};

use lru::LruCache;

use crate::{operation::untyped::Untyped, store::blob::Blobs};

pub(in crate::tracker) const DEFAULT_SIZE: usize = 64 << 20;
/// Roughly what an item takes besides its values and its head.
const OVERHEAD: usize = 2048;
/// Roughly what a held head takes, packed and decoded together, for each byte that is stored.
const HEAD_FACTOR: usize = 4;

/// A running operation as its worker last wrote it.
pub(super) struct Held {
    pub operation: Box<Untyped>,
    pub head: Vec<u8>,
}

struct Item {
    blobs: Blobs,
    held: Option<Held>,
    size: usize,
}

struct Items {
    by_id: LruCache<String, Item>,
    size: usize,
}

/// Forgets the least recently used operation whenever it would pass its size.
pub(in crate::tracker) struct Cache {
    limit: usize,
    items: Mutex<Items>,
}

impl Cache {
    pub fn new(limit: usize) -> Self {
        Self { limit, items: Mutex::new(Items { by_id: LruCache::unbounded(), size: 0 }) }
    }

    fn items(&self) -> MutexGuard<'_, Items> {
        // No caller's code runs under the lock, so a poisoned one guards nothing half-written.
        self.items.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn blobs(&self, id: &str) -> Option<Blobs> {
        self.items().by_id.get(id).map(|item| item.blobs.clone()).filter(|blobs| !blobs.is_empty())
    }

    pub fn is_held(&self, id: &str) -> bool {
        self.items().by_id.get(id).is_some_and(|item| item.held.is_some())
    }

    /// Takes a held operation out. Only a successful write puts it back, so after a failure or a
    /// dropped future the next write reads the store.
    pub(super) fn take_held(&self, id: &str) -> Option<(Held, Blobs)> {
        let mut items = self.items();
        let item = items.by_id.get_mut(id)?;
        Some((item.held.take()?, item.blobs.clone()))
    }

    /// Replaces what is remembered of an operation.
    pub(super) fn remember(&self, id: &str, blobs: Blobs, held: Option<Held>) {
        // A held operation shares its blobs' bytes.
        let values = held
            .as_ref()
            .map_or(0, |it| it.operation.engine().values().size() + HEAD_FACTOR * it.head.len());
        let size = OVERHEAD + blobs.size().max(values);
        let mut items = self.items();
        items.size -= items.by_id.pop(id).map_or(0, |old| old.size);
        if size > self.limit || (blobs.is_empty() && held.is_none()) {
            return;
        }
        while items.size + size > self.limit
            && let Some((_, oldest)) = items.by_id.pop_lru()
        {
            items.size -= oldest.size;
        }
        items.size += size;
        items.by_id.put(id.into(), Item { blobs, held, size });
    }
}
