//! What one history entry says.

use alloc::vec::Vec;

use super::Action;
use crate::{
    Timestamp,
    machine::{Machine, Tag},
    wire::{Part, Read, Reader, Unreadable, Wire, ensure, open, put_section, seal},
};

/// The part of an entry that does not follow from the entries before it.
#[derive(Clone, Copy)]
pub(crate) struct Fact<'a> {
    pub action: Action,
    pub at: Timestamp,
    pub state: Tag,
    /// Refines the state, as a cause refines `canceled`. It means nothing to the engine.
    pub qualifier: u8,
    pub attempt: u32,
    pub actor: &'a str,
    pub event: Option<&'a str>,
    pub note: Option<&'a str>,
    pub trace: Option<&'a str>,
    pub detail: Detail<'a>,
}

/// What only some entries carry. The action gives `code`, `number` and `text` their meaning.
#[derive(Clone, Copy, Default)]
pub(crate) struct Detail<'a> {
    pub source_time: Option<Timestamp>,
    pub code: Option<u8>,
    pub number: Option<u64>,
    pub text: Option<&'a str>,
}

const NOTE: u8 = 1;
const TRACE: u8 = 2;
const SOURCE_TIME: u8 = 3;
const CODE: u8 = 4;
const NUMBER: u8 = 5;
const TEXT: u8 = 6;

impl<'a> Fact<'a> {
    #[inline]
    pub fn has_sections(&self) -> bool {
        let Detail { source_time, code, number, text } = self.detail;
        let has_text = self.note.or(self.trace).or(text).is_some();
        has_text || source_time.is_some() || code.is_some() || number.is_some()
    }

    pub fn put_sections(&self, out: &mut Vec<u8>) {
        put_section(out, NOTE, self.note.as_ref());
        put_section(out, TRACE, self.trace.as_ref());
        put_section(out, SOURCE_TIME, self.detail.source_time.as_ref());
        put_section(out, CODE, self.detail.code.as_ref());
        put_section(out, NUMBER, self.detail.number.as_ref());
        put_section(out, TEXT, self.detail.text.as_ref());
    }

    pub fn take_sections(&mut self, mut input: Reader<'a>) -> Read<()> {
        self.note = input.section(NOTE)?;
        self.trace = input.section(TRACE)?;
        self.detail = Detail {
            source_time: input.section(SOURCE_TIME)?,
            code: input.section(CODE)?,
            number: input.section(NUMBER)?,
            text: input.section(TEXT)?,
        };
        input.finish()
    }
}

/// A whole entry: a fact, and its place in the history.
#[derive(Clone, Copy)]
pub(crate) struct Step<'a> {
    pub number: u64,
    pub previous: Option<Tag>,
    /// Whether it created the operation, or changed its state or attempt.
    pub moved: bool,
    /// The number of the entry that began the stay it leaves the operation in.
    pub stay: u64,
    pub fact: Fact<'a>,
}

#[cfg_attr(not(feature = "std"), expect(dead_code, reason = "only stores keep entries apart"))]
impl<'a> Step<'a> {
    /// The self-contained form that stores keep.
    pub fn to_row(self) -> Vec<u8> {
        let fact = &self.fact;
        seal(Part::Entry, 32 + fact.actor.len() + fact.event.map_or(0, str::len), |out| {
            self.number.put(out);
            self.previous.put(out);
            self.moved.put(out);
            self.stay.put(out);
            fact.action.put(out);
            fact.at.put(out);
            fact.state.put(out);
            fact.qualifier.put(out);
            fact.attempt.put(out);
            fact.actor.put(out);
            fact.event.put(out);
            fact.put_sections(out);
        })
    }

    pub fn from_row(bytes: &'a [u8], machine: &Machine) -> Read<Self> {
        let mut input = open(Part::Entry, bytes)?;
        let mut step = Self {
            number: input.read()?,
            previous: input.read()?,
            moved: input.read()?,
            stay: input.read()?,
            fact: Fact {
                action: input.read()?,
                at: input.read()?,
                state: input.read()?,
                qualifier: input.read()?,
                attempt: input.read()?,
                actor: input.read()?,
                event: input.read()?,
                note: None,
                trace: None,
                detail: Detail::default(),
            },
        };
        step.fact.take_sections(input)?;
        ensure(step.number > 0 && step.fact.attempt > 0, "an entry or an attempt is numbered 0")?;
        known_state(machine, step.fact.state)?;
        step.previous.map_or(Ok(()), |state| known_state(machine, state))?;
        Ok(step)
    }
}

#[inline]
pub(super) fn known_state(machine: &Machine, state: Tag) -> Read<()> {
    if machine.contains(state) { Ok(()) } else { Err(Unreadable::Newer("a state")) }
}
