//! What an operation remembers of the reports and commands it has had.

use alloc::vec::Vec;
use core::cmp::Ordering;

use super::Window;
use crate::{
    Timestamp,
    limits::{CONFLICT_WINDOW, EVENT_WINDOW, SOURCE_WINDOW},
    machine::Tag,
    wire::{Read, Reader, put_section, wire_as, wire_struct},
};

/// A source's own measure of when something happened.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Stamp {
    pub sequence: Option<u64>,
    pub time: Option<Timestamp>,
}

wire_struct!(Stamp { sequence, time });

impl Stamp {
    #[inline]
    pub fn is_empty(self) -> bool {
        self == Self::default()
    }

    /// Orders two stamps of one source; `None` when they share no field.
    #[inline]
    pub fn compare(self, other: Self) -> Option<Ordering> {
        let by_sequence = self.sequence.zip(other.sequence).map(|(a, b)| a.cmp(&b));
        by_sequence.or_else(|| self.time.zip(other.time).map(|(a, b)| a.cmp(&b)))
    }
}

/// What is known of one source.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Mark {
    pub source: Fingerprint,
    /// Its newest stamp, and the attempt that was in.
    pub stamp: Stamp,
    pub attempt: u32,
    /// The last stay whose state this source has itself reported.
    pub agreed_stay: u64,
}

wire_struct!(Mark { source, stamp, attempt, agreed_stay });

/// Stands for an event or a source, so that a head stays small whatever their names' lengths.
/// The hash is part of the stored format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Fingerprint(pub u64);

wire_as!(Fingerprint, [u8; 8], |it| it.0.to_le_bytes(), |it| Ok(Self(u64::from_le_bytes(it))));

impl Fingerprint {
    const COMMAND: Self = Self(1);
    const SOURCE: Self = Self(2);

    #[inline]
    pub fn of_command(event: &str) -> Self {
        Self::COMMAND.with_text(event)
    }

    #[inline]
    pub fn of_source(source: &str) -> Self {
        Self::SOURCE.with_text(source)
    }

    #[inline]
    pub fn of_report(source: Self, event: &str, state: Tag, attempt: Option<u32>) -> Self {
        source.with_text(event).with(u64::from(attempt.unwrap_or(0)) << 8 | u64::from(state.0))
    }

    #[inline]
    fn with_text(self, text: &str) -> Self {
        let (words, tail) = text.as_bytes().as_chunks();
        let start = self.with(text.len() as u64);
        let hash = words.iter().fold(start, |hash, word| hash.with(u64::from_le_bytes(*word)));
        hash.with(tail.iter().rfold(0, |word, byte| word << 8 | u64::from(*byte)))
    }

    /// One-to-one in each argument, so texts that differ in a single word never collide.
    #[inline]
    fn with(self, word: u64) -> Self {
        let mixed = (self.0 ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let mixed = (mixed ^ mixed >> 32).wrapping_mul(0xd6e8_feb8_6659_fd93);
        Self(mixed ^ mixed >> 32)
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Evidence {
    pub events: Window<Fingerprint, EVENT_WINDOW>,
    /// Least recently heard first.
    pub marks: Window<Mark, SOURCE_WINDOW>,
    /// The (state, attempt) pairs whose conflict is on record.
    pub conflicts: Window<(Tag, u32), CONFLICT_WINDOW>,
    /// The attempt that the last amendment opened.
    pub amended: Option<u32>,
    /// The attempt that completed a speculative job, if it was not the latest.
    pub winner: Option<u32>,
    /// The last sign of life that wrote no entry.
    pub heard_at: Option<Timestamp>,
}

const EVENTS: u8 = 1;
const MARKS: u8 = 2;
const CONFLICTS: u8 = 3;
const AMENDED: u8 = 4;
const WINNER: u8 = 5;
const HEARD_AT: u8 = 6;

impl Evidence {
    #[inline]
    pub fn remembers(&self, event: Fingerprint) -> bool {
        // No early exit, so that the scan is vectorized.
        let holds = |half: &[Fingerprint]| half.iter().fold(false, |hit, it| hit | (*it == event));
        let (older, newer) = self.events.as_slices();
        holds(older) || holds(newer)
    }

    #[inline]
    pub fn mark(&self, source: Fingerprint) -> Option<&Mark> {
        self.marks.iter().rfind(|mark| mark.source == source)
    }

    pub fn put_sections(&self, out: &mut Vec<u8>) {
        put_section(out, EVENTS, self.events.filled());
        put_section(out, MARKS, self.marks.filled());
        put_section(out, CONFLICTS, self.conflicts.filled());
        put_section(out, AMENDED, self.amended.as_ref());
        put_section(out, WINNER, self.winner.as_ref());
        put_section(out, HEARD_AT, self.heard_at.as_ref());
    }

    pub fn take_sections(input: &mut Reader<'_>) -> Read<Self> {
        Ok(Self {
            events: input.section(EVENTS)?.unwrap_or_default(),
            marks: input.section(MARKS)?.unwrap_or_default(),
            conflicts: input.section(CONFLICTS)?.unwrap_or_default(),
            amended: input.section(AMENDED)?,
            winner: input.section(WINNER)?,
            heard_at: input.section(HEARD_AT)?,
        })
    }
}
