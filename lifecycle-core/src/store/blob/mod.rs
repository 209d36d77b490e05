//! Keeping the large parts of an operation apart, so that a write costs what it changes.
//!
//! A *blob* is bytes that never change, stored under their SHA-256. The head and the values frame
//! name the blobs that they need, so a copy in memory is right whenever its key is named, whatever
//! was rolled back, purged or written meanwhile. docs/format.md specifies the frames.

mod head;
mod values;

use alloc::{collections::BTreeMap, sync::Arc, vec::Vec};

use crate::{Digest, base::wire::Unreadable, engine::Slot};

/// Values that take no more than this together stay in their operation's row.
const LARGEST_WHOLE: usize = 32 * 1024;

const INCOMPLETE: Unreadable =
    Unreadable::Corrupt("a value that is kept apart is missing or damaged");

/// Bytes beside their key.
#[derive(Clone, Debug)]
struct Blob {
    key: Digest,
    bytes: Arc<[u8]>,
}

/// The blobs that one version of one operation names.
#[derive(Clone, Debug, Default)]
pub(crate) struct Blobs {
    /// Shared, since most writes leave the values alone.
    values: Option<Arc<ValueBlobs>>,
    head_pages: Vec<Blob>,
}

#[derive(Debug, Default)]
struct ValueBlobs {
    /// In order of slot.
    values: Vec<(Slot, Blob)>,
    pages: Vec<Blob>,
    size: usize,
}

impl ValueBlobs {
    fn in_slot(&self, slot: Slot) -> Option<&Blob> {
        let index = self.values.binary_search_by_key(&slot, |(slot, _)| *slot).ok()?;
        Some(&self.values[index].1)
    }

    fn all(&self) -> impl Iterator<Item = &Blob> {
        self.values.iter().map(|(_, blob)| blob).chain(&self.pages)
    }

    fn finish(mut self) -> Option<Arc<Self>> {
        self.size = self.all().map(|blob| blob.bytes.len() + size_of::<(Slot, Blob)>()).sum();
        (self.size > 0).then(|| Arc::new(self))
    }
}

impl Blobs {
    pub fn is_empty(&self) -> bool {
        self.values.is_none() && self.head_pages.is_empty()
    }

    /// The memory that they take.
    pub fn size(&self) -> usize {
        let pages: usize = self.head_pages.iter().map(|page| page.bytes.len()).sum();
        pages + self.values.as_ref().map_or(0, |values| values.size)
    }

    fn names(&self, key: Digest) -> bool {
        let values = self.values.iter().flat_map(|values| values.all());
        values.chain(&self.head_pages).any(|blob| blob.key == key)
    }
}

/// Takes an operation apart for a write, and works out which blobs that adds and drops.
pub(crate) struct Splitter<'a> {
    stored: &'a Blobs,
    next: Blobs,
    added: Vec<(Digest, Arc<[u8]>)>,
    /// The keys of the blobs that were replaced. Equal bytes share a key, so `finish` drops only
    /// those that nothing else names.
    displaced: Vec<Digest>,
}

/// What a write does to an operation's blobs.
pub(crate) struct BlobChanges {
    pub added: Vec<(Digest, Arc<[u8]>)>,
    pub dropped: Vec<Digest>,
    /// Those that it has afterwards.
    pub next: Blobs,
}

impl<'a> Splitter<'a> {
    pub fn new(stored: &'a Blobs) -> Self {
        let next = Blobs { values: stored.values.clone(), head_pages: Vec::new() };
        Self { stored, next, added: Vec::new(), displaced: Vec::new() }
    }

    /// The blob for these bytes: `stored` if it holds them, and otherwise one to add.
    fn blob(
        &mut self,
        stored: Option<&Blob>,
        bytes: &[u8],
        share: impl FnOnce() -> Arc<[u8]>,
    ) -> Blob {
        let holds = |blob: &&Blob| core::ptr::eq(&*blob.bytes, bytes) || *blob.bytes == *bytes;
        stored.filter(holds).cloned().unwrap_or_else(|| {
            let blob = Blob { key: Digest::of_bytes(bytes), bytes: share() };
            self.added.push((blob.key, blob.bytes.clone()));
            blob
        })
    }

    pub fn finish(self) -> BlobChanges {
        let Self { stored, next, mut added, mut displaced, .. } = self;
        displaced.extend(displaced_pages(&stored.head_pages, &next.head_pages));
        displaced.sort_unstable_by_key(|key| *key.as_bytes());
        displaced.dedup();
        displaced.retain(|key| !next.names(*key));
        added.sort_unstable_by_key(|(key, _)| *key.as_bytes());
        added.dedup_by_key(|(key, _)| *key);
        BlobChanges { added, dropped: displaced, next }
    }
}

fn displaced_pages(stored: &[Blob], next: &[Blob]) -> impl Iterator<Item = Digest> {
    let keys = stored.iter().map(|page| page.key).enumerate();
    keys.filter(|(index, key)| next.get(*index).is_none_or(|page| page.key != *key))
        .map(|(_, key)| key)
}

/// Puts an operation together from its frames and blobs, and notes the blobs that it lacks.
#[derive(Default)]
pub(crate) struct Joiner {
    /// The blobs of an earlier version, most of which are likely to be named again.
    known: Blobs,
    fetched: BTreeMap<[u8; 32], Arc<[u8]>>,
    missing: Vec<Digest>,
    found: Blobs,
}

impl Joiner {
    pub fn knowing(known: Blobs) -> Self {
        Self { known, ..Self::default() }
    }

    /// Takes a blob from the store, unless it is damaged. Says whether it did.
    pub fn supply(&mut self, key: Digest, bytes: Arc<[u8]>) -> bool {
        let is_sound = Digest::of_bytes(&bytes) == key;
        if is_sound {
            self.fetched.insert(*key.as_bytes(), bytes);
        }
        is_sound
    }

    /// Readies it for another version of the operation, which may name the blobs fetched so far.
    pub fn start_again(&mut self) {
        self.found = Blobs::default();
    }

    /// The keys to ask the store for, before trying again. Empty if the failure had another cause.
    pub fn take_missing(&mut self) -> Vec<Digest> {
        core::mem::take(&mut self.missing)
    }

    /// The blobs of the operation that was put together.
    pub fn into_blobs(self) -> Blobs {
        self.found
    }

    /// The blob with this key: `likely`, from the known version, or else a fetched one. If it is
    /// neither, the key is noted as missing.
    fn find(&mut self, key: Digest, likely: Option<Blob>) -> Option<Blob> {
        let fetched = || Some(Blob { key, bytes: self.fetched.get(key.as_bytes())?.clone() });
        let found = likely.filter(|blob| blob.key == key).or_else(fetched);
        self.missing.extend(found.is_none().then_some(key));
        found
    }
}
