//! The one value that a key-value store holds for an operation.

use alloc::vec::Vec;

use super::Write;
use crate::wire::{self, Part, Read, Wire, ensure};

/// An operation's version and its parts. The format is specified in docs/stores.md.
pub(super) struct Cell<'a> {
    pub version: u64,
    /// `None` is a tombstone.
    pub parts: Option<Parts<'a>>,
}

#[derive(Default)]
pub(super) struct Parts<'a> {
    pub head: &'a [u8],
    pub values: &'a [u8],
    pub log: Vec<&'a [u8]>,
}

impl<'a> Cell<'a> {
    pub fn decode(bytes: &'a [u8]) -> Read<Self> {
        let mut body = wire::open(Part::Cell, bytes)?;
        let cell = Self { version: body.read()?, parts: body.read()? };
        ensure(cell.version > 0, "they have no version")?;
        body.finish()?;
        Ok(cell)
    }

    pub fn encode(&self) -> Vec<u8> {
        wire::seal(Part::Cell, self.parts.as_ref().map_or(0, Parts::size) + 16, |out| {
            self.version.put(out);
            self.parts.put(out);
        })
    }
}

impl<'a> Parts<'a> {
    pub fn after(mut self, write: &'a Write) -> Self {
        self.head = &write.head;
        self.values = write.values().unwrap_or(self.values);
        self.log.extend(write.log.iter().map(|row| row.bytes()));
        self
    }

    fn size(&self) -> usize {
        [self.head, self.values].iter().chain(&self.log).map(|part| part.len() + 4).sum()
    }
}

impl<'a> Wire<'a> for Parts<'a> {
    fn put(&self, out: &mut Vec<u8>) {
        self.head.put(out);
        self.values.put(out);
        self.log.put(out);
    }

    fn take(input: &mut wire::Reader<'a>) -> Read<Self> {
        Ok(Self { head: input.read()?, values: input.read()?, log: input.read()? })
    }
}
