//! Bytes of any length, kept under as many keys as they need.
//!
//! Each key ends with how many pieces follow it, inverted so that they sort in order. So the first
//! key alone tells how many there are, and the last is known for the last.

use alloc::vec::Vec;

use super::{
    Limits, Pair,
    batch::Change,
    keys::{Build, Key},
};

/// Larger pieces would save little, and make a page of them large.
const LARGEST: usize = 64 * 1024;

/// No value has so many pieces, and a damaged count must not ask for billions of deletions.
const MOST: u32 = 1 << 13;

impl Limits {
    pub(super) fn piece_bytes(&self) -> usize {
        LARGEST.min(self.value_bytes).min(self.batch_bytes / 4).max(1)
    }
}

fn key(base: &Key, following: u32) -> Key {
    base.clone().bytes(&(!following).to_be_bytes())
}

/// How many pieces there are from the one under `key` to the last.
pub(super) fn count_from(key: &[u8]) -> u32 {
    key.last_chunk().map_or(0, |end| (!u32::from_be_bytes(*end)).min(MOST - 1) + 1)
}

/// Adds the changes that put `bytes` in place of `old` pieces, and says how many there now are.
/// `None` only deletes.
pub(super) fn replace(
    base: &Key,
    old: u32,
    bytes: Option<&[u8]>,
    limits: Limits,
    changes: &mut Vec<Change>,
) -> u32 {
    let pieces: Vec<&[u8]> = match bytes {
        None => Vec::new(),
        Some([]) => [&[][..]].into(),
        Some(bytes) => bytes.chunks(limits.piece_bytes()).collect(),
    };
    let count = u32::try_from(pieces.len()).unwrap_or(u32::MAX);
    let puts = (0..count).rev().zip(pieces).map(|(left, it)| (key(base, left), Some(it.into())));
    changes.extend(puts.chain((count..old.min(MOST)).map(|left| (key(base, left), None))));
    count
}

/// The bytes that these pieces make up. Whoever reads them checks their checksum.
pub(super) fn join(pieces: impl IntoIterator<Item = Pair>) -> Vec<u8> {
    let values = pieces.into_iter().map(|(_, value)| value);
    values.reduce(|all, piece| all.bytes(&piece)).unwrap_or_default()
}
