//! The bounds on what one operation holds.
//!
//! Passing a `MAX_` limit is an [`ErrorKind::Limit`](crate::ErrorKind::Limit) error. A `_WINDOW`
//! forgets its oldest item instead, so a long job never jams. Lengths are in bytes.

use alloc::{borrow::Cow, format};

use crate::base::{
    error::{Error, error},
    named::start_within,
};

/// The longest operation id, event id, trace id, source or reference value.
pub const MAX_ID: usize = 512;
/// The longest actor, owner, or name of an effect, a step or a reference.
pub const MAX_NAME: usize = 256;
/// The longest note, reason or prompt. A longer one is cut, so that it cannot stop a move. A longer
/// annotation, or reason for an amendment, is refused.
pub const MAX_NOTE: usize = 64 * 1024;
/// The largest encoded value: a job, an output, a checkpoint and so on.
pub const MAX_VALUE: usize = 16 * 1024 * 1024;
/// The most that one operation's values take together.
pub const MAX_VALUES: usize = 64 * 1024 * 1024;
/// The deepest nesting inside a value.
pub const MAX_DEPTH: usize = 100;
/// The most references on one operation.
pub const MAX_REFERENCES: usize = 256;
/// The most effects in one operation's ledger.
pub const MAX_EFFECTS: usize = 4096;
/// The most named steps in one operation, and also the most handled failures.
pub const MAX_STEPS: usize = 16_384;
/// The most questions in one pause, and how many answers to questions an operation remembers.
pub const MAX_QUESTIONS: usize = 64;
/// The most people that one pause may exclude.
pub const MAX_EXCLUDED: usize = 64;
/// The furthest that one report may raise the attempt.
pub const MAX_ATTEMPT_JUMP: u32 = 100_000;

/// The most ancestors that an operation may have.
pub const MAX_ANCESTORS: u8 = 8;
/// How many event ids an operation remembers. Each claim by `Tracker::run` takes the place of one.
pub const EVENT_WINDOW: usize = 64;
/// For how many sources of reports an operation remembers the newest stamp.
pub const SOURCE_WINDOW: usize = 32;
/// How many recorded conflicts an operation remembers.
pub const CONFLICT_WINDOW: usize = 32;
/// How many unused approvals an operation remembers.
pub const APPROVAL_WINDOW: usize = 64;

/// Checks text that may be empty. NUL is refused here because PostgreSQL cannot store it, and
/// every store must behave alike.
#[inline]
pub(crate) fn check_text(what: &str, text: &str, limit: usize) -> Result<(), Error> {
    if text.len() > limit || has_nul(text.as_bytes()) {
        return Err(refusal(what, text, limit));
    }
    Ok(())
}

/// Checks text that identifies something, and so must not be empty.
#[inline]
pub(crate) fn check_name(what: &str, text: &str, limit: usize) -> Result<(), Error> {
    if text.is_empty() {
        return Err(refusal(what, text, limit));
    }
    check_text(what, text, limit)
}

/// Makes a note, reason or prompt storable. Such text often comes from another system, and
/// refusing it would lose the move that it came with.
#[inline]
pub(crate) fn fit_text(text: Cow<'_, str>) -> Cow<'_, str> {
    if text.len() > MAX_NOTE || has_nul(text.as_bytes()) { cut_and_clean(&text) } else { text }
}

#[cold]
fn cut_and_clean(text: &str) -> Cow<'static, str> {
    let mut clean = start_within(text, MAX_NOTE).replace('\0', "\u{fffd}");
    if text.len().max(clean.len()) > MAX_NOTE {
        let notice = format!(" [cut from {} bytes]", text.len());
        clean.truncate(start_within(&clean, MAX_NOTE - notice.len()).len());
        clean += &notice;
    }
    clean.into()
}

/// Tests eight bytes at a time: `contains` is several times slower on text this short.
#[inline]
pub(crate) fn has_nul(bytes: &[u8]) -> bool {
    let has_zero_byte = |word: &[u8; 8]| {
        let word = u64::from_ne_bytes(*word);
        word.wrapping_sub(0x0101_0101_0101_0101) & !word & 0x8080_8080_8080_8080 != 0
    };
    match bytes.last_chunk() {
        Some(last) => has_zero_byte(last) || bytes.as_chunks().0.iter().any(has_zero_byte),
        None => bytes.contains(&0),
    }
}

#[cold]
fn refusal(what: &str, text: &str, limit: usize) -> Error {
    match text.len() {
        0 => error!(InvalidInput, "the {what} is empty"),
        len if len > limit => error!(Limit, "the {what} is {len} bytes long; the limit is {limit}"),
        _ => error!(InvalidInput, "the {what} holds a NUL character, which cannot be stored"),
    }
}
