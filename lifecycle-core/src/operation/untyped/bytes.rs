//! An operation as one frame of bytes.

use alloc::{boxed::Box, vec::Vec};

use super::Untyped;
use crate::{
    Error,
    base::wire::{Part, Reader, ensure, open, put_section, seal},
    engine::Engine,
    machine::descriptor::Descriptor,
    rules::{
        family::ParentLink,
        own::OwnData,
        standard::{StandardData, check_substate},
    },
};

impl Untyped {
    pub fn to_bytes(&self) -> Vec<u8> {
        seal(Part::Operation, self.engine.whole_size(), |out| {
            self.engine.put_whole(out);
            self.put_machine_sections(out, Engine::put_our_moves);
        })
    }

    pub fn from_bytes(descriptor: Descriptor, bytes: &[u8]) -> Result<Box<Self>, Error> {
        let mut input = open(Part::Operation, bytes)?;
        let engine = Engine::take_whole(&mut input, descriptor)?;
        Self::with_machine_sections(engine, input)
    }

    pub fn put_machine_sections(
        &self,
        out: &mut Vec<u8>,
        put_our_moves: fn(&Engine, &mut Vec<u8>),
    ) {
        put_section(out, ParentLink::SECTION, self.parent.as_ref());
        put_our_moves(&self.engine, out);
        put_section(out, ParentLink::RERUN_SECTION, Some(&self.reopened_for).filter(|it| **it > 0));
        if let Some(own) = &self.own {
            own.put_sections(out);
        }
        if let Some(standard) = &self.standard {
            standard.put_sections(out);
        }
    }

    /// Reads the sections that follow the engine's, and checks that the machine's rules know them all.
    #[inline]
    pub fn with_machine_sections(
        mut engine: Engine,
        mut input: Reader<'_>,
    ) -> Result<Box<Self>, Error> {
        let parent = input.section(ParentLink::SECTION)?;
        engine.take_our_moves(&mut input)?;
        let reopened_for = input.section(ParentLink::RERUN_SECTION)?.unwrap_or(0);
        let own =
            if engine.machine().is_standard() { None } else { OwnData::take_sections(&mut input)? };
        let standard = StandardData::take_sections(input, engine.values())?;
        let (machine, summary) = (engine.machine(), engine.summary());
        ensure(
            machine.is_standard() || standard.is_none(),
            "they are of the standard lifecycle, not this machine",
        )?;
        check_substate(machine, summary.state(), summary.substate())?;
        for (state, substate, _) in summary.dwell() {
            check_substate(machine, state, substate)?;
        }
        let mut operation = Self::new(engine);
        (operation.standard, operation.own, operation.parent) = (standard, own, parent);
        operation.reopened_for = reopened_for;
        Ok(operation)
    }
}
