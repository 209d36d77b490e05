//! What stands in for the result of an effect that succeeded, if that could not be stored.

use alloc::vec::Vec;

use crate::{Error, ErrorKind, base::error::error, value::Datum};

// The first byte is no codec's, so release 0.1.0 calls these `Newer`. With no value at all it
// would run the effect again.
pub(super) const TOO_LARGE: &[u8] = &[0xff, 0];
const UNENCODABLE: &[u8] = &[0xff, 1];
/// Comes before a result that a person typed on a host which did not know its type.
const TYPED: &[u8] = &[0xff, 2];

#[cfg(feature = "__console")]
pub(crate) fn store_typed(result: &Datum) -> Result<Vec<u8>, Error> {
    Ok([TYPED, &result.to_bytes()?].concat())
}

pub(crate) fn typed_result(stored: &[u8]) -> Option<Datum> {
    Datum::from_bytes(stored.strip_prefix(TYPED)?)
}

/// What to store for a result that failed to encode with `error`.
pub(crate) fn lost_result(error: &Error) -> Vec<u8> {
    if error.kind() == ErrorKind::Limit { TOO_LARGE } else { UNENCODABLE }.into()
}

pub(super) fn is_stand_in(stored: &[u8]) -> bool {
    [TOO_LARGE, UNENCODABLE].contains(&stored) || stored.starts_with(TYPED)
}

/// Refuses the stand-in for a result that could not be stored.
pub(crate) fn check_result(name: &str, stored: &[u8]) -> Result<(), Error> {
    match stored {
        TOO_LARGE => {
            Err(error!(Limit, "effect {name:?} succeeded, but its result was too large to keep"))
        }
        UNENCODABLE => Err(error!(
            Unencodable,
            "effect {name:?} succeeded, but its result would not read back, and was not kept"
        )),
        _ => Ok(()),
    }
}
