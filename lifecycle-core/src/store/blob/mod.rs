//! Keeping the large parts of an operation apart, so that a write costs what it changes.
//!
//! A *blob* is bytes that never change, stored under their SHA-256. The head and the values frame
//! name the blobs that they need, so a copy in memory is right whenever its key is named, whatever
//! was rolled back, purged or written meanwhile. docs/reference/format.md specifies the frames.

mod head;
mod values;

use alloc::{collections::BTreeMap, sync::Arc, vec::Vec};

use crate::{
    Digest,
    base::wire::{Read, Reader, Unreadable, ensure},
    engine::{Run, Slot},
};

/// Values that take no more than this together stay in their operation's row.
const LARGEST_WHOLE: usize = 32 * 1024;

/// A *book* is a blob that lists this many pages, so that a frame does not grow with them.
const PAGES_IN_A_BOOK: usize = 32;

const INCOMPLETE: Unreadable =
    Unreadable::Corrupt("a value that is kept apart is missing or damaged");

/// Bytes beside their key.
#[derive(Clone, Debug)]
struct Blob {
    key: Digest,
    bytes: Arc<[u8]>,
}

impl Blob {
    /// Reads it as a book.
    fn keys_of_pages(&self) -> Read<Vec<Digest>> {
        let mut input = Reader(&self.bytes);
        let keys = (0..PAGES_IN_A_BOOK).map(|_| input.read()).collect::<Read<_>>()?;
        ensure(input.0.is_empty(), "a list of pages has the wrong length")?;
        Ok(keys)
    }
}

/// The blobs that one version of one operation names.
#[derive(Clone, Debug, Default)]
pub(crate) struct Blobs {
    /// Shared, since most writes leave the values alone.
    values: Option<Arc<ValueBlobs>>,
    head: Option<Arc<HeadBlobs>>,
}

#[derive(Debug, Default)]
struct HeadBlobs {
    pages: Vec<Blob>,
    books: Vec<Blob>,
}

/// The large values of one part of the list, in order of slot.
type Apart = Vec<(Slot, Blob)>;

/// One run of values, and the blob that lists them.
#[derive(Debug)]
struct Page {
    run: Arc<Run>,
    list: Blob,
    apart: Apart,
    size: usize,
}

#[derive(Debug, Default)]
struct ValueBlobs {
    /// Those that the frame itself names.
    apart: Apart,
    /// In order of run.
    pages: Vec<Arc<Page>>,
    books: Vec<Blob>,
    size: usize,
}

fn size_of_all<'a>(blobs: impl Iterator<Item = &'a Blob>) -> usize {
    blobs.map(|blob| blob.bytes.len() + size_of::<(Slot, Blob)>()).sum()
}

fn blobs_of(apart: &Apart) -> impl Iterator<Item = &Blob> {
    apart.iter().map(|(_, blob)| blob)
}

impl Page {
    fn new(run: Arc<Run>, list: Blob, apart: Apart) -> Arc<Self> {
        let size = size_of_all(blobs_of(&apart).chain([&list]));
        Arc::new(Self { run, list, apart, size })
    }
}

impl ValueBlobs {
    fn page_of(&self, run: u64) -> Option<&Arc<Page>> {
        Some(&self.pages[self.pages.binary_search_by_key(&run, |it| it.run.number()).ok()?])
    }

    fn in_slot(&self, slot: Slot) -> Option<&Blob> {
        let apart =
            slot.run().and_then(|run| self.page_of(run)).map_or(&self.apart, |it| &it.apart);
        Some(&apart[apart.binary_search_by_key(&slot, |(slot, _)| *slot).ok()?].1)
    }

    fn all(&self) -> impl Iterator<Item = &Blob> {
        let paged = self.pages.iter().flat_map(|it| blobs_of(&it.apart).chain([&it.list]));
        blobs_of(&self.apart).chain(paged).chain(&self.books)
    }

    fn finish(mut self) -> Option<Arc<Self>> {
        let paged: usize = self.pages.iter().map(|page| page.size).sum();
        self.size = paged + size_of_all(blobs_of(&self.apart).chain(&self.books));
        (self.size > 0).then(|| Arc::new(self))
    }
}

impl Blobs {
    pub fn is_empty(&self) -> bool {
        self.values.is_none() && self.head.is_none()
    }

    /// The memory that they take.
    pub fn size(&self) -> usize {
        size_of_all(self.of_head()) + self.values.as_ref().map_or(0, |values| values.size)
    }

    fn of_head(&self) -> impl Iterator<Item = &Blob> {
        self.head.iter().flat_map(|head| head.pages.iter().chain(&head.books))
    }

    fn names(&self, key: Digest) -> bool {
        let values = self.values.iter().flat_map(|values| values.all());
        values.chain(self.of_head()).any(|blob| blob.key == key)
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
        let next = Blobs { values: stored.values.clone(), head: None };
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
        if let Some(before) = &stored.head {
            let after = next.head.clone().unwrap_or_default();
            displaced.extend(displaced_among(&before.pages, &after.pages));
            displaced.extend(displaced_among(&before.books, &after.books));
        }
        displaced.sort_unstable_by_key(|key| *key.as_bytes());
        displaced.dedup();
        displaced.retain(|key| !next.names(*key));
        added.sort_unstable_by_key(|(key, _)| *key.as_bytes());
        added.dedup_by_key(|(key, _)| *key);
        BlobChanges { added, dropped: displaced, next }
    }
}

/// The keys of those that are no longer at their place in a list.
fn displaced_among(stored: &[Blob], next: &[Blob]) -> impl Iterator<Item = Digest> {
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
