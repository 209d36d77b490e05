//! A record as bytes: whole, or as the head and the values that a store keeps apart.

use alloc::{boxed::Box, vec::Vec};

use super::{Record, evidence::Evidence, log::Log, position::Position, values::Values};
use crate::{
    machine::Machine,
    wire::{Read, Reader, Wire, ensure, put_section},
};

const REFERENCES: u8 = 7;

impl Record {
    /// Writes the log, the values and the engine's sections. The position is left to be folded.
    pub fn put_whole(&self, out: &mut Vec<u8>) {
        self.base.is_some().put(out);
        if let Some(base) = &self.base {
            base.put(out);
        }
        self.log.as_bytes().put(out);
        self.values.put(out);
        self.put_sections(out);
    }

    pub fn take_whole(input: &mut Reader<'_>, machine: &'static Machine) -> Read<Self> {
        let base = input.read::<Option<Position>>()?.map(Box::new);
        let mut position = base.as_deref().cloned().unwrap_or(Position::START);
        base.as_ref().map_or(Ok(()), |base| base.check(machine))?;
        let log = Log::read(input.read()?, &mut position, machine)?;
        ensure(position.cursor.number > 0, "the history is empty")?;
        let values = input.read()?;
        Self { position, values, base, log, ..Self::blank(machine) }.with_sections(input)
    }

    fn put_sections(&self, out: &mut Vec<u8>) {
        self.evidence.put_sections(out);
        put_section(out, REFERENCES, Some(&self.references).filter(|all| !all.is_empty()));
    }

    #[inline]
    fn with_sections(mut self, input: &mut Reader<'_>) -> Read<Self> {
        self.evidence = Evidence::take_sections(input)?;
        self.references = input.section(REFERENCES)?.unwrap_or_default();
        self.read_writer_times();
        Ok(self)
    }
}

#[cfg_attr(not(feature = "std"), expect(dead_code, reason = "only stores keep the parts apart"))]
impl Record {
    pub fn put_head(&self, out: &mut Vec<u8>) {
        self.position.put(out);
        self.put_sections(out);
    }

    /// Reads a head. Its log starts empty, and collects the entries that are added.
    pub fn take_head(
        input: &mut Reader<'_>,
        values: Values,
        machine: &'static Machine,
    ) -> Read<Self> {
        let position: Position = input.read()?;
        position.check(machine)?;
        let base = Some(Box::new(position.clone()));
        Self { position, values, base, ..Self::blank(machine) }.with_sections(input)
    }
}
