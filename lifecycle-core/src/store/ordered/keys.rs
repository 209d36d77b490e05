//! Where everything is kept. docs/reference/format-ordered.md specifies the keys.

use alloc::{string::String, vec::Vec};

use super::{Direction, Scan};
use crate::{
    Cause, Digest, PauseReason, Timestamp,
    base::{limits::MAX_ID, named::Coded, wire},
};

/// Begins every key, of this layout or a later one.
const LIBRARY: &[u8] = b"lc\0";
const LAYOUT: u8 = 1;

pub(super) type Key = Vec<u8>;

/// The keys of later layouts.
pub(super) fn newer_layouts() -> Scan {
    Scan { start: LIBRARY.to_vec().byte(LAYOUT + 1), ..Scan::under(LIBRARY.to_vec()) }.first(1)
}

/// What a kind's keys are divided into.
#[derive(Clone, Copy)]
#[repr(u8)]
pub(super) enum Space {
    /// The outbox rows that are awake, by place.
    Awake = b'a',
    /// The bytes of outbox rows.
    Bodies = b'b',
    Recounts = b'c',
    /// The outbox rows that are asleep, by place.
    Dormant = b'd',
    /// The indexes that an operation moves between.
    Indexes = b'i',
    MachineSort = b'k',
    /// The purged operations that still have keys to delete.
    Litter = b'l',
    Operations = b'o',
    /// The indexes that an operation stays in until it is purged.
    Labels = b'r',
    SetAside = b's',
    Tombstones = b't',
    Waiting = b'w',
    /// The outbox rows that are asleep, by when they wake.
    Alarms = b'z',
}

impl Space {
    pub fn of(self, kind: &str) -> Key {
        let mut key = Vec::with_capacity(kind.len() + 64);
        key.extend_from_slice(LIBRARY);
        key.byte(LAYOUT).text(kind).byte(self as u8)
    }
}

/// What an operation's own keys are divided into. A load reads the first three as one range.
#[derive(Clone, Copy)]
pub(super) enum Part {
    Record = 0,
    Head = 1,
    Values = 2,
    Blobs = 3,
    Log = 4,
    /// Which [labels](Label) it has, for its purge.
    Labels = 5,
    Children = 6,
    /// Its children again, by round and standing.
    Standings = 7,
    /// Its parent's kind and id. This alone lasts as long as the tombstone.
    Parent = 8,
}

impl Part {
    pub fn of(self, kind: &str, id: &str) -> Key {
        Space::Operations.of(kind).text(id).byte(self as u8)
    }

    /// This part and those up to `last`.
    pub fn through(self, last: Self, kind: &str, id: &str) -> Scan {
        Scan { start: self.of(kind, id), ..Scan::under(last.of(kind, id)) }
    }
}

/// An index that follows an operation's columns. Each entry is a time and then an id.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Index {
    All,
    State(u8),
    Cause(Cause),
    Paused(PauseReason),
    UnsettledEffects,
    Flagged,
    Conflicted,
    Ready,
    Due,
}

impl Index {
    /// How many bytes name an index, after [`Space::Indexes`].
    pub const NAME_BYTES: usize = 2;

    pub fn of(self, kind: &str) -> Key {
        let name: [u8; Self::NAME_BYTES] = match self {
            Self::All => [b'a', 0],
            Self::Cause(cause) => [b'c', cause.code()],
            Self::Due => [b'd', 0],
            Self::UnsettledEffects => [b'e', 0],
            Self::Flagged => [b'f', 0],
            Self::Paused(reason) => [b'p', reason.code()],
            Self::Ready => [b'r', 0],
            Self::State(tag) => [b's', tag],
            Self::Conflicted => [b'x', 0],
        };
        Space::Indexes.of(kind).bytes(&name)
    }
}

/// Names the index of a reference, or of a parent's children. It is a hash, to keep keys short.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Label(pub [u8; 32]);

wire::wire_as!(Label, [u8; 32], |label| label.0, |bytes| Ok(Label(bytes)));

impl Label {
    pub fn reference(name: &str, value: &str) -> Self {
        Self::hash(Vec::new().byte(b'r').text(name).text(value))
    }

    pub fn parent(kind: &str, id: &str) -> Self {
        Self::hash(Vec::new().byte(b'p').text(kind).text(id))
    }

    fn hash(bytes: Vec<u8>) -> Self {
        Self(*Digest::of_bytes(&bytes).as_bytes())
    }

    pub fn of(self, kind: &str) -> Key {
        Space::Labels.of(kind).bytes(&self.0)
    }
}

