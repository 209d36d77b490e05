//! What an operation remembers of the reports and commands it has had.

use alloc::vec::Vec;
use core::cmp::Ordering;

use super::Window;
use crate::{
    Timestamp,
    base::{
        limits::{CONFLICT_WINDOW, EVENT_WINDOW, SOURCE_WINDOW},
        wire::{Read, Reader, put_section, wire_as, wire_struct},
    },
    machine::Tag,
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
pub(super) struct SourceMark {
    pub source: Fingerprint,
    /// Its newest stamp, and the attempt that was in.
    pub stamp: Stamp,
    pub attempt: u32,
    /// The last stay whose state this source has itself reported.
    pub agreed_stay: u64,
}

wire_struct!(SourceMark { source, stamp, attempt, agreed_stay });

/// Stands for an event, a source or data, so that what is stored stays small whatever their lengths.
/// The hash is part of the stored format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Fingerprint(u64);

wire_as!(Fingerprint, [u8; 8], |it| it.0.to_le_bytes(), |it| Ok(Self(u64::from_le_bytes(it))));

impl Fingerprint {
    const COMMAND: Self = Self(1);
    const SOURCE: Self = Self(2);
    const DATA: Self = Self(3);

    pub fn of_data(data: &[u8]) -> Self {
        Self::DATA.with_bytes(data)
    }

    #[inline]
    pub fn of_command(event: &str) -> Self {
        Self::COMMAND.with_text(event)
    }

    #[inline]
    pub fn of_source(source: &str) -> Self {
        if source.is_empty() { Self::SOURCE } else { Self::SOURCE.with_text(source) }
    }

    #[inline]
    pub fn of_report(source: Self, event: &str, state: Tag, attempt: Option<u32>) -> Self {
        source.with_text(event).with(u64::from(attempt.unwrap_or(0)) << 8 | u64::from(state.0))
    }

    #[inline]
    fn with_text(self, text: &str) -> Self {
        self.with_bytes(text.as_bytes())
    }

    #[inline]
    fn with_bytes(self, bytes: &[u8]) -> Self {
        let start = self.with(bytes.len() as u64);
        let with_word = |hash: Self, word: &[u8; 8]| hash.with(u64::from_le_bytes(*word));
        match bytes.last_chunk() {
            Some(last) => with_word(bytes.as_chunks().0.iter().fold(start, with_word), last),
            None => start.with(bytes.iter().rfold(0, |word, byte| word << 8 | u64::from(*byte))),
        }
    }

    #[inline]
    fn with(self, word: u64) -> Self {
        let product = u128::from(self.0 ^ word ^ 0xd6e8_feb8_6659_fd93) * 0x9e37_79b9_7f4a_7c15;
        Self((product >> 64) as u64 ^ product as u64)
    }
}

/// What tells a repeated or late report from a new one.
#[derive(Clone, Debug, Default)]
pub(super) struct ReportMemory {
    pub events: Window<Fingerprint, EVENT_WINDOW>,
    /// Least recently heard first.
    pub marks: Window<SourceMark, SOURCE_WINDOW>,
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

impl ReportMemory {
    #[inline]
    pub fn remembers(&self, event: Fingerprint) -> bool {
        // No early exit within a chunk, so that it is compared in one go.
        let (chunks, rest) = self.events.as_chunks::<8>();
        let holds =
            |chunk: &[Fingerprint; 8]| chunk.iter().fold(false, |hit, it| hit | (*it == event));
        rest.contains(&event) || chunks.iter().any(holds)
    }

    #[inline]
    pub fn mark(&self, source: Fingerprint) -> Option<&SourceMark> {
        self.marks.iter().rfind(|mark| mark.source == source)
    }

    /// Makes `source` the most recently heard, and returns its mark.
    #[inline(always)]
    pub fn hear_from(&mut self, source: Fingerprint) -> Option<&mut SourceMark> {
        if self.marks.newest_mut().is_none_or(|newest| newest.source != source) {
            self.make_newest(source);
        }
        self.marks.newest_mut()
    }

    fn make_newest(&mut self, source: Fingerprint) {
        let unheard = SourceMark { source, stamp: Stamp::default(), attempt: 0, agreed_stay: 0 };
        let mark = self.marks.remove(|mark| mark.source == source).unwrap_or(unheard);
        self.marks.push(mark);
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
