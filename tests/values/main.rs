//! Stored values, digests and the byte format.

mod changes;
mod digests;
mod findings;
mod format;
mod limits;
mod migrations;
mod misreads;
mod other_log;
mod refusals;
mod support;
mod times;
mod value_bytes;
#[path = "../support/wrapper.rs"]
mod wrapper;
