//! Both stores, on real files.

mod blobs;
mod common;
mod conformance;
mod faults;
mod kinds;
#[cfg(unix)]
mod migrating;
mod opening;
mod outbox;
#[cfg(unix)]
mod processes;
mod sharing;
mod tables;
mod tracking;
mod transaction;
mod unmigrated;
