//! The engine as bytes: whole, or as the head that a store keeps apart from values and entries.

use alloc::vec::Vec;

use super::{
    Engine, ReportMemory, Values,
    history::{History, OurMoves},
};
use crate::{
    Error,
    base::{
        error::error,
        limits::MAX_ID,
        named::excerpt,
        wire::{Read, Reader, Wire, ensure, put_section},
    },
    machine::descriptor::Descriptor,
};

const REFERENCES: u8 = 7;
const OUR_MOVES: u8 = 10;

impl Engine {
    #[inline]
    pub(super) fn assemble(
        descriptor: Descriptor,
        id: &str,
        history: History,
        values: Values,
    ) -> Self {
        Self {
            descriptor,
            id: id.into(),
            history,
            memory: ReportMemory::default(),
            references: Vec::new(),
            values,
            writer_times: None,
            revision: 0,
        }
    }

    /// Roughly how many bytes [`put_whole`](Self::put_whole) writes.
    pub fn whole_size(&self) -> usize {
        self.kind().len() + self.id.len() + self.history.size() + self.values.size() + 32
    }

    pub fn put_whole(&self, out: &mut Vec<u8>) {
        self.kind().put(out);
        self.id.put(out);
        self.history.put_entries(out);
        self.values.put(out);
        self.put_sections(out);
    }

    #[inline]
    pub fn take_whole(input: &mut Reader<'_>, descriptor: Descriptor) -> Result<Self, Error> {
        let (kind, id): (&str, &str) = input.read()?;
        if kind != descriptor.kind {
            let (found, wanted) = (excerpt(kind), descriptor.kind);
            return Err(error!(
                WrongKind,
                "the bytes hold a job of kind {found:?}, not {wanted:?}"
            ));
        }
        ensure((1..=MAX_ID).contains(&id.len()), "the id is empty or too long")?;
        let history = History::take_entries(input, descriptor.machine)?;
        let mut engine = Self::assemble(descriptor, id, history, input.read()?);
        engine.take_sections(input)?;
        Ok(engine)
    }

    /// The section that comes after the parent's, in an operation's own frame.
    pub fn put_our_moves(&self, out: &mut Vec<u8>) {
        put_section(out, OUR_MOVES, self.history.our_moves_beyond_log(self.machine()).as_ref());
    }

    #[inline]
    pub fn take_our_moves(&mut self, input: &mut Reader<'_>) -> Read<()> {
        if let Some(stored) = input.section::<OurMoves>(OUR_MOVES)? {
            self.history.set_our_moves(stored);
        }
        Ok(())
    }

    fn put_sections(&self, out: &mut Vec<u8>) {
        self.memory.put_sections(out);
        put_section(out, REFERENCES, Some(&self.references).filter(|all| !all.is_empty()));
    }

    #[inline]
    fn take_sections(&mut self, input: &mut Reader<'_>) -> Read<()> {
        self.memory = ReportMemory::take_sections(input)?;
        self.references = input.section(REFERENCES)?.unwrap_or_default();
        self.read_writer_times();
        Ok(())
    }
}

#[cfg(feature = "tracker")]
impl Engine {
    pub fn put_head(&self, out: &mut Vec<u8>) {
        self.summary().put(out);
        self.put_sections(out);
    }

    /// The section that comes after the parent's, in a head.
    pub fn put_our_moves_in_head(&self, out: &mut Vec<u8>) {
        put_section(out, OUR_MOVES, self.history.our_moves_beyond_summary(self.machine()).as_ref());
    }

    pub fn take_head(
        input: &mut Reader<'_>,
        descriptor: Descriptor,
        id: &str,
        values: Values,
    ) -> Read<Self> {
        let history = History::take_summary(input, descriptor.machine)?;
        let mut engine = Self::assemble(descriptor, id, history, values);
        engine.take_sections(input)?;
        Ok(engine)
    }

    /// Gives a head the entries that led to it. Returns false if these are not those.
    pub fn attach_history<'a>(
        &mut self,
        entries: impl Iterator<Item = crate::engine::history::EntryRef<'a>>,
    ) -> bool {
        self.history.attach(entries, self.descriptor.machine)
    }

    /// Makes the entries so far cheap to copy.
    pub fn share_entries(&mut self) {
        self.history.share_entries();
    }

    /// Notes that a store has every change.
    pub fn mark_saved(&mut self) {
        self.revision = 0;
        self.values.mark_saved();
    }
}
