//! What everything else is built from: errors, times, limits, digests and the library's own bytes.

pub(crate) mod digest;
pub(crate) mod error;
pub mod limits;
pub(crate) mod named;
pub(crate) mod schema;
pub(crate) mod timestamp;
pub mod unix;
pub(crate) mod wire;
