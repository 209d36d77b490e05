//! The views as they are serialized, and read back by a client.

mod blocker;
mod entry;
mod status;
mod timings;

#[cfg(feature = "__console")]
pub(crate) use entry::ShownEntry;
