//! Stored values, digests and the byte format.

mod changes;
mod digests;
mod format;
mod limits;
mod migrations;
mod refusals;
mod support;
mod value_bytes;
