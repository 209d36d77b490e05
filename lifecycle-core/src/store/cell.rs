//! The one value that a key-value store holds for an operation.

use alloc::vec::Vec;

use super::Write;
use crate::Digest;
use crate::base::wire::{self, Part, Read, Wire, ensure};

/// The section that holds the blobs, if there are any.
const BLOBS: u8 = 1;

/// An operation's version and its contents. The format is specified in docs/reference/format.md.
pub(super) struct Cell<'a> {
    pub version: u64,
    /// `None` is a tombstone.
    pub contents: Option<Contents<'a>>,
}

/// The frames of an operation that has not been purged.
#[derive(Default)]
pub(super) struct Contents<'a> {
    pub head: &'a [u8],
    pub values: &'a [u8],
    pub log: Vec<&'a [u8]>,
    pub blobs: Vec<(Digest, &'a [u8])>,
}

impl<'a> Cell<'a> {
    pub fn decode(bytes: &'a [u8]) -> Read<Self> {
        let mut body = wire::open(Part::Cell, bytes)?;
        let cell = Self { version: body.read()?, contents: body.read()? };
        ensure(cell.version > 0, "they have no version")?;
        body.finish()?;
        Ok(cell)
    }

    /// The version that bytes which cannot be decoded seem to have, from 1.
    pub fn apparent_version(bytes: &[u8]) -> u64 {
        // A frame begins with one byte for its format and one for its part.
        let body = bytes.get(2..).unwrap_or_default();
        wire::Reader(body).read().unwrap_or(1_u64).max(1)
    }

    pub fn encode(&self) -> Vec<u8> {
        wire::seal(Part::Cell, self.contents.as_ref().map_or(0, Contents::size) + 16, |out| {
            self.version.put(out);
            self.contents.put(out);
        })
    }
}

impl<'a> Contents<'a> {
    pub fn after(mut self, write: &'a Write) -> Self {
        self.head = &write.head;
        self.values = write.values().unwrap_or(self.values);
        self.log.extend(write.log.iter().map(|row| row.bytes()));
        let is_added = |key: &Digest| write.added_blobs.iter().any(|(added, _)| added == key);
        self.blobs.retain(|(key, _)| !write.dropped_blobs.contains(key) && !is_added(key));
        self.blobs.extend(write.added_blobs.iter().map(|(key, bytes)| (*key, &**bytes)));
        self
    }

    pub fn blob(&self, key: &Digest) -> Option<&'a [u8]> {
        self.blobs.iter().find_map(|(own, bytes)| (own == key).then_some(*bytes))
    }

    fn size(&self) -> usize {
        [self.head, self.values].iter().chain(&self.log).map(|part| part.len() + 4).sum()
    }
}

impl<'a> Wire<'a> for Contents<'a> {
    fn put(&self, out: &mut Vec<u8>) {
        self.head.put(out);
        self.values.put(out);
        self.log.put(out);
        if !self.blobs.is_empty() {
            let mut list = Vec::new();
            self.blobs.put(&mut list);
            (BLOBS, list.as_slice()).put(out);
        }
    }

    fn take(input: &mut wire::Reader<'a>) -> Read<Self> {
        let (head, values, log) = (input.read()?, input.read()?, input.read()?);
        let mut blobs = Vec::new();
        if let Some(rest) = input.0.strip_prefix(&[BLOBS]) {
            *input = wire::Reader(rest);
            let mut list = wire::Reader(input.read()?);
            blobs = list.read()?;
            list.finish()?;
        }
        Ok(Self { head, values, log, blobs })
    }
}
