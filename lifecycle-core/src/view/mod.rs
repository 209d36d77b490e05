//! What people and their tools read. Nothing here changes an operation.

mod entry;
mod entry_fields;
mod sentence;
mod status;
pub(crate) mod text;
mod timeline;
mod timings;

#[cfg(feature = "__console")]
pub(crate) use entry_fields::Entry as EntryFields;
pub use status::{Blocker, LastEvent, Staleness, Status};
pub use timings::Timings;

/// Durations serialize as whole microseconds, the resolution of a history, so sums stay exact.
pub(crate) fn micros(duration: core::time::Duration) -> u64 {
    duration.as_micros().try_into().unwrap_or(u64::MAX)
}
