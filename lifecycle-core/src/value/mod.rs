//! The application's values as bytes that are never misread.
//!
//! Code that is generic over a value's type is compiled again in every application, for every
//! type. So one serializer, in [`walk`], turns a value into events, and all that consumes them
//! (the postcard writer, the shape, the JSON survey, the digest) is compiled once, here.

mod canonical;
#[cfg(feature = "json")]
mod census;
mod datum;
mod digest;
mod fault;
mod form;
#[cfg(feature = "json")]
mod json;
#[cfg(feature = "json")]
mod nested;
#[cfg(feature = "tracker")]
mod probe;
mod reader;
mod schema;
mod shape;
mod stored;
mod walk;
mod writer;

pub(crate) use datum::Datum;
pub(crate) use digest::are_equal;
pub use form::Form;
pub use schema::{Codec, Outdated, Schema};

/// Refuses a stored value whose codec this build lacks.
pub(crate) fn check_codec(bytes: &[u8]) -> Result<(), crate::Error> {
    stored::Stored::parse(bytes).map(drop)
}

/// Whether reading a `T` is seen to need a format that describes itself, as `serde_json::Value`
/// does. Reading ones takes every option and one item of every list, and zeros take first variants.
pub(crate) fn needs_json<T: serde::de::DeserializeOwned>() -> bool {
    let read = |byte| postcard::take_from_bytes::<T>(&[byte; 128]).map(drop);
    [0, 1].into_iter().any(|byte| read(byte) == Err(postcard::Error::WontImplement))
}