/// Appends fields to a key, so that keys sort as their fields do.
pub(super) trait Build: Sized {
    fn bytes(self, bytes: &[u8]) -> Self;

    fn byte(self, byte: u8) -> Self {
        self.bytes(&[byte])
    }

    /// No stored text holds a NUL, so one ends it.
    fn text(self, text: &str) -> Self {
        self.bytes(text.as_bytes()).byte(0)
    }

    fn number(self, number: u64) -> Self {
        self.bytes(&number.to_be_bytes())
    }

    fn time(self, time: Timestamp) -> Self {
        self.number(time.micros_since(Timestamp::MIN))
    }

    /// An entry of an index.
    fn entry(self, time: Timestamp, id: &str) -> Self {
        self.time(time).text(id)
    }
}

impl Build for Key {
    fn bytes(mut self, bytes: &[u8]) -> Self {
        self.extend_from_slice(bytes);
        self
    }
}

/// Reads back the fields that [`Build`] appended. A key that does not have them gives `None`.
pub(super) struct Fields<'a>(&'a [u8]);

impl<'a> Fields<'a> {
    /// The fields of `key` that follow its first `skipped` bytes.
    pub fn after(skipped: usize, key: &'a [u8]) -> Self {
        Self(key.get(skipped..).unwrap_or_default())
    }

    /// The fields of `key` that follow its kind and its [`Space`].
    pub fn in_space(key: &'a [u8]) -> Self {
        let mut fields = Self::after(LIBRARY.len() + 1, key);
        fields.text();
        Self::after(1, fields.0)
    }

    pub fn text(&mut self) -> Option<String> {
        let (text, rest) = self.0.split_at(self.0.iter().position(|byte| *byte == 0)?);
        self.0 = rest.get(1..)?;
        str::from_utf8(text).ok().map(String::from)
    }

    /// The text that ends a key. A damaged key with more after it would pass for the sound one, and
    /// so be met twice, or again on every page. One that is too long would not fit in a cursor.
    pub fn last_text(&mut self) -> Option<String> {
        self.text().filter(|text| self.0.is_empty() && text.len() <= MAX_ID)
    }

    pub fn number(&mut self) -> Option<u64> {
        let (number, rest) = self.0.split_first_chunk()?;
        self.0 = rest;
        Some(u64::from_be_bytes(*number))
    }

    /// The number that the key sorts as, even if damage has cut it short.
    pub fn padded_number(&self) -> u64 {
        u64::from_be_bytes(core::array::from_fn(|index| self.0.get(index).copied().unwrap_or(0)))
    }

    pub fn time(&mut self) -> Option<Timestamp> {
        wire::later(Timestamp::MIN, self.number()?).ok()
    }

    pub fn entry(&mut self) -> Option<(Timestamp, String)> {
        Some((self.time()?, self.last_text()?))
    }

    /// An id and a number, which name an outbox row or a recount.
    pub fn numbered(&mut self) -> Option<(String, u64)> {
        Some((self.text()?, self.number()?)).filter(|_| self.0.is_empty())
    }
}

/// The lowest key above all that begin with `prefix`.
pub(super) fn beyond(mut prefix: Key) -> Key {
    while prefix.pop_if(|last| *last == u8::MAX).is_some() {}
    if let Some(last) = prefix.last_mut() {
        *last += 1;
    }
    prefix
}

/// These may leave a scan empty, which [`Call::read`](super::call::Call::read) answers itself.
impl Scan {
    /// Every key that begins with `prefix`.
    pub(super) fn under(prefix: Key) -> Self {
        let end = beyond(prefix.clone());
        Self { start: prefix, end, direction: Direction::Ascending, limit: u32::MAX }
    }

    pub(super) fn first(self, limit: impl TryInto<u32>) -> Self {
        Self { limit: limit.try_into().unwrap_or(u32::MAX), ..self }
    }

    pub(super) fn descending(self) -> Self {
        Self { direction: Direction::Descending, ..self }
    }

    pub(super) fn starting_at(self, key: Key) -> Self {
        Self { start: self.start.max(key), ..self }
    }

    pub(super) fn below(self, key: Key) -> Self {
        Self { end: self.end.min(key), ..self }
    }

    /// What comes after `key`, in the scan's direction.
    pub(super) fn past(self, key: Option<Key>) -> Self {
        match (key, self.direction) {
            (None, _) => self,
            (Some(key), Direction::Ascending) => self.starting_at(key.byte(0)),
            (Some(key), Direction::Descending) => self.below(key),
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.start >= self.end || self.limit == 0
    }
}
