//! Places in a list or a history, as text that is safe in a URL and in an event's id.
//!
//! A cursor carries a checksum of its place and its *scope*, the search or operation that it
//! belongs to, so one that is damaged or used elsewhere is refused. Anyone can forge one, which
//! only chooses where their own query starts.

use alloc::{string::String, vec::Vec};

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};

use crate::{
    Digest, Error,
    base::{
        error::error,
        limits::MAX_ID,
        wire::{Reader, Wire},
    },
};

/// The length of the checksum, in bytes.
const CHECK: usize = 8;
/// No cursor is longer, so no longer text is decoded.
const LONGEST: usize = 2 * MAX_ID;

fn check(scope: &[u8], place: &[u8]) -> Vec<u8> {
    Digest::of_parts(&[scope, place]).as_bytes()[..CHECK].into()
}

pub(super) fn seal<'a>(scope: &[u8], place: &impl Wire<'a>) -> String {
    let mut bytes = Vec::new();
    place.put(&mut bytes);
    URL_SAFE_NO_PAD.encode([check(scope, &bytes), bytes].concat())
}

/// Reads the place back from a cursor. `subject` names the scope in the error, as in "search".
pub(super) fn open<T: for<'a> Wire<'a>>(
    scope: &[u8],
    cursor: &str,
    subject: &str,
) -> Result<T, Error> {
    let cursor = trimmed(cursor, subject)?;
    let read = || {
        let bytes = URL_SAFE_NO_PAD.decode(cursor).ok()?;
        let (found, place) = bytes.split_at_checked(CHECK)?;
        Reader(place).read().ok().filter(|_| *found == check(scope, place))
    };
    read().ok_or_else(|| damaged(subject))
}

/// The cursor without any space around it, unless it is too long to be one.
pub(super) fn trimmed<'a>(cursor: &'a str, subject: &str) -> Result<&'a str, Error> {
    Some(cursor.trim()).filter(|it| it.len() <= LONGEST).ok_or_else(|| damaged(subject))
}

fn damaged(subject: &str) -> Error {
    error!(
        InvalidInput,
        "the cursor is damaged, or is of another {subject}; start again without it"
    )
}
