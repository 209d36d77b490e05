//! A run of history entries, kept packed: appending allocates nothing but room to grow, and
//! `to_bytes` is a copy.

use alloc::vec::Vec;
use core::ops::Range;

use super::{
    OurMoves,
    entry::{EntryRef, Substate, known_state},
    summary::{Cursor, Summary},
};
use crate::{
    base::{
        named::Coded,
        wire::{Read, Reader, Unreadable, Wire, ensure, later, put_prefixed},
    },
    machine::Machine,
};

/// An entry's third byte. The low four bits are a slot of [`Actors`], or say that an actor follows.
const ACTOR_FOLLOWS: u8 = 0x0f;
const HAS_SUBSTATE: u8 = 0x10;
const HAS_ATTEMPT: u8 = 0x20;
const HAS_EVENT: u8 = 0x40;
const HAS_SECTIONS: u8 = 0x80;

const ACTOR_SLOTS: usize = ACTOR_FOLLOWS as usize;

/// Where in the log the last actors were spelled out. Each new one takes the next slot in turn.
#[derive(Clone, Debug, Default)]
struct Actors {
    slots: [Range<usize>; ACTOR_SLOTS],
    spelled: usize,
}

impl Actors {
    #[inline]
    fn known(&self) -> &[Range<usize>] {
        &self.slots[..self.spelled.min(ACTOR_SLOTS)]
    }

    #[inline]
    fn find(&self, actor: &str, log: &[u8]) -> Option<u8> {
        let is_actor = |slot: &Range<usize>| log.get(slot.clone()) == Some(actor.as_bytes());
        self.known().iter().rposition(is_actor).map(|slot| slot as u8)
    }

    #[inline]
    fn add(&mut self, actor: &str, end: usize) {
        self.slots[self.spelled % ACTOR_SLOTS] = end - actor.len()..end;
        self.spelled += 1;
    }
}

/// Entries back to back, each written as its difference from the one before.
#[derive(Clone, Debug, Default)]
pub(super) struct Log {
    bytes: Vec<u8>,
    actors: Actors,
}

impl Log {
    /// Enough for a typical operation's whole life.
    const FIRST_CAPACITY: usize = 192;

    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// Checks packed entries, and advances `summary` and `our_moves` past them.
    pub fn read(
        bytes: &[u8],
        summary: &mut Summary,
        our_moves: &mut OurMoves,
        machine: &'static Machine,
    ) -> Read<Self> {
        let mut entries = Entries::new(bytes, summary.cursor, machine);
        while !entries.rest.0.is_empty() {
            let mut entry = entries.read_entry(&summary.cursor)?;
            let attempt = summary.attempt();
            summary.advance(&mut entry, machine);
            our_moves.follow(&entry, attempt, machine);
        }
        Ok(Self { bytes: bytes.to_vec(), actors: entries.actors })
    }

    /// The entries, given the cursor that the first was written at.
    pub fn entries(&self, start: Cursor, machine: &'static Machine) -> Entries<'_> {
        Entries::new(&self.bytes, start, machine)
    }

    #[inline]
    pub fn push(&mut self, entry: &EntryRef<'_>, before: &Cursor) {
        let out = &mut self.bytes;
        if out.capacity() == 0 {
            out.reserve(Self::FIRST_CAPACITY);
        }
        let slot = self.actors.find(entry.actor, out);
        let flag = |flag: u8, present: bool| if present { flag } else { 0 };
        let flags = slot.unwrap_or(ACTOR_FOLLOWS)
            | flag(HAS_SUBSTATE, entry.substate != Substate::NONE)
            | flag(HAS_ATTEMPT, entry.attempt != before.attempt)
            | flag(HAS_EVENT, entry.event.is_some())
            | flag(HAS_SECTIONS, entry.has_sections());
        out.extend_from_slice(&[entry.action.code(), entry.state.0, flags]);
        entry.at.micros_since(before.at).put(out);
        if slot.is_none() {
            entry.actor.put(out);
            self.actors.add(entry.actor, out.len());
        }
        if flags & HAS_SUBSTATE != 0 {
            entry.substate.put(out);
        }
        if flags & HAS_ATTEMPT != 0 {
            entry.attempt.saturating_sub(before.attempt).put(out);
        }
        if let Some(event) = entry.event {
            event.put(out);
        }
        if flags & HAS_SECTIONS != 0 {
            // Only this copy is lent out, so that an entry without sections can stay in registers.
            let entry = *entry;
            put_prefixed(out, |out| entry.put_sections(out));
        }
    }
}

/// Reads packed entries in order.
#[derive(Clone)]
pub(super) struct Entries<'a> {
    length: usize,
    rest: Reader<'a>,
    actors: Actors,
    names: [&'a str; ACTOR_SLOTS],
    cursor: Cursor,
    machine: &'static Machine,
}

impl<'a> Entries<'a> {
    fn new(bytes: &'a [u8], cursor: Cursor, machine: &'static Machine) -> Self {
        let (actors, names) = (Actors::default(), [""; ACTOR_SLOTS]);
        Self { length: bytes.len(), rest: Reader(bytes), actors, names, cursor, machine }
    }

    #[inline]
    fn read_entry(&mut self, before: &Cursor) -> Read<EntryRef<'a>> {
        let (action, state) = self.rest.read()?;
        known_state(self.machine, state)?;
        let flags: u8 = self.rest.read()?;
        let at = later(before.at, self.rest.read()?)?;
        let actor = self.read_actor(flags & ACTOR_FOLLOWS)?;
        let input = &mut self.rest;
        let substate = if flags & HAS_SUBSTATE != 0 { input.read()? } else { Substate::NONE };
        let rise = if flags & HAS_ATTEMPT != 0 { input.read()? } else { 0 };
        let attempt =
            before.attempt.checked_add(rise).ok_or(Unreadable::Corrupt("an attempt overflows"))?;
        let event = if flags & HAS_EVENT != 0 { Some(input.read()?) } else { None };
        let mut entry =
            EntryRef { action, at, state, substate, attempt, actor, event, ..EntryRef::BLANK };
        if flags & HAS_SECTIONS != 0 {
            entry.take_sections(Reader(input.read()?))?;
        }
        Ok(entry)
    }

    #[inline]
    fn read_actor(&mut self, slot: u8) -> Read<&'a str> {
        if slot != ACTOR_FOLLOWS {
            let slot = usize::from(slot);
            ensure(slot < self.actors.known().len(), "an entry names an actor that is not there")?;
            return Ok(self.names[slot]);
        }
        let actor = self.rest.read()?;
        self.names[self.actors.spelled % ACTOR_SLOTS] = actor;
        self.actors.add(actor, self.length - self.rest.0.len());
        Ok(actor)
    }
}

impl<'a> Iterator for Entries<'a> {
    type Item = EntryRef<'a>;

    fn next(&mut self) -> Option<EntryRef<'a>> {
        // A log was checked when it was read, so the only failure is its end.
        let before = self.cursor;
        let mut entry = self.read_entry(&before).ok()?;
        self.cursor.pass(&mut entry, self.machine);
        Some(entry)
    }
}
