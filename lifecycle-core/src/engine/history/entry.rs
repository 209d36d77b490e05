//! What one history entry holds.

use alloc::{string::String, vec::Vec};

use crate::{
    Action, Timestamp,
    base::{
        named::Coded,
        wire::{Read, Reader, Unreadable, put_section, wire_as},
    },
    machine::{Machine, Tag},
};

/// Refines a state, as a cause refines `canceled`. Only the machine's own rules can read it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Substate(u8);

wire_as!(Substate, u8, |substate| substate.0, |code| Ok(Substate(code)));

impl Substate {
    pub const NONE: Self = Self(0);

    #[inline]
    pub fn of(refinement: impl Coded) -> Self {
        Self(refinement.code())
    }

    /// `None` if a later release wrote it.
    #[inline]
    pub fn read<T: Coded>(self) -> Option<T> {
        T::from_code(self.0)
    }
}

/// One entry, with its text borrowed or owned.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct EntryData<Text = String> {
    pub action: Action,
    pub at: Timestamp,
    pub state: Tag,
    pub substate: Substate,
    pub attempt: u32,
    pub actor: Text,
    pub event: Option<Text>,
    pub note: Option<Text>,
    pub trace: Option<Text>,
    pub detail: Detail<Text>,
    // The rest follows from the entries before it, and is filled in when it is appended.
    pub number: u64,
    pub previous: Option<Tag>,
    /// Whether it created the operation, or changed its state or attempt.
    pub is_move: bool,
    /// The number of the entry that began the stay that it leaves the operation in.
    pub stay: u64,
}

impl<Text> EntryData<Text> {
    /// Whether the hook and the outbox are told of it.
    #[cfg(feature = "tracker")]
    pub fn is_announced(&self) -> bool {
        self.is_move || self.action == Action::ReplaceData
    }
}

/// An entry whose text lies in a log, a stored row or the caller's arguments.
pub(crate) type EntryRef<'a> = EntryData<&'a str>;

/// What only some entries carry. The action gives `code`, `number` and `text` their meaning.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Detail<Text> {
    pub source_time: Option<Timestamp>,
    pub code: Option<u8>,
    pub number: Option<u64>,
    pub text: Option<Text>,
}

impl Detail<&str> {
    pub const NONE: Self = Self { source_time: None, code: None, number: None, text: None };
}

const NOTE: u8 = 1;
const TRACE: u8 = 2;
const SOURCE_TIME: u8 = 3;
const CODE: u8 = 4;
const NUMBER: u8 = 5;
const TEXT: u8 = 6;

impl<'a> EntryRef<'a> {
    /// An entry to fill in.
    pub const BLANK: Self = Self {
        action: Action::Accept,
        at: Timestamp::MIN,
        state: Tag(0),
        substate: Substate::NONE,
        attempt: 1,
        actor: "",
        event: None,
        note: None,
        trace: None,
        detail: Detail::NONE,
        number: 0,
        previous: None,
        is_move: false,
        stay: 0,
    };

    pub fn into_owned(self) -> EntryData {
        let Detail { source_time, code, number, text } = self.detail;
        EntryData {
            action: self.action,
            at: self.at,
            state: self.state,
            substate: self.substate,
            attempt: self.attempt,
            actor: self.actor.into(),
            event: self.event.map(Into::into),
            note: self.note.map(Into::into),
            trace: self.trace.map(Into::into),
            detail: Detail { source_time, code, number, text: text.map(Into::into) },
            number: self.number,
            previous: self.previous,
            is_move: self.is_move,
            stay: self.stay,
        }
    }

    #[inline]
    pub(super) fn has_sections(&self) -> bool {
        let Detail { source_time, code, number, text } = self.detail;
        let has_text = self.note.or(self.trace).or(text).is_some();
        has_text || source_time.is_some() || code.is_some() || number.is_some()
    }

    pub(super) fn put_sections(&self, out: &mut Vec<u8>) {
        put_section(out, NOTE, self.note.as_ref());
        put_section(out, TRACE, self.trace.as_ref());
        put_section(out, SOURCE_TIME, self.detail.source_time.as_ref());
        put_section(out, CODE, self.detail.code.as_ref());
        put_section(out, NUMBER, self.detail.number.as_ref());
        put_section(out, TEXT, self.detail.text.as_ref());
    }

    pub(super) fn take_sections(&mut self, mut input: Reader<'a>) -> Read<()> {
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

#[cfg(feature = "tracker")]
impl<'a> EntryRef<'a> {
    /// The self-contained form that stores keep.
    pub fn to_row(self) -> Vec<u8> {
        use crate::base::wire::{Part, Wire, seal};
        seal(Part::Entry, 32 + self.actor.len() + self.event.map_or(0, str::len), |out| {
            self.number.put(out);
            self.previous.put(out);
            self.is_move.put(out);
            self.stay.put(out);
            self.action.put(out);
            self.at.put(out);
            self.state.put(out);
            self.substate.put(out);
            self.attempt.put(out);
            self.actor.put(out);
            self.event.put(out);
            self.put_sections(out);
        })
    }

    pub fn from_row(bytes: &'a [u8], machine: &Machine) -> Read<Self> {
        use crate::base::wire::{Part, ensure, open};
        let mut input = open(Part::Entry, bytes)?;
        let mut entry = Self {
            number: input.read()?,
            previous: input.read()?,
            is_move: input.read()?,
            stay: input.read()?,
            action: input.read()?,
            at: input.read()?,
            state: input.read()?,
            substate: input.read()?,
            attempt: input.read()?,
            actor: input.read()?,
            event: input.read()?,
            ..Self::BLANK
        };
        entry.take_sections(input)?;
        ensure(entry.number > 0 && entry.attempt > 0, "an entry or an attempt is numbered 0")?;
        known_state(machine, entry.state)?;
        entry.previous.map_or(Ok(()), |state| known_state(machine, state))?;
        Ok(entry)
    }
}

#[inline]
pub(super) fn known_state(machine: &Machine, state: Tag) -> Read<()> {
    if machine.contains(state) { Ok(()) } else { Err(Unreadable::Newer("a state")) }
}
