//! Building batches, and holding them to a database's limits.

use alloc::vec::Vec;
use core::{iter::Sum, ops::Add};

use super::{Batch, Limits, keys::Key};
use crate::{Error, base::error::error};

/// A key, and its value or `None` for its absence: an expectation, or a change.
pub(super) type Change = (Key, Option<Vec<u8>>);

impl Batch {
    /// A batch of one change and no expectation.
    pub(super) fn of(change: Change) -> Self {
        Self { expected: Vec::new(), changes: [change].into() }
    }

    pub(super) fn expect(&mut self, key: Key, value: Option<Vec<u8>>) {
        self.expected.push((key, value));
    }

    pub(super) fn put(&mut self, key: Key, value: Vec<u8>) {
        self.changes.push((key, Some(value)));
    }

    pub(super) fn delete(&mut self, key: Key) {
        self.changes.push((key, None));
    }

    /// Swaps one set of index entries for another, leaving alone those that are in both.
    pub(super) fn reindex(&mut self, old: Vec<Key>, mut new: Vec<Key>) {
        for key in old {
            match new.iter().position(|kept| *kept == key) {
                Some(kept) => drop(new.swap_remove(kept)),
                None => self.delete(key),
            }
        }
        self.changes.extend(new.into_iter().map(|key| (key, Some(Vec::new()))));
    }

    pub(super) fn append(&mut self, mut other: Self) {
        self.expected.append(&mut other.expected);
        self.changes.append(&mut other.changes);
    }

    pub(super) fn size(&self) -> Size {
        Size::of(&self.expected) + Size::of(&self.changes)
    }
}

/// What counts against [`Limits`].
#[derive(Clone, Copy, Default)]
pub(super) struct Size {
    keys: usize,
    bytes: usize,
    longest_key: usize,
    longest_value: usize,
}

impl Size {
    pub fn of_pair(key: usize, value: usize) -> Self {
        Self { keys: 1, bytes: key + value, longest_key: key, longest_value: value }
    }

    pub fn of(changes: &[Change]) -> Self {
        let of_one =
            |(key, value): &Change| Self::of_pair(key.len(), value.as_ref().map_or(0, Vec::len));
        changes.iter().map(of_one).sum()
    }

    /// The first limit that it passes: what is counted, how much there is, and the limit.
    fn excess(self, limits: Limits) -> Option<(&'static str, usize, usize)> {
        let measures = [
            ("bytes in one key", self.longest_key, limits.key_bytes),
            ("bytes in one value", self.longest_value, limits.value_bytes),
            ("keys in one atomic batch", self.keys, limits.batch_keys),
            ("bytes in one atomic batch", self.bytes, limits.batch_bytes),
        ];
        measures.into_iter().find(|(_, size, limit)| size > limit)
    }

    pub fn fits(self, limits: Limits) -> bool {
        self.excess(limits).is_none()
    }

    pub fn check(self, limits: Limits) -> Result<(), Error> {
        let Some((what, size, limit)) = self.excess(limits) else { return Ok(()) };
        Err(error!(Limit, "this needs {size} {what}, and the database takes {limit}"))
    }
}

impl Add for Size {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            keys: self.keys + other.keys,
            bytes: self.bytes + other.bytes,
            longest_key: self.longest_key.max(other.longest_key),
            longest_value: self.longest_value.max(other.longest_value),
        }
    }
}

impl Sum for Size {
    fn sum<I: Iterator<Item = Self>>(sizes: I) -> Self {
        sizes.fold(Self::default(), Add::add)
    }
}

/// Steps that need not be atomic together, but must be made in order. They are packed into as few
/// batches as the limits allow, and a conflict stops the rest.
#[derive(Default)]
pub(super) struct Chain {
    /// What every batch expects, besides what its steps do.
    pub guard: Option<Change>,
    pub steps: Vec<Batch>,
}

impl Chain {
    pub fn guarded(guard: Change, changes: impl IntoIterator<Item = Change>) -> Self {
        Self { guard: Some(guard), steps: changes.into_iter().map(Batch::of).collect() }
    }

    /// Takes the steps that fit in the next batch, and says how many that was.
    pub fn next_batch(&mut self, limits: Limits) -> (Batch, usize) {
        let mut batch = Batch { expected: Vec::from_iter(self.guard.clone()), changes: Vec::new() };
        let sizes = self.steps.iter().scan(batch.size(), |size, step| {
            *size = *size + step.size();
            Some(*size)
        });
        // A step that is too large by itself is taken too, so that the write refuses it.
        let count = sizes.take_while(|size| size.fits(limits)).count().max(1).min(self.steps.len());
        self.steps.drain(..count).for_each(|step| batch.append(step));
        (batch, count)
    }
}
